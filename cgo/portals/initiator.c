/* An operation at its initiator, from the call to its last event. It holds its descriptors while it may touch
 * their memory. */
#include "internal.h"
#include <errno.h>
#include <string.h>

/* A call waits while this many messages do, so that a flood takes bounded memory. */
enum { MAX_BACKLOG = 4096, CONNECT_MS = 250 };

/* A call's arguments. out is the descriptor that is sent from, and in the one that a reply goes to. */
typedef struct {
    Wire wire;
    ptl_handle_md_t out, in;
    ptl_size_t out_offset, in_offset;
    ptl_process_t target;
    ptl_pt_index_t portal;
    void *user_ptr;
    const void *operand;
    int swaps;
    int triggered;
    ptl_handle_ct_t trigger;
    ptl_size_t threshold;
} Call;

typedef struct {
    Trigger trigger; /* whose node is later in the remote's requests */
    Wire wire;
    Descriptor *out, *in;
    Reporter sender; /* that of out, which an acknowledgement may outlive */
    ptl_size_t out_offset, in_offset;
    ptl_process_t target;
    Remote *remote; /* while it awaits an answer */
    int holds;      /* its message, and its answer */
    ptl_event_t event;
    char operand[32];
    Sink sink;
} Request;

static void let_go(Descriptor **d)
{
    if (*d && --(*d)->users == 0)
        weft_portals.changed = 1; /* it can be released */
    *d = NULL;
}

static void destroy(Request *r)
{
    let_go(&r->out);
    let_go(&r->in);
    weft_pool_give(&weft_portals.pool, r, sizeof *r);
}

static void drop(Request *r)
{
    if (--r->holds == 0) {
        r->trigger.ni->operations--;
        destroy(r);
    }
}

/* quiet leaves a success out of the queue. */
static void report(const Reporter *to, const ptl_event_t *e, unsigned counted, int quiet, ptl_size_t bytes)
{
    if (e->ni_fail_type || !(quiet || to->options & PTL_MD_EVENT_SUCCESS_DISABLE))
        weft_queue_post(to->queue, e, 0);
    if (to->options & counted)
        weft_counter_count(to, e->ni_fail_type, bytes);
}

static void stop_awaiting(Request *r)
{
    list_remove(&r->trigger.node);
    r->remote->peer->watchers--;
    r->remote = NULL;
}

/* Reports the answer, whose fields are in the event unless there is an error. */
static void answered(Request *r, int error)
{
    ptl_event_t *e = &r->event;
    if (error)
        *e = (ptl_event_t){.user_ptr = e->user_ptr, .ni_fail_type = PTL_NI_UNDELIVERABLE};
    e->type = r->in ? PTL_EVENT_REPLY : PTL_EVENT_ACK;
    if (r->wire.ack == PTL_OC_ACK_REQ) { /* which says only that the target has dealt with it */
        r->sender.options &= ~PTL_MD_EVENT_CT_BYTES;
        if (e->ni_fail_type != PTL_NI_UNDELIVERABLE && e->ni_fail_type != PTL_NI_PT_DISABLED)
            e->ni_fail_type = PTL_NI_OK;
    }
    if (r->in)
        report(&r->in->reporter, e, PTL_MD_EVENT_CT_REPLY, 0, e->mlength);
    else
        report(&r->sender, e, PTL_MD_EVENT_CT_ACK, r->wire.ack != PTL_ACK_REQ, e->mlength);
    let_go(&r->in);
    drop(r);
}

static void sent(void *request, int error)
{
    Request *r = request;
    if (r->out) {
        ptl_event_t e = {.type = PTL_EVENT_SEND,
                         .user_ptr = r->event.user_ptr,
                         .mlength = r->wire.length,
                         .ni_fail_type = error ? PTL_NI_UNDELIVERABLE : PTL_NI_OK};
        report(&r->sender, &e, PTL_MD_EVENT_CT_SEND, r->sender.options & PTL_MD_EVENT_SEND_DISABLE,
               r->wire.length);
        let_go(&r->out);
    }
    if (error && r->remote) {
        stop_awaiting(r);
        answered(r, error);
    }
    drop(r);
}

static void landed(Sink *sink, int error)
{
    answered(OWNER(sink, Request, sink), error);
}

