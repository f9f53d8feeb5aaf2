/* A request's way through its target: matching, flow control, the data, the events and the answer. */
#include "internal.h"
#include <errno.h>

static int fetches(int verb)
{
    return verb == PTL_EVENT_GET || verb == PTL_EVENT_FETCH_ATOMIC;
}

static ptl_size_t offset_in(const Entry *e, const ptl_event_t *request)
{
    return e->me.options & PTL_ME_MANAGE_LOCAL ? e->offset : request->remote_offset;
}

static ptl_size_t room_in(const Entry *e, const ptl_event_t *request)
{
    ptl_size_t offset = offset_in(e, request);
    return offset < e->memory.length ? e->memory.length - offset : 0;
}

static Entry *match(Interface *ni, Portal *p, const ptl_event_t *request)
{
    for (int list = PTL_PRIORITY_LIST; list <= PTL_OVERFLOW_LIST; list++) {
        EACH (node, &p->lists[list]) {
            Entry *e = OWNER(node, Entry, node);
            if (weft_entry_matches(ni, &e->me, request) &&
                !(e->me.options & PTL_ME_NO_TRUNCATE && request->rlength > room_in(e, request)))
                return e;
        }
    }
    return NULL;
}

/* Returns the failure for a request that the portal lacks something for. */
static int exhausted(Interface *ni, Portal *p, const Entry *e)
{
    if (!(p->options & PTL_PT_FLOWCTRL))
        return PTL_NI_DROPPED;
    p->disabled = 1;
    if (!e || !(e->me.options & PTL_ME_EVENT_FLOWCTRL_DISABLE))
        weft_queue_post(p->queue,
                        &(ptl_event_t){.type = PTL_EVENT_PT_DISABLED,
                                       .pt_index = p - ni->portals,
                                       .ni_fail_type = PTL_NI_PT_DISABLED},
                        1);
    return PTL_NI_PT_DISABLED;
}

/* Finds the request its entry, or returns why it has none. */
static int admit(Delivery *d, Portal *p)
{
    Interface *ni = d->ni;
    const int verb = d->event.type;
    if (!p || p->disabled)
        return p ? PTL_NI_PT_DISABLED : PTL_NI_DROPPED;
    Entry *e = match(ni, p, &d->event);
    if (!e)
        return exhausted(ni, p, NULL);
    const unsigned options = e->me.options,
                   needed = (verb != PTL_EVENT_GET ? PTL_ME_OP_PUT : 0) | (fetches(verb) ? PTL_ME_OP_GET : 0);
    if (e->me.uid != PTL_UID_ANY && e->me.uid != d->event.uid)
        return PTL_NI_PERM_VIOLATION;
    if ((options & needed) != needed)
        return PTL_NI_OP_VIOLATION;
    const int unexpected = e->list == PTL_OVERFLOW_LIST && !(options & PTL_ME_UNEXPECTED_HDR_DISABLE);
    Queue *q = p->options & PTL_PT_FLOWCTRL &&
                       !(options & (PTL_ME_EVENT_COMM_DISABLE | PTL_ME_EVENT_SUCCESS_DISABLE))
                   ? weft_object_find(p->queue, QUEUE)
                   : NULL;
    if ((unexpected && ni->headers >= ni->limits.max_unexpected_headers) ||
        (q && q->used + q->promised >= q->limit))
        return exhausted(ni, p, e);

    if ((d->promised = q != NULL))
        q->promised++;
    if ((d->unexpected = unexpected)) {
        list_insert(&p->unexpected, &d->node);
        ni->headers++;
        e->headers++;
    }
    d->entry = e;
    e->users++;
    p->arriving++;
    ni->operations++;
    return PTL_NI_OK;
}

/* Gives the request its place in its entry. */
static void place(Delivery *d, size_t element)
{
    Entry *e = d->entry;
    ptl_event_t *event = &d->event;
    ptl_size_t offset = offset_in(e, event), room = room_in(e, event);
    int together;
    event->mlength = event->rlength < room ? event->rlength : room - room % element;
    event->ptl_list = e->list;
    if (!(e->me.options & WEFT_ME_NO_START))
        event->start = weft_memory_at(&e->memory, offset, event->mlength, &together);
    if (e->me.options & PTL_ME_MANAGE_LOCAL)
        e->offset += event->mlength;
    weft_entry_consume(e);
    if (!(e->me.options & PTL_ME_IS_ACCESSIBLE) &&
        !weft_memory_reachable(&e->memory, offset, event->mlength, event->type != PTL_EVENT_GET)) {
        event->ni_fail_type = PTL_NI_SEGV;
        event->mlength = 0;
    }
    d->sink.memory = &e->memory;
    d->sink.offset = offset;
    d->sink.length = event->mlength;
}

