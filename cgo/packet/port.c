/* Tag matching above the link, by MPI's rules: a message goes to the oldest receive that fits it, and a
 * receive takes the oldest message that fits it. Both kinds wait in hash tables, under a peer and a tag,
 * either of which may be a wildcard. The port owns the messages that no receive has matched. */
#include "port.h"
#include "link.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKET_BITS = 12, BUCKETS = 1 << BUCKET_BITS, PATTERNS = 4 };

/* What the port keeps in a request's scratch space. */
typedef struct {
    Transfer transfer; /* whose node is in posted or done, while the link does not have it */
    enum { OVER, SENDING, POSTED, MATCHED, REPORTABLE } state;
    Node watching; /* in the list of all posted receives */
    uint64_t age;
    size_t room; /* of a receive's buffer */
} Work;
_Static_assert(sizeof(Work) <= sizeof((weft_request *)0)->scratch, "the scratch space is too small");

/* A message that came before its receive. It waits under each of the four patterns that fit it. */
typedef struct {
    Node nodes[PATTERNS];
    Peer *peer;
    uint64_t tag;
    size_t length;
    int offered;
    _Alignas(8) char body[]; /* the message, or its Offer */
} Unexpected;
_Static_assert(sizeof(Unexpected) <= 128, "cost_of must cover it");

struct weft_port {
    Gate gate;
    uint64_t polls;
    int failure; /* an error of the driver's that weft_port_stand_in has met */
    Link link;
    Node posted[BUCKETS], unexpected[PATTERNS][BUCKETS / 2], all_posted, done;
    int posted_count[PATTERNS];
    uint64_t age;
};

static Work *work_of(weft_request *r)
{
    return (Work *)(void *)r->scratch;
}

static weft_request *request_of(Transfer *t)
{
    return OWNER(OWNER(t, Work, transfer), weft_request, scratch);
}

/* Bit 0 stands for any peer, and bit 1 for any tag. */
static int pattern_of(const weft_request *r)
{
    return (r->peer == WEFT_ANY_PEER) | (r->tag == WEFT_ANY_TAG) << 1;
}

static size_t hash(int pattern, int32_t peer, uint64_t tag)
{
    uint64_t key =
        (pattern & 2 ? 0x5bd1e995 : tag) + (pattern & 1 ? 0x2545f491 : (uint64_t)peer) * 0xff51afd7ed558ccdu;
    return key * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS);
}

static int fits(const weft_request *r, const Peer *peer, uint64_t tag)
{
    return (r->peer == WEFT_ANY_PEER || r->peer == peer->index) &&
           (r->tag == WEFT_ANY_TAG ? tag != WEFT_PLAIN : r->tag == tag);
}

static void adopt_region(Transfer *t, const weft_request *r)
{
    t->direct = r->direct;
    if ((t->registered = r->registered))
        t->region = (weft_region){NULL, r->region.local, r->region.key, r->region.base};
}

static void report(weft_port *port, weft_request *r, const Peer *peer, int error)
{
    r->error = error;
    r->lost = peer && error && error == peer->error;
    work_of(r)->state = REPORTABLE;
    list_insert(&port->done, &work_of(r)->transfer.node);
}

/* Returns what the call that started r does. */
static int started(weft_request *r)
{
    if (work_of(r)->state != REPORTABLE)
        return WEFT_PENDING;
    list_remove(&work_of(r)->transfer.node);
    work_of(r)->state = OVER;
    return WEFT_DONE;
}

static void unpost(weft_port *port, weft_request *r)
{
    list_remove(&work_of(r)->transfer.node);
    list_remove(&work_of(r)->watching);
    port->posted_count[pattern_of(r)]--;
    if (r->peer != WEFT_ANY_PEER)
        port->link.peers[r->peer]->watchers--;
}

