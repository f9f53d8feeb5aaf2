/* Opens an MPI library and tells which ABI it has. A library that was opened stays for the life of the
 * process, since it may have started threads and registered exit handlers. */
#define _GNU_SOURCE
#include "internal.h"
#include "objects.h"
#include <dlfcn.h>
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

/* Returns the first line of a library's version, which every ABI gives in the same way. */
static const char *version_of(void *library)
{
    static char text[1 << 16];
    int length, (*get)(char *, int *) = dlsym(library, "MPI_Get_library_version");
    if (!get || get(text, &length) != 0)
        return "it gives no version";
    text[strcspn(text, "\n")] = 0;
    return text;
}

/* Returns a library's ABI, or null if it has none of the three. Vendors rename their files and rewrite the
 * version, but each ABI has a symbol that its mpi.h refers to. */
static const struct weft_mpi_abi *identify(void *library)
{
    int major = 0, minor = 0, (*abi_version)(int *, int *) = dlsym(library, "MPI_Abi_get_version");
    if (abi_version && abi_version(&major, &minor) == 0 && major > 0)
        return &weft_mpi_standard;
    if (dlsym(library, "ompi_mpi_comm_self"))
        return &weft_mpi_openmpi;
    const char *version = version_of(library);
    if (strstr(version, " MPT ")) /* its variant with MPICH's ABI is called HMPT */
        return NULL;
    return dlsym(library, "MPIR_Dup_fn") || strstr(version, "MPICH") ? &weft_mpi_mpich : NULL;
}

/* A profiler may define MPI's functions under both of their names, but not the symbols of an ABI. An object
 * without those counts only if it was not preloaded, and is then refused for its ABI. */
const char *weft_mpi_resident(void)
{
    Objects objects = weft_objects_list();
    const char *known = NULL, *unknown = NULL;
    for (const Object *o = objects.all; o < objects.all + objects.count && !known; o++) {
        if (!*o->path || !weft_object_defines(o, "PMPI_Get_version"))
            continue;
        if (weft_object_defines(o, "MPIR_Dup_fn") || weft_object_defines(o, "ompi_mpi_comm_self") ||
            weft_object_defines(o, "PMPI_Abi_get_version"))
            known = o->path;
        else if (!o->preloaded)
            unknown = o->path;
    }
    weft_objects_free(objects);
    return known ? known : unknown;
}

void *weft_open_library(const char *path, int global, char *why)
{
    struct weft_signals signals;
    weft_signals_save(&signals);
    void *library = dlopen(path, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!library)
        snprintf(why, WEFT_MAX_TEXT, "%s", dlerror());
    weft_signals_restore(&signals);
    return library;
}

int weft_mpi_load(const char *path, char *why)
{
    /* Its symbols become global only once it has been accepted, or they would hide those of the next. */
    void *library = weft_open_library(path, 0, why);
    if (!library)
        return -1;
    void *init = dlsym(library, "MPI_Init_thread");
    const struct weft_mpi_abi *abi = init ? identify(library) : NULL;
    if (init && !abi) {
        snprintf(why, WEFT_MAX_TEXT,
                 "%s (%.200s) has an ABI that Weft does not know; it needs a library with MPICH's ABI, Open "
                 "MPI's, or the standard one of MPI 5",
                 path, version_of(library));
        return -1;
    }
    const char *missing = init ? abi->bind(library) : "MPI_Init_thread";
    if (missing) {
        snprintf(why, WEFT_MAX_TEXT, "%s: not an MPI 3 library: it has no %s", path, missing);
        return -1;
    }
    if (!weft_open_library(path, 1, why))
        return -1;
    Dl_info info;
    if (dladdr(init, &info))
        loaded_path = info.dli_fname;
    weft_mpi_abi = abi;
    return 0;
}

int weft_mpi_has_openmpi_abi(void)
{
    return weft_mpi_abi == &weft_mpi_openmpi;
}

/* MPI_T would give the value too, but starting it loads every component, which takes longer than MPI_Init. */
void *weft_openmpi_parameter(const char *name)
{
    int (*find)(const char *, int *) = dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name");
    int (*get)(int, void *, void *, void *) = dlsym(RTLD_DEFAULT, "mca_base_var_get_value");
    int index;
    void *value;
    return find && get && find(name, &index) == 0 && get(index, &value, NULL, NULL) == 0 ? value : NULL;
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
