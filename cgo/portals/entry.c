/* Entries, and their search of the unexpected headers. A list entry is a match list entry that matches all.
 * One that has unlinked itself lives on while operations use it, or unexpected headers lie in it. */
#include "internal.h"
#include <stdlib.h>

int weft_entry_matches(const Interface *ni, const ptl_me_t *me, const ptl_event_t *e)
{
    if (!(ni->index & MATCHING))
        return 1;
    if ((me->match_bits ^ e->match_bits) & ~me->ignore_bits)
        return 0;
    const ptl_process_t *id = &me->match_id, *from = &e->initiator;
    if (ni->index & LOGICAL)
        return id->rank == PTL_RANK_ANY || id->rank == from->rank;
    return (id->phys.nid == PTL_NID_ANY || id->phys.nid == from->phys.nid) &&
           (id->phys.pid == PTL_PID_ANY || id->phys.pid == from->phys.pid);
}

void weft_entry_report(Interface *ni, const Reporter *r, ptl_event_t e, unsigned muted)
{
    if (r->options & (muted | WEFT_ME_QUIET | (e.ni_fail_type ? 0 : PTL_ME_EVENT_SUCCESS_DISABLE)))
        return;
    e.user_ptr = r->user_ptr;
    weft_queue_post(r->queue, &e, ni->portals[e.pt_index].options & PTL_PT_FLOWCTRL);
}

static void announce(Interface *ni, const Reporter *r, ptl_pt_index_t portal, int type)
{
    weft_entry_report(ni, r, (ptl_event_t){.type = type, .pt_index = portal},
                      type == PTL_EVENT_LINK ? PTL_ME_EVENT_LINK_DISABLE : PTL_ME_EVENT_UNLINK_DISABLE);
}

static void take_off(Entry *e)
{
    if (e->linked) {
        list_remove(&e->node);
        e->object.ni->portals[e->portal].lengths[e->list]--;
    }
    e->linked = 0;
}

/* later is what unlinking it returns from now on. */
static void end(Entry *e, int later)
{
    take_off(e);
    free(e->memory.vector);
    weft_object_bury(&e->object, later);
    weft_object_free(&e->object, sizeof *e);
}

void weft_entry_free(void *entry)
{
    end(entry, PTL_ARG_INVALID);
}

static int used_up(const Entry *e)
{
    return e->me.options & PTL_ME_USE_ONCE ||
           (e->me.options & PTL_ME_MANAGE_LOCAL && e->memory.length - e->offset < e->me.min_free);
}

void weft_entry_consume(Entry *e)
{
    if (used_up(e))
        take_off(e);
}

void weft_entry_settle(Entry *e)
{
    if (e->linked || e->users)
        return;
    if (!e->announced++)
        announce(e->object.ni, &e->reporter, e->portal, PTL_EVENT_AUTO_UNLINK);
    if (e->headers)
        return;
    if (e->list == PTL_OVERFLOW_LIST)
        announce(e->object.ni, &e->reporter, e->portal, PTL_EVENT_AUTO_FREE);
    end(e, PTL_IN_USE);
}

void weft_header_finish(Delivery *d)
{
    if (d->claimed) {
        d->event.type++; /* its overflow twin */
        weft_entry_report(d->ni, &d->claimant, d->event, PTL_ME_EVENT_OVER_DISABLE);
        if (d->claimant.options & PTL_ME_EVENT_CT_OVERFLOW)
            weft_counter_count(&d->claimant, d->event.ni_fail_type, d->event.mlength);
    }
    if (d->unlinks)
        announce(d->ni, &d->claimant, d->event.pt_index, PTL_EVENT_AUTO_UNLINK);
    d->ni->headers--;
    d->entry->headers--;
    weft_entry_settle(d->entry);
    weft_pool_give(&weft_portals.pool, d, sizeof *d);
}

/* Its event waits until its data has landed. */
static void claim(Delivery *d, const Reporter *r, int unlinks)
{
    list_remove(&d->node);
    d->claimed = 1;
    d->claimant = *r;
    d->unlinks = unlinks;
    if (d->complete)
        weft_header_finish(d);
}

/* Gives a new entry its unexpected headers, and returns whether they have used it up. */
static int catch_up(Interface *ni, Portal *p, Entry *e)
{
    const unsigned counting = PTL_ME_MANAGE_LOCAL | PTL_ME_LOCAL_INC_UH_RLENGTH;
    EACH (node, &p->unexpected) {
        Delivery *d = OWNER(node, Delivery, node);
        if (!weft_entry_matches(ni, &e->me, &d->event))
            continue;
        ptl_size_t left = e->memory.length - e->offset;
        if ((e->me.options & counting) == counting)
            e->offset += d->event.rlength < left ? d->event.rlength : left;
        int last = e->me.options & PTL_ME_USE_ONCE || ((e->me.options & counting) == counting && used_up(e));
        claim(d, &e->reporter, last);
        if (last)
            return 1;
    }
    return 0;
}

static int valid(Interface *ni, const Portal *p, const ptl_me_t *me, int kind)
{
    const unsigned known =
        (kind == MATCHING ? 2 * PTL_ME_LOCAL_INC_UH_RLENGTH - 1 : PTL_ME_MANAGE_LOCAL - 1) |
        WEFT_ME_NO_START | WEFT_ME_QUIET;
    return p && me && (ni->index & MATCHING) == kind && !(me->options & ~known) &&
           weft_object_fits(ni, me->ct_handle, COUNTER);
}

