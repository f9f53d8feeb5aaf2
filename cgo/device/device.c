/* The drivers' functions and values are declared here, so that building needs neither toolkit. A driver that
 * has been found stays loaded. */
#define _GNU_SOURCE
#include "device.h"
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>

enum { CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2, CU_POINTER_ATTRIBUTE_IS_MANAGED = 8, CU_MEMORYTYPE_DEVICE = 2 };
enum { HSA_EXT_POINTER_TYPE_UNKNOWN = 0, HSA_AGENT_INFO_DEVICE = 17, HSA_DEVICE_TYPE_GPU = 1 };

/* The start of hsa_amd_pointer_info_t, whose size says how much of it the driver may fill. */
typedef struct {
    uint32_t size;
    int type;
    void *agent_base, *host_base;
    size_t bytes;
    void *user_data;
    uint64_t owner;
} PointerInfo;

static int (*_Atomic cuda_attribute)(void *, int, unsigned long long);
static int (*_Atomic hsa_pointer_info)(const void *, PointerInfo *, void *(*)(size_t), uint32_t *, void *);
static int (*_Atomic hsa_agent_info)(uint64_t, int, void *);

static int count_loads(struct dl_phdr_info *first, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = first->dlpi_adds;
    return 1;
}

/* Looking for a library searches the file system, so that is done only after another has been loaded. */
static void find_drivers(void)
{
    static _Atomic unsigned long long searched;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == searched)
        return;
    void *driver;
    if (!cuda_attribute && (driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)))
        cuda_attribute = dlsym(driver, "cuPointerGetAttribute");
    if (!hsa_pointer_info && (driver = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD))) {
        hsa_agent_info = dlsym(driver, "hsa_agent_get_info");
        hsa_pointer_info = dlsym(driver, "hsa_amd_pointer_info");
    }
    searched = loads;
}

/* Both drivers fail for an address that they do not know, and before they have been initialised. */
int weft_memory_kind(uintptr_t address)
{
    find_drivers();
    unsigned type = 0, managed = 0;
    if (cuda_attribute && cuda_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == 0 &&
        type == CU_MEMORYTYPE_DEVICE)
        return cuda_attribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address) == 0 && managed ? WEFT_HOST
                                                                                                  : WEFT_CUDA;
    PointerInfo info = {.size = sizeof info};
    if (hsa_pointer_info && hsa_pointer_info((const void *)address, &info, NULL, NULL, NULL) == 0 &&
        info.type != HSA_EXT_POINTER_TYPE_UNKNOWN &&
        hsa_agent_info(info.owner, HSA_AGENT_INFO_DEVICE, &type) == 0 && type == HSA_DEVICE_TYPE_GPU)
        return WEFT_ROCM;
    return WEFT_HOST;
}
