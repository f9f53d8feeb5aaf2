/* The link's way in: packets come out of the inboxes, are put in order, and are taken apart. Nothing in one
 * is trusted: a packet that breaks the protocol fails the peer that it names, or is dropped if it names none.
 */
#include "link.h"
#include <errno.h>
#include <string.h>

static int take_message(Link *link, Peer *peer, const Frame *frame, const char *body)
{
    Offer offer;
    Arrival arrival = {frame->tag, frame->length, body, NULL};
    if (frame->tag == WEFT_ANY_TAG || peer->heard & BIT(BYE) ||
        cost_of(frame->length) > peer->granted - peer->charged)
        return -EPROTO;
    if (frame->kind == OFFER) {
        memcpy(&offer, body, sizeof offer);
        if (!offer.id || offer.length > PTRDIFF_MAX || offer.base + offer.length < offer.base)
            return -EPROTO;
        arrival = (Arrival){frame->tag, offer.length, NULL, &offer};
    }
    peer->charged += cost_of(frame->length);
    int err = link->closing ? 0 : link->user->arrived(link, peer, &arrival);
    weft_link_review_credit(link, peer);
    return err;
}

static int take_answer(Link *link, Peer *peer, const char *body)
{
    Answer answer;
    memcpy(&answer, body, sizeof answer);
    Node *lists[] = {&peer->offers, &peer->recalls};
    for (int i = 0; i < 2; i++) {
        EACH (node, lists[i]) {
            Transfer *t = OWNER(node, Transfer, node);
            if (t->id != answer.id)
                continue;
            if (answer.outcome > UNREADABLE || (answer.outcome == RECALLED && t->stage != RECALL_SENT))
                return -EPROTO;
            weft_link_finish(link, peer, t,
                             answer.outcome == TAKEN      ? 0
                             : answer.outcome == RECALLED ? -ECANCELED
                                                          : -EREMOTEIO);
            return 0;
        }
    }
    return -EPROTO;
}

static int take_hello(Link *link, Peer *peer, const char *body)
{
    Hello hello;
    memcpy(&hello, body, sizeof hello);
    if (hello.version != WIRE_VERSION)
        return 0; /* weft_link_push fails the peer, once it has sent the HELLO that tells the peer the same */
    if (hello.packet_size < MIN_PACKET || hello.packet_size % 8)
        return -EPROTO;
    peer->packet_size =
        hello.packet_size < link->driver->packet_size ? hello.packet_size : link->driver->packet_size;
    return 0;
}

static int take_frame(Link *link, Peer *peer, const Frame *frame, const char *body)
{
    static const uint32_t lengths[FAREWELL + 1] = {[HELLO] = sizeof(Hello),
                                                   [OFFER] = sizeof(Offer),
                                                   [RECALL] = sizeof(uint64_t),
                                                   [ANSWER] = sizeof(Answer)};
    const unsigned once = BIT(HELLO) | BIT(REFUSE) | BIT(BYE) | BIT(FAREWELL);
    uint32_t kind = frame->kind;
    if (kind < HELLO || kind > FAREWELL || (kind != DATA && frame->length != lengths[kind]) ||
        peer->heard & once & BIT(kind) || (kind != HELLO && !(peer->packet_size && peer->said & BIT(HELLO))))
        return -EPROTO;
    if (kind == DATA || kind == OFFER)
        return take_message(link, peer, frame, body);

    uint64_t id;
    peer->heard |= BIT(kind);
    wake(link, peer);
    switch (kind) {
    case HELLO:
        link->senders++;
        return take_hello(link, peer, body);
    case ANSWER:
        return take_answer(link, peer, body);
    case RECALL:
        memcpy(&id, body, sizeof id);
        if (!(peer->said & BIT(REFUSE)))
            link->user->recalled(link, peer, frame->tag, id);
        return 0;
    case PING:
        peer->owed |= BIT(NEWS);
        return 0;
    case REFUSE:
        weft_link_end_sends(link, peer, -EPIPE);
        return 0;
    case BYE:
        link->senders--;
        peer->owed |= BIT(FAREWELL);
        link->user->ended(link, peer, -EPIPE);
        return 0;
    default:
        return peer->said & BIT(BYE) ? 0 : -EPROTO;
    }
}