static int append(Interface *ni, ptl_pt_index_t index, const ptl_me_t *me, int kind, int list, void *user_ptr,
                  ptl_handle_any_t *handle)
{
    Portal *p = weft_portal_find(ni, index);
    if (!valid(ni, p, me, kind) || !handle || list > PTL_OVERFLOW_LIST)
        return PTL_ARG_INVALID;
    if (p->lengths[list] >= ni->limits.max_list_size)
        return PTL_LIST_TOO_LONG;
    Entry *e = weft_object_new(ni, ENTRY, sizeof *e, ni->limits.max_entries);
    int err = e ? weft_memory_open(&e->memory, ni, me->start, me->length, me->options) : PTL_NO_SPACE;
    if (err) {
        if (e)
            end(e, PTL_ARG_INVALID);
        return err;
    }
    e->me = *me;
    e->reporter = (Reporter){p->queue, me->ct_handle, me->options, user_ptr};
    e->portal = index;
    e->list = list;
    *handle = e->object.handle;
    if (list == PTL_PRIORITY_LIST && catch_up(ni, p, e)) {
        end(e, me->options & PTL_ME_USE_ONCE ? PTL_IN_USE
                                             : PTL_OK); /* the latter has had no effect to race with */
        return PTL_OK;
    }
    list_insert(&p->lists[list], &e->node);
    p->lengths[list]++;
    e->linked = 1;
    announce(ni, &e->reporter, index, PTL_EVENT_LINK);
    return PTL_OK;
}

/* A search that is not for one header alone ends with a failure on its counter, which so says that it is
 * over. */
static int search(Interface *ni, ptl_pt_index_t index, const ptl_me_t *me, int kind, int op, void *user_ptr)
{
    Portal *p = weft_portal_find(ni, index);
    if (!valid(ni, p, me, kind) || op > PTL_SEARCH_DELETE)
        return PTL_ARG_INVALID;
    weft_poll();
    const Reporter r = {p->queue, me->ct_handle, me->options, user_ptr};
    const int once = me->options & PTL_ME_USE_ONCE, counts = me->options & PTL_ME_EVENT_CT_OVERFLOW;
    int found = 0;
    EACH (node, &p->unexpected) {
        Delivery *d = OWNER(node, Delivery, node);
        if (!weft_entry_matches(ni, me, &d->event))
            continue;
        if (op == PTL_SEARCH_DELETE) {
            claim(d, &r, 0);
        } else {
            ptl_event_t seen = d->event;
            seen.type = PTL_EVENT_SEARCH;
            weft_entry_report(ni, &r, seen, PTL_ME_EVENT_COMM_DISABLE);
            if (counts)
                weft_counter_count(&r, 0, seen.mlength);
        }
        found = 1;
        if (once)
            break;
    }
    if (!found)
        weft_entry_report(
            ni, &r,
            (ptl_event_t){.type = PTL_EVENT_SEARCH, .pt_index = index, .ni_fail_type = PTL_NI_NO_MATCH}, 0);
    if (counts && !(once && found))
        weft_counter_count(&r, 1, 0);
    return PTL_OK;
}

static int remove_entry(ptl_handle_any_t handle, int kind)
{
    Entry *e = weft_object_find(handle, ENTRY);
    if (!e || (e->object.ni->index & MATCHING) != kind)
        return e ? PTL_ARG_INVALID : weft_object_epitaph(handle);
    if (!e->linked || e->users || e->headers)
        return PTL_IN_USE;
    end(e, PTL_ARG_INVALID);
    return PTL_OK;
}

static const ptl_me_t *widen(const ptl_le_t *le, ptl_me_t *me)
{
    if (!le)
        return NULL;
    *me = (ptl_me_t){.start = le->start,
                     .length = le->length,
                     .ct_handle = le->ct_handle,
                     .uid = le->uid,
                     .options = le->options};
    return me;
}

int PtlLEAppend(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_le_t *le, ptl_list_t list, void *user_ptr,
                ptl_handle_le_t *handle)
{
    ptl_me_t me;
    return LOCKED(append(weft_object_find(ni, INTERFACE), index, widen(le, &me), 0, list, user_ptr, handle));
}

int PtlMEAppend(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_me_t *me, ptl_list_t list, void *user_ptr,
                ptl_handle_me_t *handle)
{
    return LOCKED(append(weft_object_find(ni, INTERFACE), index, me, MATCHING, list, user_ptr, handle));
}

int PtlLESearch(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_le_t *le, ptl_search_op_t op,
                void *user_ptr)
{
    ptl_me_t me;
    return LOCKED(search(weft_object_find(ni, INTERFACE), index, widen(le, &me), 0, op, user_ptr));
}

int PtlMESearch(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_me_t *me, ptl_search_op_t op,
                void *user_ptr)
{
    return LOCKED(search(weft_object_find(ni, INTERFACE), index, me, MATCHING, op, user_ptr));
}

int PtlLEUnlink(ptl_handle_le_t le)
{
    return LOCKED(remove_entry(le, 0));
}

int PtlMEUnlink(ptl_handle_me_t me)
{
    return LOCKED(remove_entry(me, MATCHING));
}
