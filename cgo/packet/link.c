/* A link's life: opening, polling, noticing silent peers, and closing. */
#include "link.h"
#include <errno.h>
#include <stdlib.h>

enum {
    TICKS = 16,      /* in a timeout */
    PING_EVERY = 2,  /* ticks */
    LINGER_MS = 1000 /* for the last packets, whose receivers may have gone */
};

static uint64_t now(Link *link)
{
    return link->driver->calls->clock(link->driver);
}

int weft_link_open(Link *link, weft_driver *driver, const weft_port_config *config, const LinkUser *user)
{
    *link = (Link){.driver = driver, .user = user, .config = config ? *config : (weft_port_config){0}};
    list_init(&link->busy);
    list_init(&link->spare_packets);
    weft_port_config *c = &link->config;
    c->timeout_ms = c->timeout_ms ? c->timeout_ms : 30000;
    c->window = c->window ? c->window : 1 << 20;
    c->budget = c->budget ? c->budget : 64 << 20;
    size_t packet = driver->packet_size;
    if (c->window > 1 << 28 || packet < MIN_PACKET || packet > MAX_PACKET || packet % 8)
        return -EINVAL;
    if (c->window < 2 * cost_of(packet))
        c->window = 2 * cost_of(packet);

    for (Inbox *inbox = link->inboxes; inbox < link->inboxes + INBOXES; inbox++) {
        size_t length = (packet < 32 << 10 ? 8 : 4) * packet;
        inbox->op = (weft_op){.verb = WEFT_OP_RECV_MANY, .length = length};
        if (!(inbox->op.buf = malloc(length)))
            return -ENOMEM;
        int err = driver->needs_local
                      ? driver->calls->expose(driver, inbox->op.buf, length, WEFT_LOCAL, &inbox->region)
                      : 0;
        if (err)
            return err;
        inbox->op.local = inbox->region.local;
    }
    link->next_tick = now(link) + 1;
    link->unposted = INBOXES;
    return weft_link_post_inboxes(link);
}

/* Whether this side has more to do in closing, and has not merely packets in flight. */
static int parting(const Peer *peer)
{
    const unsigned final = BIT(REFUSE) | BIT(FAREWELL);
    if (peer->error || (!peer->heard && list_empty(&peer->sends) && list_empty(&peer->fetches)))
        return 0;
    return !(peer->heard & final) || !(peer->said & final);
}

static int awaited(const Link *link, const Peer *peer)
{
    if (peer->error || (link->closing && parting(peer)))
        return !peer->error;
    return ((peer->watchers > 0 || peer->probed) && !(peer->heard & BIT(BYE))) || peer->in_flight > 0 ||
           !list_empty(&peer->busy) || !list_empty(&peer->sends) || !list_empty(&peer->offers) ||
           !list_empty(&peer->fetches);
}

/* Silence is counted in ticks, so that a process that was itself stopped does not blame its peers. */
static void tick(Link *link)
{
    for (int32_t i = 0; i < link->count; i++) {
        Peer *peer = link->peers[i];
        if (!awaited(link, peer))
            peer->silence = 0;
        else if (++peer->silence > TICKS || (peer->chunk_count && ++peer->stall > TICKS))
            weft_link_fail(link, peer, -ETIMEDOUT);
        else if (peer->silence % PING_EVERY == 0)
            owe(link, peer, PING);
        peer->probed = 0;
    }
}

void weft_link_serve(Link *link)
{
    EACH (node, &link->busy) {
        Peer *peer = OWNER(node, Peer, busy);
        int more = weft_link_pull(link, peer);
        if (!(weft_link_push(link, peer, 0) || more) || peer->error)
            list_remove(node);
    }
}

int weft_link_poll(Link *link)
{
    weft_completion batch[32];
    weft_link_serve(link); /* so that a packet which was held for more does not wait for the driver */
    int n = link->driver->calls->poll(link->driver, batch, 32);
    if (n < 0)
        return n;
    for (const weft_completion *c = batch; c < batch + n; c++) {
        if (c->op->verb == WEFT_OP_RECV_MANY)
            weft_link_inbox_filled(link, c);
        else if (c->op->verb == WEFT_OP_SEND)
            weft_link_packet_sent(link, c);
        else
            weft_link_chunk_done(link, c);
    }
    link->events += n;
    uint64_t time =
        n == 0 || link->events % 64 < (uint64_t)n ? now(link) : 0; /* a lone packet does not wait for it */
    if (time >= link->next_tick) {
        link->next_tick = time + (link->config.timeout_ms + TICKS - 1) / TICKS;
        tick(link);
    }
    if (n > 0)
        weft_link_serve(link);
    return link->unposted ? weft_link_post_inboxes(link) : 0;
}

int weft_link_shutdown(Link *link)
{
    int first = !link->closing, waiting = 0, in_flight = 0;
    link->closing = 1;
    for (int32_t i = 0; i < link->count; i++) {
        Peer *peer = link->peers[i];
        if (first && parting(peer))
            wake(link, peer);
        waiting |= parting(peer);
        in_flight |= !peer->error && peer->heard && (peer->in_flight > 0 || peer->open);
    }
    if (waiting || first)
        link->linger_until =
            now(link) + (link->config.timeout_ms < LINGER_MS ? link->config.timeout_ms : LINGER_MS);
    return waiting || (in_flight && now(link) < link->linger_until) ? WEFT_PENDING : link->first_loss;
}

int weft_link_close(Link *link)
{
    int err = weft_driver_close(link->driver);
    if (err)
        return err;
    for (int i = 0; i < INBOXES; i++)
        free(link->inboxes[i].op.buf);
    for (Packet *packet = link->packets, *next; packet; packet = next) {
        next = packet->next_made;
        free(packet);
    }
    free(link->peers);
    free(link->by_id);
    weft_pool_free(&link->pool);
    return 0;
}
