/* The link's bulk reads: the body of an offer comes in chunks, straight into the user's buffer. Each peer has
 * a few in flight, so that no peer's long message holds up another's. */
#include "link.h"
#include <errno.h>

enum { CHUNK = 1 << 20, MAX_READS = 4 };

typedef struct {
    weft_op op;
    Node node;
    Peer *peer;
    Transfer *transfer; /* null once the peer has failed */
} Chunk;

void weft_link_decline(Link *link, Peer *peer, uint64_t id, int outcome)
{
    Reply *reply = peer->error ? NULL : weft_pool_take(&link->pool, sizeof *reply);
    if (reply) {
        reply->answer = (Answer){id, outcome};
        list_insert(&peer->answers, &reply->node);
        wake(link, peer);
    } else {
        weft_link_fail(link, peer, -ENOMEM);
    }
}

static void conclude(Link *link, Peer *peer, Transfer *t, int error)
{
    uint64_t id = t->offer.id;
    weft_link_finish(link, peer, t, error);
    weft_link_decline(link, peer, id, error ? UNREADABLE : TAKEN);
}

void weft_link_fetch(Link *link, Peer *peer, Transfer *t)
{
    weft_driver *driver = link->driver;
    list_insert(&peer->fetches, &t->node);
    t->stage = FETCHING;
    t->region = (weft_region){0};
    t->asked = t->reads = 0;
    int err = peer->error;
    if (!err && t->length && driver->needs_local)
        err = driver->calls->expose(driver, t->buf, t->length, WEFT_LOCAL, &t->region);
    if (err || !t->length)
        conclude(link, peer, t, err);
    else
        wake(link, peer);
}

/* Returns what the driver's post does. */
static int read_chunk(Link *link, Peer *peer, Transfer *t)
{
    weft_driver *driver = link->driver;
    size_t most = driver->max_transfer < CHUNK ? driver->max_transfer : CHUNK, left = t->length - t->asked;
    Chunk *chunk = weft_pool_take(&link->pool, sizeof *chunk);
    if (!chunk)
        return -ENOMEM;
    *chunk = (Chunk){.peer = peer, .transfer = t};
    chunk->op = (weft_op){.verb = WEFT_OP_READ,
                          .route = peer->route,
                          .buf = t->buf + t->asked,
                          .length = left < most ? left : most,
                          .local = t->region.local,
                          .key = t->offer.key,
                          .offset = t->offer.base + t->asked};
    int result = driver->calls->post(driver, &chunk->op);
    if (result < 0) {
        weft_pool_give(&link->pool, chunk, sizeof *chunk);
        return result;
    }
    list_insert(&peer->reads, &chunk->node);
    peer->read_count++;
    t->reads++;
    t->asked += chunk->op.length;
    return result;
}

int weft_link_pull(Link *link, Peer *peer)
{
    EACH (node, &peer->fetches) {
        Transfer *t = OWNER(node, Transfer, node);
        while (t->asked < t->length) {
            if (peer->read_count >= MAX_READS)
                return 0; /* until one completes */
            int result = read_chunk(link, peer, t);
            if (result < 0 && result != -EAGAIN)
                weft_link_fail(link, peer, result);
            if (result < 0)
                return 1;
        }
    }
    return 0;
}

void weft_link_chunk_read(Link *link, const weft_completion *c)
{
    Chunk *chunk = OWNER(c->op, Chunk, op);
    Transfer *t = chunk->transfer;
    Peer *peer = chunk->peer;
    list_remove(&chunk->node);
    weft_pool_give(&link->pool, chunk, sizeof *chunk);
    peer->read_count--;
    if (!t)
        return;
    if (c->error) {
        weft_link_fail(link, peer, c->error);
        return;
    }
    peer->silence = 0;
    if (--t->reads == 0 && t->asked == t->length)
        conclude(link, peer, t, 0);
    else /* the sender cannot see reads, and would poll as seldom as if it were idle */
        owe(link, peer, NEWS);
}

void weft_link_drop_reads(Link *link, Peer *peer)
{
    EACH (node, &peer->reads)
        OWNER(node, Chunk, node)->transfer = NULL;
    while (!list_empty(&peer->fetches))
        weft_link_finish(link, peer, OWNER(peer->fetches.next, Transfer, node), peer->error);
}
