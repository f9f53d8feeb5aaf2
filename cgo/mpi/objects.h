/* The shared objects that the process has loaded, as the dynamic linker describes them. */
#ifndef WEFT_MPI_OBJECTS_H
#define WEFT_MPI_OBJECTS_H

#include <link.h>

#pragma GCC visibility push(hidden)

typedef struct {
    const char *path; /* empty for the executable */
    void *handle;     /* for dlsym; null if the linker gives none */
    ElfW(Addr) base;
    const ElfW(Phdr) * segments;
    int segment_count;
    ElfW(Dyn) * dynamic;
    int preloaded; /* LD_PRELOAD names it */
    int marks;     /* the caller's */
} Object;

/* In the order of loading, so the executable comes first. */
typedef struct {
    Object *all;
    int count;
} Objects;

/* Lists them, and keeps them loaded until the list is freed. */
Objects weft_objects_list(void);
void weft_objects_free(Objects);

/* Returns the object that has a path or a soname, or null. */
Object *weft_object_named(Objects, const char *name);

/* Whether an address lies in an object. */
int weft_object_holds(const Object *, const void *address);

/* Whether an object defines a symbol itself, and not through an object that it needs. */
int weft_object_defines(const Object *, const char *symbol);

#pragma GCC visibility pop

#endif
