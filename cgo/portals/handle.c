/* Handles: three bits of kind, nine of generation and twenty of place in one table. A place rests before it
 * is used again, so a stale handle is taken for a new object only after half a million others. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>

enum { PLACE_BITS = 20, KIND_SHIFT = 29, PLACES = (1 << PLACE_BITS) - 1, RESTING = 1024 };

static struct place {
    Object *object;
    ptl_handle_any_t handle; /* the last that it had */
    uint32_t next;           /* among the free */
    int epitaph;
} * places;
static uint32_t used, room, oldest, newest, free_count;

static struct place *place_of(ptl_handle_any_t handle)
{
    uint32_t at = handle & PLACES;
    return at < used && places[at].handle == handle ? &places[at] : NULL;
}

static struct place *take_place(void)
{
    if (free_count > RESTING || (free_count && used == PLACES)) {
        struct place *p = &places[oldest];
        oldest = p->next;
        free_count--;
        return p;
    }
    if (used == room) {
        struct place *more = realloc(places, (room * 2 + 64) * sizeof *places);
        if (!more)
            return NULL;
        places = more;
        room = room * 2 + 64;
    }
    if (used == PLACES)
        return NULL;
    places[used].handle = 0;
    return &places[used++];
}

void *weft_object_new(Interface *ni, enum kind kind, size_t size, int limit)
{
    Object *object = ni->counts[kind] < limit ? weft_pool_take(&weft_portals.pool, size) : NULL;
    struct place *p = object ? take_place() : NULL;
    if (!p) {
        if (object)
            weft_pool_give(&weft_portals.pool, object, size);
        return NULL;
    }
    uint32_t generation = (p->handle + (1 << PLACE_BITS)) & ((1 << KIND_SHIFT) - 1) & ~PLACES;
    *p = (struct place){.object = object,
                        .epitaph = PTL_ARG_INVALID,
                        .handle = (uint32_t)kind << KIND_SHIFT | generation | (p - places)};
    memset(object, 0, size);
    *object = (Object){p->handle, ni};
    ni->counts[kind]++;
    return object;
}

void *weft_object_find(ptl_handle_any_t handle, enum kind kind)
{
    if (handle >> KIND_SHIFT != kind)
        return NULL;
    if (kind == INTERFACE) { /* whose handles are the same in every process */
        Interface *ni = weft_portals.interfaces[handle % INTERFACES];
        return ni && !ni->closing && ni->object.handle == handle ? ni : NULL;
    }
    struct place *p = place_of(handle);
    return p && p->object && !p->object->ni->closing ? p->object : NULL;
}

void weft_object_free(Object *object, size_t size)
{
    struct place *p = place_of(object->handle);
    object->ni->counts[object->handle >> KIND_SHIFT]--;
    weft_pool_give(&weft_portals.pool, object, size);
    p->object = NULL;
    if (free_count++)
        places[newest].next = p - places;
    else
        oldest = p - places;
    newest = p - places;
    weft_portals.changed = 1; /* somebody may be waiting on it */
}

void weft_object_bury(Object *object, int result)
{
    place_of(object->handle)->epitaph = result;
}

int weft_object_epitaph(ptl_handle_any_t handle)
{
    struct place *p = place_of(handle);
    return p ? p->epitaph : PTL_ARG_INVALID;
}

void weft_object_each(Interface *ni, enum kind kind, void (*end)(void *))
{
    for (uint32_t at = 0; at < used; at++) {
        if (places[at].object && places[at].object->ni == ni && places[at].handle >> KIND_SHIFT == kind)
            end(places[at].object);
    }
}

void weft_object_reset(void)
{
    free(places);
    places = NULL;
    used = room = free_count = 0;
}

int weft_object_fits(Interface *ni, ptl_handle_any_t handle, enum kind kind)
{
    Object *object = weft_object_find(handle, kind);
    return object ? object->ni == ni : handle == (kind == QUEUE ? PTL_EQ_NONE : PTL_CT_NONE);
}

Object *weft_object_find_any(ptl_handle_any_t handle)
{
    return weft_object_find(handle, handle >> KIND_SHIFT);
}
