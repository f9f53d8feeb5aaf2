/* Does after MPI_Finalize what C's exit would do for the MPI library and for preloaded tools, since a Go
 * program ends without it. Profilers write their reports then. MPICH 5 takes leave of its launcher then,
 * which would otherwise take the first rank to exit for crashed, and kill the others.
 *
 * The program goes on afterwards, so this cannot run every handler in the process. It runs the termination
 * functions that ELF lists for each chosen object, one of which runs what that object has given to atexit. */
#define _GNU_SOURCE
#include "internal.h"
#include "objects.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The marks on an object. */
enum {
    TOOL = 1,    /* it is preloaded, or such an object needs it */
    PROGRAM = 2, /* the executable calls into it, perhaps through others */
    IN_USE = 4,  /* it may be called after MPI_Finalize */
    ENDED = 8
};

static ElfW(Dyn) * entry(const Object *object, ElfW(Sxword) tag)
{
    for (ElfW(Dyn) *d = object->dynamic; d->d_tag != DT_NULL; d++) {
        if (d->d_tag == tag)
            return d;
    }
    return NULL;
}

/* Returns what an entry points to, or null. The dynamic linker adds the base to some entries and not others.
 */
static void *target(const Object *object, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *d = entry(object, tag);
    if (!d)
        return NULL;
    return (void *)(d->d_un.d_ptr + (weft_object_holds(object, (void *)d->d_un.d_ptr) ? 0 : object->base));
}

/* Returns the object that an entry says is needed, or null. */
static Object *needed(Objects objects, const Object *object, const ElfW(Dyn) * d)
{
    const char *strings = target(object, DT_STRTAB);
    return d->d_tag == DT_NEEDED ? weft_object_named(objects, strings + d->d_un.d_val) : NULL;
}

static void mark_with_needs(Objects objects, Object *object, int mark);

/* Marks the preloaded objects that supply functions to an object, as a faster BLAS does. Standing in front of
 * MPI or the C library does not count, since that is what tools do. */
static void mark_suppliers(Objects objects, const Object *object)
{
    const Object *libc = weft_object_named(objects, "libc.so.6");
    const ElfW(Sym) *symbols = target(object, DT_SYMTAB);
    const char *strings = target(object, DT_STRTAB);
    /* In either hash table, the second word is a count that takes in all undefined symbols. */
    const uint32_t *hash = target(object, entry(object, DT_HASH) ? DT_HASH : DT_GNU_HASH);
    for (uint32_t i = 1; hash && libc && i < hash[1]; i++) {
        const char *name = strings + symbols[i].st_name;
        if (symbols[i].st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbols[i].st_info) == STB_WEAK ||
            strstr(name, "MPI_") || dlsym(libc->handle, name))
            continue;
        const void *address = dlsym(RTLD_DEFAULT, name);
        for (Object *o = objects.all; o < objects.all + objects.count; o++) {
            if (o->preloaded && weft_object_holds(o, address))
                mark_with_needs(objects, o, PROGRAM | IN_USE);
        }
    }
}

static void mark_with_needs(Objects objects, Object *object, int mark)
{
    if (!object || (object->marks & mark) == mark)
        return;
    object->marks |= mark;
    for (const ElfW(Dyn) *d = object->dynamic; d->d_tag != DT_NULL; d++)
        mark_with_needs(objects, needed(objects, object, d), mark);
    if (mark & PROGRAM)
        mark_suppliers(objects, object);
}

static void terminate(const Object *object)
{
    void (**functions)(void) = target(object, DT_FINI_ARRAY);
    ElfW(Dyn) *size = entry(object, DT_FINI_ARRAYSZ);
    size_t count = functions && size ? size->d_un.d_val / sizeof *functions : 0;
    if (count == 0)
        return;

    /* Emptying the list keeps a later call of C's exit from running it again. */
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    if (mprotect((void *)((uintptr_t)size & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        size->d_un.d_val = 0;

    /* exit runs handlers before destructors. The compiler's own function, which runs the former, heads the
     * list.
     */
    functions[0]();
    while (--count > 0)
        functions[count]();
}

/* Terminates a tool after the tools that need it. */
static void end_tool(Objects objects, Object *tool)
{
    if (tool->marks != TOOL)
        return;
    tool->marks |= ENDED;
    for (Object *o = objects.all; o < objects.all + objects.count; o++) {
        for (const ElfW(Dyn) *d = o->dynamic; o->marks == TOOL && d->d_tag != DT_NULL; d++) {
            if (needed(objects, o, d) == tool)
                end_tool(objects, o);
        }
    }
    terminate(tool);
}

static void end_tools(Objects objects, Object *library)
{
    Object *const end = objects.all + objects.count;
    for (Object *o = objects.all; o < end; o++)
        mark_with_needs(objects, o->preloaded ? o : NULL, TOOL);
    for (Object *o = objects.all; o < end; o++)
        mark_with_needs(objects, o->marks & TOOL ? NULL : o, *o->path ? IN_USE : PROGRAM | IN_USE);
    mark_with_needs(objects, library, IN_USE);
    mark_with_needs(objects, weft_object_named(objects, "libfabric.so.1"), IN_USE); /* by package ofi */
    for (Object *o = objects.all; o < end; o++)
        end_tool(objects, o);
}

void weft_mpi_run_exit_handlers(void)
{
    Objects objects = weft_objects_list();
    Object *library = weft_object_named(objects, weft_mpi_path());
    if (getenv("LD_PRELOAD"))
        end_tools(objects, library); /* first, since some call PMPI_Finalize only then */
    if (library && weft_mpi_abi != &weft_mpi_openmpi)
        terminate(library);
    weft_objects_free(objects);
    fflush(NULL);
}