/* Ends a request that needs its entry's memory no more. */
static void finish(void *delivery, int error)
{
    Delivery *d = delivery;
    Entry *e = d->entry;
    if (e) {
        Queue *q = d->promised ? weft_object_find(e->reporter.queue, QUEUE) : NULL;
        if (q)
            q->promised--;
        if (error)
            d->event.ni_fail_type = PTL_NI_UNDELIVERABLE;
        weft_entry_report(d->ni, &e->reporter, d->event, PTL_ME_EVENT_COMM_DISABLE);
        if (e->me.options & PTL_ME_EVENT_CT_COMM)
            weft_counter_count(&e->reporter, d->event.ni_fail_type, d->event.mlength);
        d->ni->portals[e->portal].arriving--;
        d->ni->operations--;
        e->users--;
        weft_entry_settle(e);
    }
    d->complete = 1;
    if (!d->unexpected)
        weft_pool_give(&weft_portals.pool, d, sizeof *d);
    else if (d->claimed)
        weft_header_finish(d);
}

/* Without memory for an answer, the peer is failed, so that it does not wait for ever. */
static void answer(Delivery *d, Message *m, int verb)
{
    if (!m) {
        weft_portals.starved = d->remote;
        return;
    }
    m->wire = (Wire){.verb = verb,
                     .failure = d->event.ni_fail_type,
                     .list = d->event.ptl_list,
                     .id = d->id,
                     .offset = d->sink.offset,
                     .length = d->event.mlength};
    weft_message_send(m, d->remote);
}

static void landed(Sink *sink, int error)
{
    Delivery *d = OWNER(sink, Delivery, sink);
    if (d->ack && !error)
        answer(d, weft_message_new(0), PTL_EVENT_ACK);
    finish(d, error);
}

/* A short reply is a copy, so it has what the memory held before any later request. */
static void reply(Delivery *d)
{
    Message *m = weft_message_of(d->sink.memory, d->sink.offset, d->event.mlength, 0);
    int lasts = m && d->event.mlength > INLINE;
    if (lasts) {
        m->owner = d;
        m->sent = finish;
    }
    answer(d, m, PTL_EVENT_REPLY);
    if (d->event.type == PTL_EVENT_GET && !lasts)
        finish(d, !m);
}

static void apply(Delivery *d, const Wire *w, const char *data)
{
    char values[INLINE];
    size_t n = d->event.mlength;
    if (n) {
        weft_memory_copy(d->sink.memory, d->sink.offset, values, n, 0);
        weft_atomic_apply(w->operation, w->datatype, values, data, data + w->length, n);
        weft_memory_copy(d->sink.memory, d->sink.offset, values, n, 1);
    }
}

static void count_refusal(Interface *ni, int failure)
{
    ptl_sr_value_t *r = &ni->registers[failure == PTL_NI_PERM_VIOLATION ? PTL_SR_PERMISSION_VIOLATIONS
                                       : failure == PTL_NI_OP_VIOLATION ? PTL_SR_OPERATION_VIOLATIONS
                                                                        : PTL_SR_DROP_COUNT];
    *r += *r < INT32_MAX;
}

int weft_target_receive(Remote *remote, const Wire *w, const char *data)
{
    Interface *ni = weft_portals.interfaces[w->interface];
    Delivery *d = weft_pool_take(&weft_portals.pool, sizeof *d);
    if (!d)
        return -ENOMEM;
    const uint64_t from = remote->peer->address.id;
    *d = (Delivery){.ni = ni,
                    .remote = remote,
                    .id = w->id,
                    .ack = w->ack && !fetches(w->verb),
                    .sink = {.expected = w->length, .landed = landed}};
    d->event = (ptl_event_t){.type = w->verb,
                             .hdr_data = w->hdr_data,
                             .match_bits = w->interface & MATCHING ? w->match_bits : 0,
                             .rlength = w->length,
                             .remote_offset = w->offset,
                             .uid = w->uid,
                             .pt_index = w->portal,
                             .atomic_operation = w->operation,
                             .atomic_type = w->datatype,
                             .initiator.phys = {from >> 32, (uint32_t)from}};
    if (w->interface & LOGICAL)
        d->event.initiator = (ptl_process_t){.phys = {w->rank, 0}};

    if (!ni || ni->closing)
        d->event.ni_fail_type = PTL_NI_UNDELIVERABLE;
    else if ((d->event.ni_fail_type = admit(d, weft_portal_find(ni, w->portal))))
        count_refusal(ni, d->event.ni_fail_type);
    else
        place(d, w->verb >= PTL_EVENT_ATOMIC ? weft_atomic_size(w->verb, w->operation, w->datatype) : 1);

    if (fetches(w->verb))
        reply(d);
    if (w->verb == PTL_EVENT_PUT) {
        weft_message_land(remote, &d->sink, data);
    } else if (w->verb != PTL_EVENT_GET) {
        apply(d, w, data);
        landed(&d->sink, 0);
    }
    return 0;
}
