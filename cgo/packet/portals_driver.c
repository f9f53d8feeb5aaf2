/* The driver on the Portals 4 API. An endpoint is two entries of the portal table, on an interface that a
 * process's endpoints share.
 *
 * Packets are puts into overflow entries, one for each inbox, whose headers a search then deletes. A packet
 * that finds none trips flow control, and is sent again. Each region is a match entry, with its key for match
 * bits. */
#define _GNU_SOURCE
#include "../portals/extension.h"
#include "clock.h"
#include "list.h"
#include "pool.h"
#include "sizes.h"
#include <rdma/fi_domain.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#pragma weak weft_portals_why

enum { MAX_FLYING = 1024, EVENTS = 4096, MAX_ATOMIC = 1024 };

/* The name in an address. */
typedef struct {
    ptl_process_t process;
    ptl_pt_index_t packets, regions;
} Place;

/* A region, or in its operation's scratch space an inbox or a packet that waits to be sent again. */
typedef struct {
    Node node;
    ptl_handle_me_t entry;
} Held;

typedef struct {
    weft_driver driver;
    Place place, *routes;
    size_t route_count, atomic_size;
    ptl_handle_ni_t ni;
    ptl_handle_eq_t queues[2]; /* of packets that come, and of this side's operations */
    ptl_handle_md_t memory;
    Node inboxes, regions, withdrawn, refused;
    int flying, disabled;
    uint64_t keys;
    Pool pool;
    char discarded[MAX_ATOMIC];
} Endpoint;

static const ptl_me_t from_anyone = {
    .ct_handle = PTL_CT_NONE, .uid = PTL_UID_ANY, .match_id.phys = {PTL_NID_ANY, PTL_PID_ANY}};

static Held *held_by(weft_op *op)
{
    return (Held *)(void *)op->scratch;
}

static int error_of(int result)
{
    return result == PTL_OK ? 0 : result == PTL_NO_SPACE || result == PTL_LIST_TOO_LONG ? -ENOMEM : -EINVAL;
}

static int insert(weft_driver *d, const weft_address *a, uint64_t *route)
{
    Endpoint *e = (Endpoint *)d;
    if (memcmp(a->provider, d->address.provider, sizeof a->provider) != 0)
        return -EPROTOTYPE;
    if (a->length != sizeof(Place))
        return -EAFNOSUPPORT;
    if ((e->route_count & (e->route_count + 1)) == 0) {
        Place *more = realloc(e->routes, (2 * e->route_count + 1) * sizeof *more);
        if (!more)
            return -ENOMEM;
        e->routes = more;
    }
    memcpy(&e->routes[ *route = e->route_count++], a->name, sizeof(Place));
    return 0;
}

static int expose(weft_driver *d, char *buf, size_t length, int access, weft_region *region)
{
    Endpoint *e = (Endpoint *)d;
    ptl_me_t me = from_anyone;
    me.start = buf;
    me.length = length;
    me.match_bits = e->keys += 0x9e3779b97f4a7c15u;
    me.options = PTL_ME_NO_TRUNCATE | (access & WEFT_REMOTE_READ ? PTL_ME_OP_GET : 0) |
                 (access & WEFT_REMOTE_WRITE ? PTL_ME_OP_PUT : 0);
    Held *r = weft_pool_take(&e->pool, sizeof *r);
    int err =
        r ? error_of(PtlMEAppend(e->ni, e->place.regions, &me, PTL_PRIORITY_LIST, NULL, &r->entry)) : -ENOMEM;
    *region = (weft_region){.handle = err ? NULL : r, .key = me.match_bits};
    if (!err)
        list_insert(&e->regions, &r->node);
    else if (r)
        weft_pool_give(&e->pool, r, sizeof *r);
    return err;
}

/* One that is in use is tried again at each poll. */
static void retire(Endpoint *e, Held *r)
{
    if (PtlMEUnlink(r->entry) != PTL_IN_USE) {
        list_remove(&r->node);
        weft_pool_give(&e->pool, r, sizeof *r);
    }
}

