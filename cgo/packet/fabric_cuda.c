/* What the driver asks of CUDA. It never loads CUDA's driver: whoever has device memory has done that. */
#define _GNU_SOURCE
#include "fabric.h"
#include <dlfcn.h>
#include <string.h>

int weft_cuda_device(const void *memory)
{
    enum { DEVICE_ORDINAL = 9 }; /* of CUpointer_attribute */
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    int (*ask)(void *, int, unsigned long long) = NULL, device = -1;
    if (cuda)
        *(void **)&ask = dlsym(cuda, "cuPointerGetAttribute");
    if (ask && ask(&device, DEVICE_ORDINAL, (uintptr_t)memory) != 0)
        device = -1;
    if (cuda)
        dlclose(cuda);
    return device;
}

int weft_cuda_usable(const Library *lib)
{
    struct fi_param *settings;
    int count = 0, built = 0;
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (cuda && lib->getparams(&settings, &count) == 0) {
        while (count-- > 0)
            built |= strstr(settings[count].name, "FI_HMEM_CUDA_") != NULL;
        lib->freeparams(settings);
    }
    if (cuda)
        dlclose(cuda);
    return built;
}
