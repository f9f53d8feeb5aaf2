/* Does after MPI_Finalize what C's exit would do for the MPI library and for preloaded tools, since a Go
 * program ends without it. Profilers write their reports then. MPICH 5 takes leave of its launcher then,
 * which would otherwise take the first rank to exit for crashed, and kill the others.
 *
 * The program goes on afterwards, so this cannot run every handler in the process. For each chosen object, it
 * runs the exit handlers, and then the termination functions that ELF lists. */
#define _GNU_SOURCE
#include "internal.h"
#include "objects.h"
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* The marks on an object. */
enum {
    TOOL = 1,    /* it is preloaded, or such an object needs it */
    PROGRAM = 2, /* the executable calls into it, perhaps through others */
    IN_USE = 4,  /* it may be called after MPI_Finalize */
    ENDED = 8
};

/* The C library files each exit handler under an address in the object that registers it, and __cxa_finalize
 * runs those of one address. The executable learns the addresses by standing in front of __cxa_atexit, which
 * atexit calls. An object whose address is missed runs its handlers among its destructors, as in dlclose. */
enum { MAX_OWNERS = 1024 };
static void *_Atomic owners[MAX_OWNERS];

typedef void Handler(void *argument, int status);
extern void __cxa_finalize(void *owner);

__attribute__((weak)) int __cxa_atexit(Handler *handler, void *argument, void *owner)
{
    static __typeof__(&__cxa_atexit) _Atomic next;
    if (!next)
        next = dlsym(RTLD_NEXT, "__cxa_atexit");
    for (int i = 0; owner && i < MAX_OWNERS; i++) {
        void *found = NULL;
        if (atomic_compare_exchange_strong(&owners[i], &found, owner) || found == owner)
            break;
    }
    return next ? next(handler, argument, owner) : -1;
}

typedef struct {
    void (*function)(int status, void *argument);
    void *argument;
} OnExit;

static void call_on_exit(void *record, int status)
{
    const OnExit call = *(OnExit *)record;
    free(record);
    call.function(status, call.argument);
}

/* The C library's on_exit files a handler under no address, so that only exit could run it. */
__attribute__((weak)) int on_exit(void (*function)(int, void *), void *argument)
{
    OnExit *record = malloc(sizeof *record);
    if (!record)
        return -1;
    *record = (OnExit){function, argument};
    return __cxa_atexit(call_on_exit, record, (void *)function);
}

/* The objects that were there before main. The list is never freed, so each later one starts with them. */
static Objects at_start;

__attribute__((constructor)) static void list_at_start(void)
{
    /* If Go is a shared library and not the executable, main may have begun long ago. */
    Dl_info own, executable;
    if (getenv("LD_PRELOAD") && dladdr(&at_start, &own) && dladdr((void *)getauxval(AT_PHDR), &executable) &&
        own.dli_fbase == executable.dli_fbase)
        at_start = weft_objects_list();
}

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

/* Returns the name of the next function or variable that an object takes from others, or null. */
static const char *next_import(const Object *object, uint32_t *index)
{
    const ElfW(Sym) *symbols = target(object, DT_SYMTAB);
    /* In either hash table, the second word is a count that takes in all undefined symbols. */
    const uint32_t *hash = target(object, entry(object, DT_HASH) ? DT_HASH : DT_GNU_HASH);
    while (hash && ++*index < hash[1]) {
        const ElfW(Sym) *s = &symbols[*index];
        if (s->st_shndx == SHN_UNDEF && ELF64_ST_BIND(s->st_info) != STB_WEAK)
            return (const char *)target(object, DT_STRTAB) + s->st_name;
    }
    return NULL;
}

/* Marks the preloaded objects that supply functions to an object, as a faster BLAS does. Standing in front of
 * MPI or the C library does not count, since that is what tools do. */
static void mark_suppliers(Objects objects, const Object *object)
{
    const Object *libc = weft_object_named(objects, "libc.so.6");
    uint32_t index = 0;
    for (const char *name; libc && (name = next_import(object, &index));) {
        if (strstr(name, "MPI_") || dlsym(libc->handle, name))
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

static void overwrite(ElfW(Dyn) * d, ElfW(Addr) value)
{
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    if (d && mprotect((void *)((uintptr_t)d & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        d->d_un.d_ptr = value;
}

static void do_nothing(void)
{
}

static void terminate(const Object *object)
{
    void (**functions)(void) = target(object, DT_FINI_ARRAY), (*last)(void) = target(object, DT_FINI);
    ElfW(Dyn) *size = entry(object, DT_FINI_ARRAYSZ);
    size_t count = functions && size ? size->d_un.d_val / sizeof *functions : 0;

    /* This keeps a later call of C's exit from running them again. */
    overwrite(size, 0);
    overwrite(entry(object, DT_FINI), (ElfW(Addr))do_nothing - object->base);

    for (int i = MAX_OWNERS - 1; i >= 0; i--) {
        if (owners[i] && weft_object_holds(object, owners[i]))
            __cxa_finalize(owners[i]);
    }
    while (count > 0)
        functions[--count]();
    if (last)
        last();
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

/* An object that was there before main, and that nothing needs, has been opened by a constructor. Nothing
 * records by whose, so it counts as a tool's plugin only if no library of the program's can have opened it.
 */
static void mark_plugins(Objects objects)
{
    Object *const end = objects.all + (at_start.count <= objects.count ? at_start.count : 0);
    for (const Object *o = objects.all + 1; o < end; o++) {
        uint32_t index = 0;
        for (const char *name; o->marks & IN_USE && (name = next_import(o, &index));) {
            if (strcmp(name, "dlopen") == 0)
                return;
        }
    }
    for (Object *o = objects.all; o < end; o++) {
        if (!o->marks && strchr(o->path, '/')) /* the kernel's vDSO has no path */
            mark_with_needs(objects, o, TOOL);
    }
}

static void end_tools(Objects objects, Object *library)
{
    Object *const end = objects.all + objects.count;
    for (Object *o = objects.all; o < end; o++)
        mark_with_needs(objects, o->preloaded ? o : NULL, TOOL);
    mark_with_needs(objects, objects.all, PROGRAM | IN_USE);
    for (Object *o = objects.all; o < end; o++) { /* any thread may call an allocator at any time */
        if (weft_object_defines(o, "malloc") && !weft_object_defines(o, "MPI_Finalize"))
            mark_with_needs(objects, o, IN_USE);
    }
    mark_plugins(objects);
    for (Object *o = objects.all; o < end; o++)
        mark_with_needs(objects, o->marks & TOOL ? NULL : o, IN_USE);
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
