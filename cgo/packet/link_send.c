/* The link's way out: frames go into a peer's open packet, which goes to the driver. While the driver is busy
 * the packet stays open, and so a backlog shares packets. */
#include "link.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The most packets that one peer has in flight. It bounds what a peer that has stopped can hold. */
enum { MAX_IN_FLIGHT = 16 };

static Packet *take_packet(Link *link, Peer *peer)
{
    weft_driver *driver = link->driver;
    if (!list_empty(&link->spare_packets)) {
        Packet *packet = OWNER(link->spare_packets.prev, Packet, node);
        list_remove(&packet->node);
        return packet;
    }
    Packet *packet = aligned_alloc(64, (sizeof *packet + driver->packet_size + 63) & ~(size_t)63);
    int err = packet ? 0 : -ENOMEM;
    if (packet) {
        *packet = (Packet){.op = {.verb = WEFT_OP_SEND, .buf = packet->data}, .next_made = link->packets};
        if (driver->needs_local)
            err =
                driver->calls->expose(driver, packet->data, driver->packet_size, WEFT_LOCAL, &packet->region);
    }
    if (err) {
        free(packet);
        weft_link_fail(link, peer, err);
        return NULL;
    }
    packet->op.local = packet->region.local;
    return link->packets = packet;
}

/* Returns whether the open packet has gone. */
static int transmit(Link *link, Peer *peer)
{
    Packet *packet = peer->open;
    if (peer->in_flight >= MAX_IN_FLIGHT)
        return 0;
    uint32_t credit = peer->released + weft_link_window(link);
    if ((int32_t)(credit - peer->granted) < 0) /* the window has shrunk */
        credit = peer->granted;
    *(Header *)packet->data = (Header){link->driver->address.id, peer->sent, credit};
    packet->peer = peer;
    packet->op.route = peer->route;
    int result = link->driver->calls->post(link->driver, &packet->op);
    if (result < 0) {
        if (result != -EAGAIN)
            weft_link_fail(link, peer, result);
        return 0;
    }
    peer->open = NULL;
    peer->granted = credit;
    peer->owed &= ~BIT(NEWS);
    peer->sent++;
    if (result == WEFT_DONE)
        list_insert(&link->spare_packets, &packet->node);
    else
        peer->in_flight++;
    return 1;
}

void weft_link_packet_sent(Link *link, const weft_completion *c)
{
    Packet *packet = OWNER(c->op, Packet, op);
    list_insert(&link->spare_packets, &packet->node);
    packet->peer->in_flight--;
    if (c->error)
        weft_link_fail(link, packet->peer, c->error);
}

/* Returns whether the open packet has room for that many bytes, after sending it if need be. */
static int make_room(Link *link, Peer *peer, size_t bytes)
{
    if (peer->open && peer->open->op.length + bytes > peer->packet_size && !transmit(link, peer))
        return 0;
    if (!peer->open && !peer->error && (peer->open = take_packet(link, peer))) {
        peer->open->op.length = sizeof(Header);
        peer->open->op.confirm = 0;
    }
    return peer->open != NULL;
}

static int append(Link *link, Peer *peer, int kind, uint64_t tag, const void *body, size_t length)
{
    if (!make_room(link, peer, sizeof(Frame) + padded(length)))
        return 0;
    weft_op *op = &peer->open->op;
    char *at = op->buf + op->length;
    op->length += sizeof(Frame) + padded(length);
    memset(op->buf + op->length - 8, 0, 8);
    *(Frame *)at = (Frame){kind, length, tag};
    if (length)
        memcpy(at + sizeof(Frame), body, length);
    op->confirm |= kind >= REFUSE;
    return 1;
}

/* A HELLO that cannot go yet holds no packet, since thousands of peers may be connecting. */
static int greet(Link *link, Peer *peer)
{
    const weft_driver *driver = link->driver;
    Hello hello = {WIRE_VERSION, driver->packet_size, peer->address.id, driver->address};
    if (append(link, peer, HELLO, 0, &hello, sizeof hello) && transmit(link, peer)) {
        peer->said |= BIT(HELLO);
        return 1;
    }
    if (peer->open)
        list_insert(&link->spare_packets, &peer->open->node);
    peer->open = NULL;
    return 0;
}

/* Each pack function returns 0 if it has stopped for want of a packet. */