static void withdraw(weft_driver *d, weft_region *region)
{
    Endpoint *e = (Endpoint *)d;
    Held *r = region->handle;
    list_remove(&r->node);
    list_insert(&e->withdrawn, &r->node);
    retire(e, r);
    *region = (weft_region){0};
}

static const struct number {
    ptl_datatype_t type, bits; /* the second is the unsigned one of its size */
    uint8_t size;
} numbers[] = {
    [FI_INT8] = {PTL_INT8_T, PTL_UINT8_T, 1},    [FI_UINT8] = {PTL_UINT8_T, PTL_UINT8_T, 1},
    [FI_INT16] = {PTL_INT16_T, PTL_UINT16_T, 2}, [FI_UINT16] = {PTL_UINT16_T, PTL_UINT16_T, 2},
    [FI_INT32] = {PTL_INT32_T, PTL_UINT32_T, 4}, [FI_UINT32] = {PTL_UINT32_T, PTL_UINT32_T, 4},
    [FI_INT64] = {PTL_INT64_T, PTL_UINT64_T, 8}, [FI_UINT64] = {PTL_UINT64_T, PTL_UINT64_T, 8},
    [FI_FLOAT] = {PTL_FLOAT, PTL_UINT32_T, 4},   [FI_DOUBLE] = {PTL_DOUBLE, PTL_UINT64_T, 8},
};
_Static_assert(FI_MIN == PTL_MIN && FI_PROD == PTL_PROD && FI_BXOR == PTL_BXOR,
               "they are numbered alike so far");

static size_t atomic_limit(weft_driver *d, int verb, int datatype, int operation)
{
    int known =
        verb == WEFT_OP_COMPARE ? operation == FI_CSWAP : operation >= 0 && operation <= FI_ATOMIC_WRITE;
    return known && datatype >= 0 && datatype <= FI_DOUBLE
               ? ((Endpoint *)d)->atomic_size / numbers[datatype].size
               : 0;
}

static int start_atomic(Endpoint *e, weft_op *op)
{
    static const uint64_t zero;
    if (!atomic_limit(&e->driver, op->verb, op->datatype, op->operation))
        return PTL_ARG_INVALID;
    const Place *to = &e->routes[op->route];
    const struct number *n = &numbers[op->datatype];
    const ptl_size_t length = op->count * n->size, operand = (uintptr_t)op->buf,
                     old = (uintptr_t)(op->verb == WEFT_OP_ATOMIC ? e->discarded : op->buf + WEFT_RESULT_AT);
#define TO to->process, to->regions, op->key, op->offset, op, 0
    if (op->operation == FI_ATOMIC_READ)
        return PtlFetchAtomic(e->memory, old, e->memory, (uintptr_t)&zero, length, TO, PTL_BOR, n->bits);
    if (op->operation >= FI_ATOMIC_WRITE)
        return PtlSwap(e->memory, old, e->memory, operand, length, TO, op->buf + WEFT_COMPARE_AT,
                       op->operation == FI_CSWAP ? PTL_CSWAP : PTL_SWAP, n->type);
    if (op->verb == WEFT_OP_FETCH)
        return PtlFetchAtomic(e->memory, old, e->memory, operand, length, TO, op->operation, n->type);
    return PtlAtomic(e->memory, operand, length, PTL_ACK_REQ, TO, op->operation, n->type);
}

static int start(Endpoint *e, weft_op *op)
{
    const Place *to = &e->routes[op->route];
    const ptl_size_t at = (uintptr_t)op->buf;
    switch (op->verb) {
    case WEFT_OP_SEND:
        return PtlPut(e->memory, at, op->length, PTL_ACK_REQ, to->process, to->packets, 0, 0, op, 0);
    case WEFT_OP_READ:
        return PtlGet(e->memory, at, op->length, to->process, to->regions, op->key, op->offset, op);
    case WEFT_OP_WRITE:
        return PtlPut(e->memory, at, op->length, PTL_ACK_REQ, TO);
    default:
        return start_atomic(e, op);
    }
}