int weft_initiator_receive(Remote *remote, const Wire *w, const char *data)
{
    EACH (node, &remote->requests) {
        Request *r = OWNER(node, Request, trigger.node);
        if (r->wire.id != w->id)
            continue;
        if ((w->verb == PTL_EVENT_REPLY) != (r->in != NULL) || w->length > r->wire.length ||
            w->failure > PTL_NI_SEGV)
            break;
        stop_awaiting(r);
        r->event = (ptl_event_t){.user_ptr = r->event.user_ptr,
                                 .mlength = w->length,
                                 .remote_offset = w->offset,
                                 .ptl_list = w->list,
                                 .ni_fail_type = w->failure};
        if (r->in) {
            r->sink = (Sink){.memory = &r->in->memory,
                             .offset = r->in_offset,
                             .length = w->length,
                             .expected = w->length,
                             .landed = landed};
            weft_message_land(remote, &r->sink, data);
        } else {
            answered(r, 0);
        }
        return 0;
    }
    return -EPROTO;
}

void weft_initiator_abandon(Remote *remote)
{
    while (!list_empty(&remote->requests)) {
        Request *r = OWNER(remote->requests.next, Request, trigger.node);
        stop_awaiting(r);
        answered(r, -EPIPE);
    }
}

static void issue(Trigger *t, int cancelled)
{
    static uint64_t issued;
    Request *r = OWNER(t, Request, trigger);
    if (cancelled) {
        destroy(r);
        return;
    }
    const int awaits = r->in || r->wire.ack;
    const size_t length = r->out ? r->wire.length : 0,
                 extra = r->wire.verb == PTL_EVENT_FETCH_ATOMIC && weft_atomic_has_operand(r->wire.operation)
                             ? length
                             : 0;
    Remote *remote = weft_network_reach(r->target);
    Message *m =
        remote ? weft_message_of(r->out ? &r->out->memory : NULL, r->out_offset, length, extra) : NULL;
    t->ni->operations++;
    r->holds = 1 + awaits;
    if (!m) {
        sent(r, -EHOSTUNREACH);
        if (awaits)
            answered(r, -EHOSTUNREACH);
        return;
    }
    r->wire.id = ++issued;
    m->wire = r->wire;
    if (extra)
        memcpy(m->data + length, r->operand, extra);
    m->owner = r;
    m->sent = sent;
    m->more = t->ni->bundles > 0;
    if (awaits) {
        r->remote = remote;
        list_insert(&remote->requests, &t->node);
        remote->peer->watchers++;
    }
    weft_message_send(m, remote);
}

static Descriptor *descriptor(ptl_handle_md_t handle, ptl_size_t offset, ptl_size_t length)
{
    Descriptor *d = weft_object_find(handle, DESCRIPTOR);
    return d && offset <= d->memory.length && length <= d->memory.length - offset ? d : NULL;
}

static int valid_atomic(const Call *c)
{
    const Wire *w = &c->wire;
    size_t size = weft_atomic_size(w->verb, w->operation, w->datatype);
    if (!size || w->length > INLINE || w->length % size ||
        c->swaps != (w->operation >= PTL_SWAP && w->operation <= PTL_MSWAP))
        return 0;
    return !weft_atomic_has_operand(w->operation) || (c->operand && w->length == size);
}

static int has_backlog(void *unused)
{
    (void)unused;
    return weft_portals.backlog > MAX_BACKLOG / 2 ? -1 : 0;
}

static int connecting(void *target)
{
    Remote *remote = weft_portals.open ? weft_network_reach(*(ptl_process_t *)target) : NULL;
    return remote && !remote->peer->heard ? -1 : 0;
}

