/* Devices, as the system and CUDA describe them. The caller owns the results. */
#define _GNU_SOURCE
#include "fabric.h"
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int weft_cuda_device(const void *memory)
{
    enum { DEVICE_ORDINAL = 9 }; /* of CUpointer_attribute */
    /* Whoever has such memory has loaded the driver. */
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

static int number_in(const char *directory, const char *name)
{
    char path[PATH_MAX];
    int n = 0;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%d", &n) != 1)
        n = 0;
    if (file)
        fclose(file);
    return n > 0 ? n : 0;
}

static void describe(weft_device *d)
{
    /* A domain is an interface or an adapter, which some providers give a suffix, as in rdmap0s6-rdm. */
    const char *domain = d->provider.domain;
    char net[128], adapter[128], path[PATH_MAX], real[PATH_MAX] = "", host[HOST_NAME_MAX + 1] = "";
    snprintf(net, sizeof net, "/sys/class/net/%s", domain);
    snprintf(adapter, sizeof adapter, "/sys/class/infiniband/%.*s", (int)strcspn(domain, "-"), domain);
    const int is_interface = access(net, F_OK) == 0;
    d->megabits = is_interface ? number_in(net, "speed") : 1000 * number_in(adapter, "ports/1/rate");
    snprintf(path, sizeof path, "%s/device", is_interface ? net : adapter);
    if (realpath(path, real) && strstr(real, "/pci") && strlen(real) < sizeof d->pci_path)
        strcpy(d->pci_path, real);

    gethostname(host, HOST_NAME_MAX);
    snprintf(path, sizeof path, "%s %s", host, *d->pci_path ? d->pci_path : domain);
    d->guid = 14695981039346656037u;
    for (const char *c = path; *c; c++)
        d->guid = (d->guid ^ (uint8_t)*c) * 1099511628211u;
}

int weft_fabric_devices(const weft_fabric_query *q, weft_device *devices, int most, char *why)
{
    enum { MOST_PROVIDERS = 512 };
    weft_provider best;
    const Library *lib = weft_fabric_library(why);
    struct fi_info *info = lib ? weft_fabric_choose(lib, q, &best, why) : NULL;
    if (!info)
        return lib ? -ENOTSUP : -ELIBACC;
    lib->freeinfo(info);
    weft_provider *all = calloc(MOST_PROVIDERS, sizeof *all);
    int count = 0, listed = all ? weft_fabric_list(all, MOST_PROVIDERS, why) : 0;
    for (const weft_provider *p = all; p < all + listed && p < all + MOST_PROVIDERS && count < most; p++) {
        int wanted = strcmp(p->name, best.name) == 0 &&
                     (q->domain ? strcmp(p->domain, q->domain) == 0 : strcmp(p->domain, "lo") != 0 || !count);
        for (int i = 0; i < count; i++)
            wanted &= strcmp(devices[i].provider.domain, p->domain) != 0;
        if (wanted) {
            devices[count] = (weft_device){.provider = *p};
            describe(&devices[count++]);
        }
    }
    free(all);
    return count;
}
