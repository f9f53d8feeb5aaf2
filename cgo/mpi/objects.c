/* As objects.h says. A list owns its array, and one reference to each object. */
#define _GNU_SOURCE
#include "objects.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int append(struct dl_phdr_info *info, size_t size, void *list)
{
    (void)size;
    Objects *objects = list;
    Object *all = realloc(objects->all, (objects->count + 1) * sizeof *all);
    if (!all)
        return 1;
    objects->all = all;
    Object *object = &all[objects->count];
    *object = (Object){.path = info->dlpi_name,
                       .base = info->dlpi_addr,
                       .segments = info->dlpi_phdr,
                       .segment_count = info->dlpi_phnum};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object->dynamic = (ElfW(Dyn) *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    }
    objects->count += object->dynamic != NULL;
    return 0;
}

Objects weft_objects_list(void)
{
    Objects objects = {0};
    dl_iterate_phdr(append, &objects); /* which holds a lock that forbids dlopen */
    for (Object *o = objects.all; o < objects.all + objects.count; o++)
        o->handle = dlopen(*o->path ? o->path : NULL, RTLD_LAZY | RTLD_NOLOAD);

    const char *preload = getenv("LD_PRELOAD");
    char *names = preload ? strdup(preload) : NULL, *rest = names;
    for (const char *name; (name = strsep(&rest, ": "));) {
        Object *object = *name ? weft_object_named(objects, name) : NULL;
        if (object)
            object->preloaded = 1;
    }
    free(names);
    return objects;
}

void weft_objects_free(Objects objects)
{
    for (int i = 0; i < objects.count; i++) {
        if (objects.all[i].handle)
            dlclose(objects.all[i].handle);
    }
    free(objects.all);
}

Object *weft_object_named(Objects objects, const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    dlclose(handle);
    for (int i = 0; i < objects.count; i++) {
        if (objects.all[i].handle == handle)
            return &objects.all[i];
    }
    return NULL;
}

int weft_object_holds(const Object *object, const void *address)
{
    for (const ElfW(Phdr) *s = object->segments; s < object->segments + object->segment_count; s++) {
        if (s->p_type == PT_LOAD && (uintptr_t)address - (object->base + s->p_vaddr) < s->p_memsz)
            return 1;
    }
    return 0;
}

int weft_object_defines(const Object *object, const char *symbol)
{
    void *address = object->handle ? dlsym(object->handle, symbol) : NULL;
    return address && weft_object_holds(object, address);
}
