/* An interface's portal table. */
#include "internal.h"

static int allocate(Interface *ni, unsigned options, ptl_handle_eq_t eq, ptl_pt_index_t index,
                    ptl_pt_index_t *got)
{
    if (!ni || !got || options >= 2 * PTL_PT_ALLOC_DISABLED || !weft_object_fits(ni, eq, QUEUE) ||
        (index != PTL_PT_ANY && index > (unsigned)ni->limits.max_pt_index))
        return PTL_ARG_INVALID;
    if (options & PTL_PT_FLOWCTRL && eq == PTL_EQ_NONE)
        return PTL_PT_EQ_NEEDED;
    if (weft_portal_find(ni, index))
        return PTL_PT_IN_USE;
    if (index == PTL_PT_ANY) {
        for (index = 0; weft_portal_find(ni, index);)
            index++;
        if (index > (unsigned)ni->limits.max_pt_index)
            return PTL_PT_FULL;
    }
    Portal *p = &ni->portals[ *got = index];
    *p = (Portal){
        .allocated = 1, .disabled = (options & PTL_PT_ALLOC_DISABLED) != 0, .options = options, .queue = eq};
    list_init(&p->lists[PTL_PRIORITY_LIST]);
    list_init(&p->lists[PTL_OVERFLOW_LIST]);
    list_init(&p->unexpected);
    return PTL_OK;
}

int PtlPTAlloc(ptl_handle_ni_t ni, unsigned options, ptl_handle_eq_t eq, ptl_pt_index_t wanted,
               ptl_pt_index_t *got)
{
    return LOCKED(allocate(weft_object_find(ni, INTERFACE), options, eq, wanted, got));
}

static int release(Portal *p)
{
    if (!p || p->lengths[PTL_PRIORITY_LIST] || p->lengths[PTL_OVERFLOW_LIST] || p->arriving)
        return p ? PTL_IN_USE : PTL_ARG_INVALID;
    while (!list_empty(&p->unexpected)) { /* those of entries that have unlinked themselves */
        Delivery *header = OWNER(p->unexpected.next, Delivery, node);
        list_remove(&header->node);
        weft_header_finish(header);
    }
    p->allocated = 0;
    return PTL_OK;
}

int PtlPTFree(ptl_handle_ni_t ni, ptl_pt_index_t index)
{
    return LOCKED(release(weft_portal_find(weft_object_find(ni, INTERFACE), index)));
}

struct change {
    ptl_handle_ni_t ni;
    ptl_pt_index_t index;
    int disabled;
};

/* Disabling waits for the requests that have matched. */
static int change(void *arg)
{
    const struct change *c = arg;
    Portal *p = weft_portal_find(weft_object_find(c->ni, INTERFACE), c->index);
    if (!p)
        return PTL_ARG_INVALID;
    p->disabled = c->disabled;
    return p->disabled && p->arriving ? -1 : PTL_OK;
}

int PtlPTDisable(ptl_handle_ni_t ni, ptl_pt_index_t index)
{
    struct change c = {ni, index, 1};
    return LOCKED(weft_await(change, &c, -1, PTL_TIME_FOREVER));
}

int PtlPTEnable(ptl_handle_ni_t ni, ptl_pt_index_t index)
{
    struct change c = {ni, index, 0};
    return LOCKED(change(&c));
}