static weft_request *oldest_posted(weft_port *port, const Peer *peer, uint64_t tag)
{
    weft_request *oldest = NULL;
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        if (!port->posted_count[pattern])
            continue;
        EACH (node, &port->posted[hash(pattern, peer->index, tag)]) {
            weft_request *r = request_of(OWNER(node, Transfer, node));
            if (!fits(r, peer, tag))
                continue;
            if (!oldest || work_of(r)->age < work_of(oldest)->age)
                oldest = r;
            break;
        }
    }
    return oldest;
}

static Unexpected *oldest_unexpected(weft_port *port, const weft_request *r)
{
    int pattern = pattern_of(r);
    EACH (node, &port->unexpected[pattern][hash(pattern, r->peer, r->tag) / 2]) {
        Unexpected *message = OWNER(node - pattern, Unexpected, nodes);
        if (fits(r, message->peer, message->tag))
            return message;
    }
    return NULL;
}

static void drop(weft_port *port, Unexpected *message)
{
    for (int pattern = 0; pattern < PATTERNS; pattern++)
        list_remove(&message->nodes[pattern]);
    weft_pool_give(&port->link.pool, message,
                   sizeof *message + (message->offered ? sizeof(Offer) : message->length));
}

/* Returns whether the link has something to do about it now. */
static int deliver(weft_port *port, weft_request *r, Peer *peer, const Arrival *a)
{
    Work *w = work_of(r);
    size_t length = a->length < r->length ? a->length : r->length;
    w->room = r->length;
    r->peer = peer->index;
    r->tag = a->tag;
    r->length = a->length;
    if (a->offer) {
        w->state = MATCHED;
        w->transfer = (Transfer){.buf = r->buf, .length = length, .id = a->offer->id};
        w->transfer.access =
            (weft_access){.verb = WEFT_OP_READ, .key = a->offer->key, .offset = a->offer->base};
        adopt_region(&w->transfer, r);
        weft_link_fetch(&port->link, peer, &w->transfer);
        return 1;
    }
    if (length && !r->direct)
        memcpy(r->buf, a->data, length);
    report(port, r, NULL, length && r->direct ? -EPROTO : length < a->length ? -EMSGSIZE : 0);
    return weft_link_release(&port->link, peer, a->length);
}

static int arrived(Link *link, Peer *peer, const Arrival *a)
{
    weft_port *port = OWNER(link, weft_port, link);
    weft_request *r = oldest_posted(port, peer, a->tag);
    if (r) {
        unpost(port, r);
        deliver(port, r, peer, a);
        return 0;
    }
    size_t size = a->offer ? sizeof(Offer) : a->length;
    Unexpected *message = weft_pool_take(&link->pool, sizeof *message + size);
    if (!message)
        return -ENOMEM;
    message->peer = peer;
    message->tag = a->tag;
    message->length = a->length;
    message->offered = a->offer != NULL;
    memcpy(message->body, a->offer ? (const void *)a->offer : a->data, size);
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        list_init(&message->nodes[pattern]);
        if (pattern < 2 || a->tag != WEFT_PLAIN)
            list_insert(&port->unexpected[pattern][hash(pattern, peer->index, a->tag) / 2],
                        &message->nodes[pattern]);
    }
    return 0;
}

static void recalled(Link *link, Peer *peer, uint64_t tag, uint64_t id)
{
    weft_port *port = OWNER(link, weft_port, link);
    EACH (node, &port->unexpected[0][hash(0, peer->index, tag) / 2]) {
        Unexpected *message = OWNER(node, Unexpected, nodes);
        if (message->peer == peer && message->offered && ((Offer *)(void *)message->body)->id == id) {
            drop(port, message);
            weft_link_decline(link, peer, id, RECALLED);
            return;
        }
    }
}

static void completed(Link *link, Peer *peer, Transfer *t, int error)
{
    weft_request *r = request_of(t);
    int truncated = !error && work_of(r)->state == MATCHED && r->length > work_of(r)->room;
    report(OWNER(link, weft_port, link), r, peer, truncated ? -EMSGSIZE : error);
}