static int post_inbox(Endpoint *e, weft_op *op)
{
    ptl_me_t me = from_anyone;
    me.start = op->buf;
    me.length = op->length;
    me.min_free = e->driver.packet_size;
    me.options = PTL_ME_OP_PUT | PTL_ME_MANAGE_LOCAL | PTL_ME_EVENT_LINK_DISABLE;
    int err = error_of(PtlMEAppend(e->ni, e->place.packets, &me, PTL_OVERFLOW_LIST, op, &held_by(op)->entry));
    if (!err)
        list_insert(&e->inboxes, &held_by(op)->node);
    return err;
}

static int post(weft_driver *d, weft_op *op)
{
    Endpoint *e = (Endpoint *)d;
    int err = op->verb == WEFT_OP_RECV_MANY ? post_inbox(e, op)
              : e->flying < MAX_FLYING      ? error_of(start(e, op))
                                            : -EAGAIN;
    e->flying += !err && op->verb != WEFT_OP_RECV_MANY;
    return err ? err : WEFT_PENDING;
}

static void delete_headers(Endpoint *e, unsigned options)
{
    ptl_me_t me = from_anyone;
    me.options = options | PTL_ME_EVENT_OVER_DISABLE;
    PtlMESearch(e->ni, e->place.packets, &me, PTL_SEARCH_DELETE, NULL);
}

/* Returns whether the event completes something. */
static int translate(Endpoint *e, const ptl_event_t *event, weft_completion *c)
{
    weft_op *op = event->user_ptr;
    const int failure = event->ni_fail_type;
    *c = (weft_completion){op,
                           !failure                          ? 0
                           : failure == PTL_NI_UNDELIVERABLE ? -EHOSTUNREACH
                                                             : -EACCES,
                           1, NULL, 0};
    switch (event->type) {
    case PTL_EVENT_PUT:
        delete_headers(e, PTL_ME_USE_ONCE);
        c->last = 0;
        c->data = event->start;
        c->length = event->mlength;
        return 1;
    case PTL_EVENT_AUTO_FREE:
        list_remove(&held_by(op)->node);
        return 1;
    case PTL_EVENT_PT_DISABLED:
        e->disabled = 1;
        return 0;
    case PTL_EVENT_ACK:
    case PTL_EVENT_REPLY: /* one of which follows even a send that has failed */
        if (failure == PTL_NI_PT_DISABLED && op->verb == WEFT_OP_SEND) {
            list_insert(&e->refused, &held_by(op)->node);
            return 0;
        }
        e->flying--;
        return 1;
    default:
        return 0;
    }
}

static int collect(weft_driver *d, weft_completion *done, int most)
{
    Endpoint *e = (Endpoint *)d;
    ptl_event_t event;
    unsigned which;
    int n = 0, result = PTL_OK;
    EACH (node, &e->withdrawn)
        retire(e, OWNER(node, Held, node));
    while (!list_empty(&e->refused)) {
        weft_op *op = OWNER(e->refused.next, weft_op, scratch);
        list_remove(e->refused.next);
        if ((result = start(e, op)))
            return error_of(result);
    }
    while (n < most && (result = PtlEQPoll(e->queues, 2, 0, &event, &which)) == PTL_OK)
        n += translate(e, &event, &done[n]);
    if (e->disabled && n == 0) /* so the link has seen every full inbox, and has posted it again */
        e->disabled = PtlPTEnable(e->ni, e->place.packets) != PTL_OK;
    return result == PTL_OK || result == PTL_EQ_EMPTY ? n : -EIO;
}

