/* The library's life, and its interfaces. The network opens with the first of those, and closes with the
 * last. */
#include "internal.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Held around the other lock while an interface opens or closes, since that lets go of the other. */
static pthread_mutex_t transition = PTHREAD_MUTEX_INITIALIZER;

/* The objects of four interfaces fit the table of handles. */
static const ptl_ni_limits_t most = {
    .max_entries = 1 << 17,
    .max_unexpected_headers = 1 << 20,
    .max_mds = 1 << 16,
    .max_cts = 1 << 15,
    .max_eqs = 1 << 12,
    .max_pt_index = PORTALS - 1,
    .max_iovecs = 1 << 16,
    .max_list_size = 1 << 17,
    .max_triggered_ops = 1 << 20,
    .max_msg_size = (ptl_size_t)1 << 40,
    .max_atomic_size = INLINE,
    .max_fetch_atomic_size = INLINE,
    .max_waw_ordered_size = INLINE,
    .max_war_ordered_size = INLINE,
    .max_volatile_size = INLINE,
    .features = PTL_TARGET_BIND_INACCESSIBLE,
};

/* Counts are granted exactly, up to the most. Sizes cost nothing, and are always the most. */
static ptl_ni_limits_t grant(const ptl_ni_limits_t *desired)
{
    ptl_ni_limits_t l = most;
#define LOWER(field)                                                                                         \
    l.field = desired && desired->field > 0 && desired->field < l.field ? desired->field : l.field
    LOWER(max_entries);
    LOWER(max_unexpected_headers);
    LOWER(max_mds);
    LOWER(max_cts);
    LOWER(max_eqs);
    LOWER(max_pt_index);
    LOWER(max_iovecs);
    LOWER(max_list_size);
    LOWER(max_triggered_ops);
#undef LOWER
    return l;
}

static int any_open(void)
{
    Interface **all = weft_portals.interfaces;
    return all[0] || all[1] || all[2] || all[3];
}

static int open_interface(ptl_interface_t iface, unsigned options, ptl_pid_t pid,
                          const ptl_ni_limits_t *desired, ptl_ni_limits_t *actual, ptl_handle_ni_t *handle)
{
    int index = (options & PTL_NI_MATCHING ? MATCHING : 0) | (options & PTL_NI_LOGICAL ? LOGICAL : 0);
    unsigned meant = (index & MATCHING ? PTL_NI_MATCHING : PTL_NI_NO_MATCHING) |
                     (index & LOGICAL ? PTL_NI_LOGICAL : PTL_NI_PHYSICAL);
    *weft_portals.why = 0;
    if (options != meant || !handle || (iface != PTL_IFACE_DEFAULT && iface != 0))
        return PTL_ARG_INVALID;
    if (pid != PTL_PID_ANY && (any_open() ? pid != weft_portals.self.phys.pid : pid >= PTL_PID_MAX)) {
        strcpy(weft_portals.why, "a pid must be under 1024, and the same for all of a process's interfaces");
        return PTL_ARG_INVALID;
    }
    Interface *ni = weft_portals.interfaces[index];
    if (!ni) {
        int err = !(ni = calloc(1, sizeof *ni)) ? PTL_NO_SPACE : any_open() ? PTL_OK : weft_network_open(pid);
        if (err) {
            free(ni);
            return err;
        }
        ni->object = (Object){(uint32_t)INTERFACE << 29 | index, ni};
        ni->index = index;
        ni->limits = grant(desired);
        ni->rank = PTL_RANK_ANY;
        weft_portals.interfaces[index] = ni;
    }
    ni->users++;
    if (actual)
        *actual = ni->limits;
    *handle = ni->object.handle;
    return PTL_OK;
}

int PtlNIInit(ptl_interface_t iface, unsigned options, ptl_pid_t pid, const ptl_ni_limits_t *desired,
              ptl_ni_limits_t *actual, ptl_handle_ni_t *handle)
{
    pthread_mutex_lock(&transition);
    int result = LOCKED(open_interface(iface, options, pid, desired, actual, handle));
    if (result == PTL_FAIL && WEFT_SAYS_WHY) /* the API has no other way to */
        fprintf(stderr, "weft: PtlNIInit: %s\n", weft_portals.why);
    pthread_mutex_unlock(&transition);
    return result;
}

void weft_portals_why(char *why, unsigned size)
{
    weft_lock();
    snprintf(why, size, "%s", weft_portals.why);
    weft_leave(0);
}

static int busy(void *ni)
{
    return ((Interface *)ni)->operations ? -1 : 0;
}

/* The last close waits for the operations under way, each of which ends with its peer's timeout at the
 * latest. */
static int close_interface(Interface *ni)
{
    if (!ni || --ni->users)
        return ni ? PTL_OK : PTL_ARG_INVALID;
    ni->closing = 1;
    weft_object_each(ni, COUNTER, weft_counter_free);
    weft_await(busy, ni, -1, PTL_TIME_FOREVER);
    for (Portal *p = ni->portals; p < ni->portals + PORTALS; p++) {
        while (p->allocated && !list_empty(&p->unexpected)) {
            Delivery *header = OWNER(p->unexpected.next, Delivery, node);
            list_remove(&header->node);
            weft_pool_give(&weft_portals.pool, header, sizeof *header);
        }
    }
    weft_object_each(ni, ENTRY, weft_entry_free);
    weft_object_each(ni, DESCRIPTOR, weft_descriptor_free);
    weft_object_each(ni, QUEUE, weft_queue_free);
    weft_portals.interfaces[ni->index] = NULL;
    free(ni->map);
    free(ni);
    return any_open() ? PTL_OK : weft_network_close();
}

