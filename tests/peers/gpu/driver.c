/* The stand-in's driver, to be preloaded under the name of CUDA's or of ROCm's. What lies at the shifted
 * addresses passes for managed memory, or for the host's memory that the driver has allocated. */
#include "gpu.h"
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((constructor)) static void map(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    if (mmap((void *)GPU_BASE, GPU_SIZE, PROT_NONE, flags, -1, 0) == MAP_FAILED ||
        mmap((void *)(GPU_BASE + GPU_SHIFT), GPU_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        abort();
}

int cuPointerGetAttribute(unsigned *value, int attribute, unsigned long long address)
{
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE = 2, INVALID_VALUE = 1 };
    if ((!on_gpu(address) && !on_gpu(address - GPU_SHIFT)) ||
        (attribute != MEMORY_TYPE && attribute != IS_MANAGED))
        return INVALID_VALUE;
    *value = attribute == MEMORY_TYPE ? DEVICE : !on_gpu(address);
    return 0;
}

struct pointer_info {
    uint32_t size, type;
    void *agent_base, *host_base;
    size_t bytes;
    void *user_data;
    uint64_t owner;
};

/* An agent's handle is its kind: 0 for the CPU, and 1 for the GPU. */
int hsa_amd_pointer_info(uintptr_t address, struct pointer_info *info)
{
    info->type = on_gpu(address) || on_gpu(address - GPU_SHIFT);
    info->owner = on_gpu(address);
    return info->size < sizeof *info;
}

int hsa_agent_get_info(uint64_t agent, int attribute, unsigned *value)
{
    *value = agent;
    return attribute != 17;
}