/* Ends the posted receives that name a peer, or all of them if it is null. */
static void end_posted(weft_port *port, Peer *peer, int error)
{
    EACH (node, &port->all_posted) {
        weft_request *r = request_of(&OWNER(node, Work, watching)->transfer);
        if (!peer || r->peer == peer->index) {
            unpost(port, r);
            report(port, r, peer, error);
        }
    }
}

static void ended(Link *link, Peer *peer, int error)
{
    if (peer->watchers > 0)
        end_posted(OWNER(link, weft_port, link), peer, error);
}

int weft_port_open(weft_driver *driver, const weft_port_config *config, weft_port **opened)
{
    static const LinkUser user = {arrived, recalled, completed, ended};
    weft_port *port = *opened = calloc(1, sizeof *port);
    if (!port) {
        driver->calls->close(driver);
        return -ENOMEM;
    }
    for (int i = 0; i < BUCKETS; i++)
        list_init(&port->posted[i]);
    for (int i = 0; i < PATTERNS * BUCKETS / 2; i++)
        list_init(&port->unexpected[i % PATTERNS][i / PATTERNS]);
    list_init(&port->all_posted);
    list_init(&port->done);
    int err = weft_link_open(&port->link, driver, config, &user);
    if (err) {
        weft_port_close(port);
        *opened = NULL;
    }
    return err;
}

int weft_port_peer(weft_port *port, const weft_address *address)
{
    HOLD(&port->gate);
    Peer *peer;
    int err = weft_link_peer(&port->link, address, &peer);
    return err ? err : peer->index;
}

const weft_address *weft_port_peer_address(weft_port *port, int32_t peer)
{
    HOLD(&port->gate);
    return peer >= 0 && peer < port->link.count ? &port->link.peers[peer]->address : NULL;
}

/* Returns whether the request may start, and finds its peer unless that is a wildcard. */
static int admit(weft_port *port, weft_request *r, int wildcards, Peer **peer)
{
    int known = r->peer >= 0 && r->peer < port->link.count;
    *peer = known ? port->link.peers[r->peer] : NULL;
    work_of(r)->state = OVER;
    r->error = r->lost = 0;
    if ((!wildcards && pattern_of(r)) || (!known && r->peer != WEFT_ANY_PEER) || r->length > PTRDIFF_MAX ||
        (r->length && !r->buf))
        r->error = -EINVAL;
    else if (port->link.closing)
        r->error = -ESHUTDOWN;
    return !r->error;
}

/* Returns whether no more messages can come from the peer, and puts the reason in the request. */
static int exhausted(weft_request *r, const Peer *peer)
{
    if (peer && peer->heard & BIT(BYE))
        r->error = -EPIPE;
    else if (peer)
        r->lost = (r->error = peer->error) != 0;
    return r->error != 0;
}

int weft_port_send(weft_port *port, weft_request *r, int more)
{
    HOLD(&port->gate);
    Peer *peer;
    if (!admit(port, r, 0, &peer))
        return WEFT_DONE;
    Transfer *t = &work_of(r)->transfer;
    work_of(r)->state = SENDING;
    t->buf = r->buf;
    t->length = r->length;
    t->tag = r->tag;
    adopt_region(t, r);
    weft_link_send(&port->link, peer, t, more);
    return started(r);
}

int weft_port_recv(weft_port *port, weft_request *r)
{
    HOLD(&port->gate);
    Peer *peer;
    if (!admit(port, r, 1, &peer))
        return WEFT_DONE;
    Unexpected *message = oldest_unexpected(port, r);
    if (message) {
        Arrival a = {message->tag, message->length, message->body,
                     message->offered ? (Offer *)(void *)message->body : NULL};
        int urgent = deliver(port, r, message->peer, &a);
        drop(port, message);
        if (urgent)
            weft_link_serve(&port->link);
        return started(r);
    }
    if (exhausted(r, peer))
        return WEFT_DONE;
    Work *w = work_of(r);
    w->state = POSTED;
    w->age = port->age++;
    list_insert(&port->posted[hash(pattern_of(r), r->peer, r->tag)], &w->transfer.node);
    list_insert(&port->all_posted, &w->watching);
    port->posted_count[pattern_of(r)]++;
    if (peer)
        peer->watchers++;
    return WEFT_PENDING;
}