/* Takes the packet whose turn it is. */
static int take_packet(Link *link, Peer *peer, const char *data, size_t length)
{
    Header header;
    memcpy(&header, data, sizeof header);
    if ((int32_t)(header.credit - peer->allowed) < 0 || header.credit - peer->spent > 1u << 30)
        return -EPROTO;
    if (header.credit != peer->allowed && !list_empty(&peer->sends))
        wake(link, peer);
    peer->allowed = header.credit;
    peer->received++;
    peer->silence = 0;
    for (size_t at = sizeof header; at < length && !peer->error;) {
        Frame frame;
        if (length - at < sizeof frame)
            return -EPROTO;
        memcpy(&frame, data + at, sizeof frame);
        at += sizeof frame;
        int err = padded(frame.length) > length - at ? -EPROTO : take_frame(link, peer, &frame, data + at);
        if (err)
            return err;
        at += padded(frame.length);
    }
    return peer->heard & BIT(HELLO) ? 0 : -EPROTO;
}

static int hold_early(Link *link, Peer *peer, uint32_t number, const char *data, size_t length)
{
    /* Credit bounds what an honest peer can have on the way, apart from its answers to this side's offers. */
    const size_t most = 4 * (size_t)link->config.window + (16 << 20);
    Node *before = &peer->early;
    while (before->prev != &peer->early && (int32_t)(OWNER(before->prev, Early, node)->number - number) >= 0)
        before = before->prev;
    if (number - peer->received > 1 << 24 || (peer->early_bytes += cost_of(length)) > most ||
        (before != &peer->early && OWNER(before, Early, node)->number == number))
        return -EPROTO;
    Early *early = weft_pool_take(&link->pool, sizeof *early + length);
    if (!early)
        return -ENOMEM;
    early->number = number;
    early->length = length;
    memcpy(early->data, data, length);
    list_insert(before, &early->node);
    return 0;
}

static int take_in_order(Link *link, Peer *peer, const char *data, size_t length)
{
    Header header;
    if (length < sizeof header || length > link->driver->packet_size)
        return -EPROTO;
    memcpy(&header, data, sizeof header);
    if (header.number != peer->received)
        return hold_early(link, peer, header.number, data, length);
    int err = take_packet(link, peer, data, length);
    while (!err && !list_empty(&peer->early) &&
           OWNER(peer->early.next, Early, node)->number == peer->received) {
        Early *early = OWNER(peer->early.next, Early, node);
        list_remove(&early->node);
        peer->early_bytes -= cost_of(early->length);
        err = take_packet(link, peer, early->data, early->length);
        weft_pool_give(&link->pool, early, sizeof *early + early->length);
    }
    return err;
}

/* Returns the peer that a packet comes from, which a HELLO may introduce, or null. */
static Peer *sender(Link *link, const char *data, size_t length)
{
    struct {
        Header header;
        Frame frame;
        Hello hello;
    } first;
    if (length < sizeof first.header.from)
        return NULL;
    memcpy(&first, data, sizeof first.header.from);
    Peer *peer = weft_link_find(link, first.header.from);
    int replaces = peer && link->reuses_ids && has_ended(peer);
    if (length != sizeof first || (peer && peer->heard && !replaces))
        return peer;
    memcpy(&first, data, sizeof first);
    if (first.header.number != 0 || first.frame.kind != HELLO)
        return peer;
    /* It may be meant for an endpoint that had this one's place on the network before. */
    if (first.hello.to != link->driver->address.id || first.hello.address.id != first.header.from)
        return NULL;
    return (replaces ? weft_link_add_peer : weft_link_peer)(link, &first.hello.address, &peer) ? NULL : peer;
}

void weft_link_inbox_filled(Link *link, const weft_completion *c)
{
    Inbox *inbox = OWNER(c->op, Inbox, op);
    if (c->data) {
        size_t end = c->data - inbox->op.buf + c->length;
        inbox->filled = end > inbox->filled ? end : inbox->filled;
        inbox->reported += c->length;
        Peer *peer = sender(link, c->data, c->length);
        int err = !peer || peer->error ? 0
                  : c->error           ? -EPROTO
                                       : take_in_order(link, peer, c->data, c->length);
        if (err)
            weft_link_fail(link, peer, err);
    }
    if (c->last) {
        inbox->posted = 0;
        link->unposted++;
    }
}

/* A provider may release an inbox while a long packet is still landing earlier in it. So one whose packets
 * leave a gap is kept back for as long as another is posted. */
int weft_link_post_inboxes(Link *link)
{
    for (Inbox *inbox = link->inboxes; inbox < link->inboxes + INBOXES; inbox++) {
        if (inbox->posted || (inbox->reported < inbox->filled && link->unposted < INBOXES))
            continue;
        int result = link->driver->calls->post(link->driver, &inbox->op);
        if (result < 0)
            return result == -EAGAIN ? 0 : result;
        inbox->posted = 1;
        inbox->filled = inbox->reported = 0;
        link->unposted--;
    }
    return 0;
}