static int start(const Call *c)
{
    if (weft_portals.backlog >= MAX_BACKLOG)
        weft_await(has_backlog, NULL, -1, PTL_TIME_FOREVER);
    const Wire *w = &c->wire;
    const int sends = w->verb != PTL_EVENT_GET,
              fetches = w->verb == PTL_EVENT_GET || w->verb == PTL_EVENT_FETCH_ATOMIC;
    Descriptor *out = sends ? descriptor(c->out, c->out_offset, w->length) : NULL,
               *in = fetches ? descriptor(c->in, c->in_offset, w->length) : NULL;
    if ((sends && !out) || (fetches && !in) || (out && in && out->object.ni != in->object.ni))
        return PTL_ARG_INVALID;
    Interface *ni = (out ? out : in)->object.ni;
    if (w->ack > PTL_OC_ACK_REQ || w->length > ni->limits.max_msg_size || c->portal >= PORTALS ||
        (w->verb >= PTL_EVENT_ATOMIC && !valid_atomic(c)) ||
        (ni->index & LOGICAL && c->target.rank >= ni->map_size))
        return PTL_ARG_INVALID;

    ptl_process_t target = ni->index & LOGICAL ? ni->map[c->target.rank] : c->target;
    const int32_t peers = weft_portals.link.count;
    if (weft_portals.met_other_format && weft_network_has_other_format(target)) {
        strcpy(weft_portals.why, WEFT_OTHER_FORMAT);
        return PTL_FAIL;
    }

    Request *r = weft_pool_take(&weft_portals.pool, sizeof *r);
    if (!r)
        return PTL_NO_SPACE;
    r->trigger = (Trigger){.ni = ni, .act = issue};
    r->wire = *w;
    r->wire.interface = ni->index;
    r->wire.portal = c->portal;
    r->wire.uid = weft_portals.uid;
    r->wire.rank = ni->rank;
    r->out_offset = c->out_offset;
    r->in_offset = c->in_offset;
    r->target = target;
    r->remote = NULL;
    r->event.user_ptr = c->user_ptr;
    if (c->swaps && weft_atomic_has_operand(w->operation))
        memcpy(r->operand, c->operand, w->length);
    if ((r->out = out)) {
        out->users++;
        r->sender = out->reporter;
    }
    if ((r->in = in))
        in->users++;
    if (c->triggered)
        return weft_trigger_add(&r->trigger, c->trigger, c->threshold);
    issue(&r->trigger, 0);
    /* Programs count on a short put being on its way when the call returns, even the first to its target. */
    if (weft_portals.link.count != peers && !ni->bundles)
        weft_await(connecting, &target, -1, CONNECT_MS);
    return PTL_OK;
}

/* Each function of the API, and its triggered twin, from its parameters and the Call that they make. */
#define OPERATION(name, parameters, ...)                                                                     \
    int Ptl##name(parameters)                                                                                \
    {                                                                                                        \
        const Call call = {__VA_ARGS__};                                                                     \
        return LOCKED(start(&call));                                                                         \
    }                                                                                                        \
    int PtlTriggered##name(parameters, ptl_handle_ct_t trigger, ptl_size_t threshold)                        \
    {                                                                                                        \
        const Call call = {__VA_ARGS__, .triggered = 1, .trigger = trigger, .threshold = threshold};         \
        return LOCKED(start(&call));                                                                         \
    }

#define ONE ptl_handle_md_t md, ptl_size_t offset
#define TWO ptl_handle_md_t in, ptl_size_t in_offset, ONE
#define TO ptl_process_t target, ptl_pt_index_t portal, ptl_match_bits_t bits, ptl_size_t at, void *user_ptr
#define HOW ptl_op_t op, ptl_datatype_t type
#define PUT ONE, ptl_size_t length, ptl_ack_req_t ack, TO, ptl_hdr_data_t hdr
#define GET ONE, ptl_size_t length, TO
#define ATOMIC PUT, HOW
#define FETCH TWO, ptl_size_t length, TO, ptl_hdr_data_t hdr, HOW
#define SWAP TWO, ptl_size_t length, TO, ptl_hdr_data_t hdr, const void *operand, HOW

#define AS(kind)                                                                                             \
    .wire.verb = PTL_EVENT_##kind, .wire.length = length, .wire.match_bits = bits, .wire.offset = at,        \
    .target = target, .portal = portal, .user_ptr = user_ptr
#define SENDING .out = md, .out_offset = offset, .wire.hdr_data = hdr
#define COMBINING SENDING, .wire.operation = op, .wire.datatype = type

OPERATION(Put, PUT, AS(PUT), SENDING, .wire.ack = ack)
OPERATION(Get, GET, AS(GET), .in = md, .in_offset = offset)
OPERATION(Atomic, ATOMIC, AS(ATOMIC), COMBINING, .wire.ack = ack)
OPERATION(FetchAtomic, FETCH, AS(FETCH_ATOMIC), COMBINING, .in = in, .in_offset = in_offset)
OPERATION(Swap, SWAP, AS(FETCH_ATOMIC), COMBINING, .in = in, .in_offset = in_offset, .operand = operand,
          .swaps = 1)