int weft_port_access(weft_port *port, weft_request *r, const weft_access *a)
{
    HOLD(&port->gate);
    Peer *peer;
    if (!admit(port, r, 0, &peer))
        return WEFT_DONE;
    if (a->verb < WEFT_OP_READ || a->verb > WEFT_OP_COMPARE ||
        (a->verb > WEFT_OP_ATOMIC && r->length != WEFT_ATOMIC_BYTES) ||
        (a->verb == WEFT_OP_ATOMIC && (!a->most || a->element - 1 >= 32 || r->length % a->element))) {
        r->error = -EINVAL;
        return WEFT_DONE;
    }
    work_of(r)->state = SENDING;
    work_of(r)->transfer = (Transfer){.buf = r->buf, .length = r->length, .access = *a};
    adopt_region(&work_of(r)->transfer, r);
    weft_link_fetch(&port->link, peer, &work_of(r)->transfer);
    weft_link_serve(&port->link);
    return started(r);
}

int weft_port_probe(weft_port *port, weft_request *r)
{
    HOLD(&port->gate);
    Peer *peer;
    r->length = 0;
    if (!admit(port, r, 1, &peer))
        return WEFT_DONE;
    Unexpected *message = oldest_unexpected(port, r);
    if (!message && peer)
        peer->probed = 1;
    if (!message)
        return exhausted(r, peer) ? WEFT_DONE : WEFT_PENDING;
    r->peer = message->peer->index;
    r->tag = message->tag;
    r->length = message->length;
    return WEFT_DONE;
}

void weft_port_cancel(weft_port *port, weft_request *r)
{
    HOLD(&port->gate);
    if (work_of(r)->state == SENDING) {
        weft_link_recall(&port->link, port->link.peers[r->peer], &work_of(r)->transfer);
    } else if (work_of(r)->state == POSTED) {
        unpost(port, r);
        report(port, r, NULL, -ECANCELED);
    }
}

int weft_port_poll(weft_port *port, weft_request **done, int most)
{
    HOLD(&port->gate);
    __atomic_store_n(&port->polls, port->polls + 1, __ATOMIC_RELAXED);
    int n = 0, err = port->failure ? port->failure : weft_link_poll(&port->link);
    for (; n < most && !list_empty(&port->done); n++)
        started(done[n] = request_of(OWNER(port->done.next, Transfer, node)));
    return n ? n : err;
}

Gate *weft_port_gate(weft_port *port)
{
    return &port->gate;
}

const uint64_t *weft_port_polls(weft_port *port)
{
    return &port->polls;
}

int weft_port_stand_in(weft_port *port)
{
    enum { TRIES = 32 }; /* some providers look at the network in only one poll of many */
    if (!weft_gate_borrow(&port->gate))
        return 0;
    const uint64_t before = port->link.events;
    for (int i = 0; i < TRIES && port->link.events == before && !port->failure; i++)
        port->failure = weft_link_poll(&port->link);
    int moved = port->link.events != before;
    weft_gate_return(&port->gate);
    return moved;
}

weft_port_load weft_port_activity(weft_port *port)
{
    HOLD(&port->gate);
    return (weft_port_load){port->link.events, !list_empty(&port->link.busy) || !list_empty(&port->done)};
}

int weft_port_shutdown(weft_port *port)
{
    HOLD(&port->gate);
    end_posted(port, NULL, -ESHUTDOWN);
    int result = weft_link_shutdown(&port->link);
    return list_empty(&port->done) ? result : WEFT_PENDING;
}

int weft_port_close_checked(weft_port *port)
{
    int err = port ? weft_link_close(&port->link) : 0;
    if (!err)
        free(port);
    return err;
}

void weft_port_close(weft_port *port)
{
    weft_port_close_checked(port);
}