static int pack_replies(Link *link, Peer *peer)
{
    while (!list_empty(&peer->answers)) {
        Reply *reply = OWNER(peer->answers.next, Reply, node);
        if (!append(link, peer, ANSWER, 0, &reply->answer, sizeof(Answer)))
            return 0;
        list_remove(&reply->node);
        weft_pool_give(&link->pool, reply, sizeof *reply);
        weft_link_release(link, peer, sizeof(Offer));
    }
    while (!list_empty(&peer->recalls)) {
        Transfer *t = OWNER(peer->recalls.next, Transfer, node);
        if (!append(link, peer, RECALL, t->tag, &t->id, sizeof t->id))
            return 0;
        list_remove(&t->node);
        list_insert(&peer->offers, &t->node);
        t->stage = RECALL_SENT;
    }
    return 1;
}

static int pack_offer(Link *link, Peer *peer, Transfer *t)
{
    if (!make_room(link, peer, sizeof(Frame) + sizeof(Offer)))
        return 0;
    int err = t->registered ? 0
                            : link->driver->calls->expose(link->driver, t->buf, t->length,
                                                          WEFT_REMOTE_READ | WEFT_CONSTANT, &t->region);
    if (err) {
        weft_link_finish(link, peer, t, err);
        return 1;
    }
    Offer offer = {t->id = ++peer->offered, t->length, t->region.key, t->region.base};
    t->stage = OFFERED;
    list_remove(&t->node);
    list_insert(&peer->offers, &t->node);
    peer->spent += cost_of(sizeof(Offer));
    return append(link, peer, OFFER, t->tag, &offer, sizeof offer);
}

static int pack_sends(Link *link, Peer *peer)
{
    while (!list_empty(&peer->sends)) {
        Transfer *t = OWNER(peer->sends.next, Transfer, node);
        int eager = t->length <= (t->direct ? 0 : peer->packet_size - sizeof(Header) - sizeof(Frame));
        if (cost_of(eager ? t->length : sizeof(Offer)) > peer->allowed - peer->spent)
            break; /* until credit comes */
        if (!(eager ? append(link, peer, DATA, t->tag, t->buf, t->length) : pack_offer(link, peer, t)))
            return 0;
        if (eager) {
            peer->spent += cost_of(t->length);
            weft_link_finish(link, peer, t, 0);
        }
    }
    return 1;
}

static int pack_signals(Link *link, Peer *peer)
{
    if (link->closing && !(peer->said & BIT(FAREWELL))) {
        if (list_empty(&peer->fetches))
            peer->owed |= BIT(REFUSE) & ~peer->said;
        if (list_empty(&peer->sends) && list_empty(&peer->offers))
            peer->owed |= BIT(BYE) & ~peer->said;
    }
    for (int kind = PING; kind <= FAREWELL && peer->owed >> kind; kind++) {
        if (!(peer->owed & BIT(kind)) || (kind == FAREWELL && !list_empty(&peer->fetches)))
            continue;
        if (!append(link, peer, kind, 0, NULL, 0))
            return 0;
        peer->owed &= ~BIT(kind);
        peer->said |= BIT(kind);
    }
    return !(peer->owed & BIT(NEWS)) || make_room(link, peer, 0);
}

int weft_link_push(Link *link, Peer *peer, int more)
{
    if (peer->error)
        return 0;
    if (!(peer->said & BIT(HELLO)) && !greet(link, peer))
        return 1;
    if (!peer->packet_size) { /* its HELLO has not come, or is of another version */
        if (peer->heard & BIT(HELLO))
            weft_link_fail(link, peer, -EPROTONOSUPPORT);
        return 0;
    }
    if (!pack_replies(link, peer) || !pack_sends(link, peer) || !pack_signals(link, peer))
        return 1;
    return peer->open && (more || !transmit(link, peer));
}

void weft_link_send(Link *link, Peer *peer, Transfer *t, int more)
{
    list_insert(&peer->sends, &t->node);
    t->stage = QUEUED;
    t->region.handle = NULL;
    if (peer->error || peer->heard & BIT(REFUSE))
        weft_link_finish(link, peer, t, peer->heard & BIT(REFUSE) ? -EPIPE : peer->error);
    else if (weft_link_push(link, peer, more))
        wake(link, peer);
}

void weft_link_recall(Link *link, Peer *peer, Transfer *t)
{
    if (t->stage == QUEUED || (t->stage == FETCHING && !t->id && !t->asked)) {
        weft_link_finish(link, peer, t, -ECANCELED);
    } else if (t->stage == OFFERED) {
        t->stage = RECALLING;
        list_remove(&t->node);
        list_insert(&peer->recalls, &t->node);
    }
    wake(link, peer); /* the next in the queue may cost less */
}