/* It also undoes an opening that has failed, whose missing handles are refused. */
static void shut(weft_driver *d)
{
    Endpoint *e = (Endpoint *)d;
    ptl_event_t event;
    PtlPTDisable(e->ni, e->place.packets);
    PtlPTDisable(e->ni, e->place.regions);
    delete_headers(e, 0);
    Node *lists[] = {&e->inboxes, &e->regions, &e->withdrawn};
    for (int i = 0; i < 3; i++) {
        EACH (node, lists[i])
            PtlMEUnlink(OWNER(node, Held, node)->entry);
    }
    while (PtlMDRelease(e->memory) == PTL_IN_USE)
        PtlEQPoll(&e->queues[1], 1, 1, &event, &(unsigned){0});
    PtlPTFree(e->ni, e->place.packets);
    PtlPTFree(e->ni, e->place.regions);
    PtlEQFree(e->queues[0]);
    PtlEQFree(e->queues[1]);
    PtlNIFini(e->ni);
    PtlFini();
    weft_pool_free(&e->pool);
    free(e->routes);
    free(e);
}

static int build(Endpoint *e, const weft_fabric_query *q, char *why)
{
    ptl_ni_limits_t limits;
    weft_driver *d = &e->driver;
    int result =
        PtlNIInit(PTL_IFACE_DEFAULT, PTL_NI_MATCHING | PTL_NI_PHYSICAL, PTL_PID_ANY, NULL, &limits, &e->ni);
    if (result == PTL_FAIL && weft_portals_why) {
        weft_portals_why(why, WEFT_WHY);
        return -EIO;
    }
    if (result || (result = PtlGetPhysId(e->ni, &e->place.process)) ||
        (result = PtlEQAlloc(e->ni, EVENTS, &e->queues[0])) ||
        (result = PtlEQAlloc(e->ni, EVENTS, &e->queues[1])) ||
        (result = PtlPTAlloc(e->ni, PTL_PT_FLOWCTRL, e->queues[0], PTL_PT_ANY, &e->place.packets)) ||
        (result = PtlPTAlloc(e->ni, 0, PTL_EQ_NONE, PTL_PT_ANY, &e->place.regions)) ||
        (result = PtlMDBind(
             e->ni, &(ptl_md_t){NULL, PTL_SIZE_MAX, PTL_MD_EVENT_SEND_DISABLE, e->queues[1], PTL_CT_NONE},
             &e->memory)) ||
        getrandom(&e->keys, sizeof e->keys, 0) < 0 ||
        getrandom(&d->address.id, sizeof d->address.id, 0) < 0) {
        snprintf(why, WEFT_WHY, "Portals cannot open another endpoint (error %d)", result);
        return -EIO;
    }
    d->address.id |= 1;
    d->address.length = sizeof e->place;
    memcpy(d->address.name, &e->place, sizeof e->place);
    d->max_transfer = limits.max_msg_size;
    e->atomic_size = limits.max_fetch_atomic_size < MAX_ATOMIC ? limits.max_fetch_atomic_size : MAX_ATOMIC;
    return weft_driver_size_packets(d, q, 16320, why);
}

int weft_portals_open(const weft_fabric_query *q, weft_driver **driver, char *why)
{
    static const struct weft_driver_calls calls = {insert,  expose,   withdraw, post,
                                                   collect, clock_ms, shut,     atomic_limit};
    Endpoint *e = malloc(sizeof *e);
    *driver = NULL;
    if (!e || PtlInit() != PTL_OK) {
        free(e);
        strcpy(why, "cannot initialise Portals");
        return -ENOMEM;
    }
    const ptl_handle_any_t none = PTL_INVALID_HANDLE;
    *e = (Endpoint){.driver = {.calls = &calls, .address.provider = "portals"},
                    .place = {.packets = PTL_PT_ANY, .regions = PTL_PT_ANY},
                    .ni = none,
                    .queues = {none, none},
                    .memory = none};
    Node *lists[] = {&e->inboxes, &e->regions, &e->withdrawn, &e->refused};
    for (int i = 0; i < 4; i++)
        list_init(lists[i]);
    int err = build(e, q, why);
    if (err)
        shut(&e->driver);
    else
        *driver = &e->driver;
    return err;
}