int PtlNIFini(ptl_handle_ni_t ni)
{
    pthread_mutex_lock(&transition);
    int result = LOCKED(close_interface(weft_object_find(ni, INTERFACE)));
    pthread_mutex_unlock(&transition);
    return result;
}

int PtlInit(void)
{
    pthread_mutex_lock(&transition);
    weft_lock();
    if (!weft_portals.users++)
        weft_portals.aborted = 0;
    weft_leave(0);
    pthread_mutex_unlock(&transition);
    return PTL_OK;
}

void PtlFini(void)
{
    pthread_mutex_lock(&transition);
    if (weft_enter()) {
        if (!--weft_portals.users) {
            for (int i = 0; i < INTERFACES; i++) {
                while (weft_portals.interfaces[i])
                    close_interface(weft_portals.interfaces[i]);
            }
            weft_object_reset();
            if (!weft_portals.keeps_pool)
                weft_pool_free(&weft_portals.pool);
        }
        weft_leave(0);
    }
    pthread_mutex_unlock(&transition);
}

static int set_map(Interface *ni, ptl_size_t size, const ptl_process_t *map)
{
    if (!ni || !(ni->index & LOGICAL) || !map || !size || size >= PTL_RANK_ANY)
        return PTL_ARG_INVALID;
    ptl_process_t *copy = malloc(size * sizeof *map);
    if (!copy)
        return PTL_NO_SPACE;
    free(ni->map);
    ni->map = memcpy(copy, map, size * sizeof *map);
    ni->map_size = size;
    ni->rank = PTL_RANK_ANY;
    while (size-- > 0) {
        if (memcmp(&map[size], &weft_portals.self, sizeof *map) == 0)
            ni->rank = size;
    }
    return PTL_OK;
}

int PtlSetMap(ptl_handle_ni_t ni, ptl_size_t size, const ptl_process_t *map)
{
    return LOCKED(set_map(weft_object_find(ni, INTERFACE), size, map));
}

static int get_map(Interface *ni, ptl_size_t size, ptl_process_t *map, ptl_size_t *actual)
{
    if (!ni || !(ni->index & LOGICAL) || (size && !map) || !actual)
        return PTL_ARG_INVALID;
    if (!ni->map)
        return PTL_NO_SPACE;
    *actual = ni->map_size;
    if (size)
        memcpy(map, ni->map, (size < ni->map_size ? size : ni->map_size) * sizeof *map);
    return PTL_OK;
}

int PtlGetMap(ptl_handle_ni_t ni, ptl_size_t size, ptl_process_t *map, ptl_size_t *actual)
{
    return LOCKED(get_map(weft_object_find(ni, INTERFACE), size, map, actual));
}

static int identify(Interface *ni, ptl_process_t *id, int physical)
{
    if (!ni || !id || (!physical && ni->index & LOGICAL && ni->rank == PTL_RANK_ANY))
        return PTL_ARG_INVALID;
    *id = physical || !(ni->index & LOGICAL) ? weft_portals.self : (ptl_process_t){.phys = {ni->rank, 0}};
    return PTL_OK;
}

int PtlGetId(ptl_handle_ni_t ni, ptl_process_t *id)
{
    return LOCKED(identify(weft_object_find(ni, INTERFACE), id, 0));
}

int PtlGetPhysId(ptl_handle_ni_t ni, ptl_process_t *id)
{
    return LOCKED(identify(weft_object_find(ni, INTERFACE), id, 1));
}

static int get_uid(Interface *ni, ptl_uid_t *uid)
{
    if (!ni || !uid)
        return PTL_ARG_INVALID;
    *uid = weft_portals.uid;
    return PTL_OK;
}

int PtlGetUid(ptl_handle_ni_t ni, ptl_uid_t *uid)
{
    return LOCKED(get_uid(weft_object_find(ni, INTERFACE), uid));
}

static int get_status(Interface *ni, unsigned index, ptl_sr_value_t *value)
{
    if (!ni || index >= PTL_SR_LAST || !value)
        return PTL_ARG_INVALID;
    *value = ni->registers[index];
    return PTL_OK;
}

int PtlNIStatus(ptl_handle_ni_t ni, ptl_sr_index_t index, ptl_sr_value_t *value)
{
    return LOCKED(get_status(weft_object_find(ni, INTERFACE), index, value));
}

/* Within a bundle, messages share packets. The last leaves at its end, or with the next poll. */
static int bundle(Interface *ni, int change)
{
    if (!ni || ni->bundles + change < 0)
        return PTL_ARG_INVALID;
    if ((ni->bundles += change) == 0)
        weft_link_serve(&weft_portals.link);
    return PTL_OK;
}

int PtlStartBundle(ptl_handle_ni_t ni)
{
    return LOCKED(bundle(weft_object_find(ni, INTERFACE), 1));
}

int PtlEndBundle(ptl_handle_ni_t ni)
{
    return LOCKED(bundle(weft_object_find(ni, INTERFACE), -1));
}

static int interface_of(ptl_handle_any_t handle, ptl_handle_ni_t *ni)
{
    Object *object = weft_object_find_any(handle);
    if (!object || !ni)
        return PTL_ARG_INVALID;
    *ni = object->ni->object.handle;
    return PTL_OK;
}

int PtlNIHandle(ptl_handle_any_t handle, ptl_handle_ni_t *ni)
{
    return LOCKED(interface_of(handle, ni));
}

int PtlHandleIsEqual(ptl_handle_any_t a, ptl_handle_any_t b)
{
    return a == b;
}

ptl_size_t weft_portals_held(ptl_handle_any_t handle)
{
    weft_lock();
    Queue *queue = weft_object_find(handle, QUEUE);
    ptl_size_t held = queue ? queue->used : weft_object_find_any(handle) != NULL;
    weft_leave(0);
    return held;
}
