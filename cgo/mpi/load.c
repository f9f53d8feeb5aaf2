/* Opens an MPI library and tells which ABI it has. A library that was opened stays for the life of the
 * process, since it may have started threads and registered exit handlers. */
#define _GNU_SOURCE
#include "internal.h"
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

const struct weft_mpi_abi *weft_mpi_abi;
static const char *loaded_path = "";

/* The global scope comes first: a program linked with Open MPI holds the live copies of its predefined
 * objects, and a profiling library stands in front of the functions. */
void *weft_mpi_symbol(void *library, const char *name)
{
    void *global = dlsym(RTLD_DEFAULT, name);
    return global ? global : dlsym(library, name);
}

static const struct weft_mpi_abi *identify(void *library)
{
    int major = 0, minor = 0;
    int (*version)(int *, int *) = (int (*)(int *, int *))dlsym(library, "MPI_Abi_get_version");
    if (version && version(&major, &minor) == 0 && major > 0)
        return &weft_mpi_standard;
    return dlsym(library, "ompi_mpi_comm_self") ? &weft_mpi_openmpi : &weft_mpi_mpich;
}

static int find_by_name(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    static const char *const names[] = {"/libmpi.so", "/libmpich.so", "/libmpi_abi.so"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strstr(object->dlpi_name, names[i])) {
            *(const char **)path = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* The path of the library that the process has already, even if it was loaded with RTLD_LOCAL. */
static const char *resident(void)
{
    Dl_info info;
    const char *path = NULL;
    void *init = dlsym(RTLD_DEFAULT, "PMPI_Init_thread");
    if (init && dladdr(init, &info))
        return info.dli_fname;
    dl_iterate_phdr(find_by_name, &path);
    return path;
}

int weft_mpi_load(const char *path, char *why)
{
    if (!path && !(path = resident())) {
        snprintf(why, WEFT_MAX_TEXT, "the process has none");
        return -1;
    }

    struct weft_signals signals;
    weft_signals_save(&signals);
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        snprintf(why, WEFT_MAX_TEXT, "%s", dlerror());
    weft_signals_restore(&signals);
    if (!library)
        return -1;

    const struct weft_mpi_abi *abi = identify(library);
    void *init = dlsym(library, "MPI_Init_thread");
    const char *missing = init ? abi->bind(library) : "MPI_Init_thread";
    if (missing) {
        snprintf(why, WEFT_MAX_TEXT, "%s: not an MPI 3 library: it has no %s", path, missing);
        return -1;
    }
    Dl_info info;
    if (dladdr(init, &info))
        loaded_path = info.dli_fname;
    weft_mpi_abi = abi;
    return 0;
}

const char *weft_mpi_path(void)
{
    return loaded_path;
}

int weft_can_read_processes(void)
{
    char from = 0, to;
    return process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0) == 1;
}
