/* Loads libfabric, which then stays for the life of the process, and explains errors. */
#define _GNU_SOURCE
#include "../signals/weft_signals.h"
#include "fabric.h"
#include "settings.h"
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Library library;
static char failure[WEFT_WHY];
static _Atomic int loaded;

static void load(void)
{
    char path[PATH_MAX] = "libfabric.so.1";
    weft_setting("WEFT_OFI_LIB", path, sizeof path);
    struct weft_signals signals;
    weft_signals_save(&signals);
    void *handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!handle && !(handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL)))
        snprintf(failure, sizeof failure,
                 "cannot load libfabric: %s; install it (on Debian and Ubuntu: apt install libfabric1), or "
                 "set WEFT_OFI_LIB",
                 dlerror());
    weft_signals_restore(&signals);
    if (!handle)
        return;

        /* These versions fix the structures that are passed, whichever headers this was compiled with. */
#define BIND(name, version) (*(void **)&library.name = dlvsym(handle, "fi_" #name, "FABRIC_" version))
    loaded = BIND(getinfo, "1.3") && BIND(dupinfo, "1.3") && BIND(freeinfo, "1.3") && BIND(fabric, "1.1") &&
             BIND(strerror, "1.0") && BIND(version, "1.0") && BIND(getparams, "1.0") &&
             BIND(freeparams, "1.0");
#undef BIND
    if (!loaded)
        snprintf(failure, sizeof failure, "%s is not libfabric 1.9 or later", path);
}

const Library *weft_fabric_library(char *why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        strcpy(why, failure);
    return loaded ? &library : NULL;
}

int weft_fabric_version(char *why)
{
    return weft_fabric_library(why) ? (int)library.version() : -ELIBACC;
}

const char *weft_strerror(int error)
{
    if (error == -EPROTONOSUPPORT)
        return WEFT_OTHER_FORMAT;
    return -error >= FI_ERRNO_OFFSET && loaded ? library.strerror(-error) : strerror(-error);
}
