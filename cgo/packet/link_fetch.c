/* The link's remote accesses, which go in chunks, straight to or from the user's buffer. Each peer has its
 * own limit on those in flight, so that no peer's long message holds up another's. */
#include "link.h"
#include <errno.h>

enum { CHUNK = 1 << 20, MAX_BYTES = 4 * CHUNK, MAX_CHUNKS = 32 };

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
    uint64_t id = t->id;
    weft_link_finish(link, peer, t, error);
    if (id)
        weft_link_decline(link, peer, id, error ? UNREADABLE : TAKEN);
}

void weft_link_fetch(Link *link, Peer *peer, Transfer *t)
{
    weft_driver *driver = link->driver;
    int verb = t->access.verb, err = !t->id && peer->heard & BIT(REFUSE) ? -EPIPE : peer->error;
    list_insert(&peer->fetches, &t->node);
    t->stage = FETCHING;
    if (!err && t->length && driver->needs_local && !t->registered)
        err = driver->calls->expose(
            driver, t->buf, t->length,
            verb == WEFT_OP_WRITE || verb == WEFT_OP_ATOMIC ? WEFT_CONSTANT : WEFT_LOCAL, &t->region);
    if (err || !t->length)
        conclude(link, peer, t, err);
    else
        wake(link, peer);
}

/* Returns what the driver's post does. */
static int post_chunk(Link *link, Peer *peer, Transfer *t)
{
    weft_driver *driver = link->driver;
    const weft_access *a = &t->access;
    size_t length = t->length - t->asked, count = 1,
           most = driver->max_transfer < CHUNK ? driver->max_transfer : CHUNK;
    length = length < most ? length : most;
    if (a->verb == WEFT_OP_ATOMIC) {
        count = length / a->element < a->most ? length / a->element : a->most;
        length = count * a->element;
    }
    Chunk *chunk = weft_pool_take(&link->pool, sizeof *chunk);
    if (!chunk)
        return -ENOMEM;
    *chunk = (Chunk){.peer = peer, .transfer = t};
    chunk->op = (weft_op){.verb = a->verb,
                          .route = peer->route,
                          .buf = t->buf + t->asked,
                          .length = length,
                          .local = t->region.local,
                          .key = a->key,
                          .offset = a->offset + t->asked,
                          .datatype = a->datatype,
                          .operation = a->operation,
                          .count = count};
    int result = driver->calls->post(driver, &chunk->op);
    if (result < 0) {
        weft_pool_give(&link->pool, chunk, sizeof *chunk);
        return result;
    }
    list_insert(&peer->chunks, &chunk->node);
    peer->chunk_count++;
    peer->chunk_bytes += length;
    t->chunks++;
    t->asked += length;
    return result;
}

/* Some providers copy within the call. So it stops after a chunk's worth, for the peer to hear from this side
 * meanwhile. */
int weft_link_pull(Link *link, Peer *peer)
{
    const size_t before = peer->chunk_bytes;
    EACH (node, &peer->fetches) {
        Transfer *t = OWNER(node, Transfer, node);
        while (t->asked < t->length) {
            if (!peer->packet_size || peer->chunk_count >= MAX_CHUNKS || peer->chunk_bytes >= MAX_BYTES)
                return 0; /* until its HELLO comes, or a chunk completes */
            if (peer->chunk_bytes - before >= CHUNK)
                return 1;
            int result = post_chunk(link, peer, t);
            if (result < 0 && result != -EAGAIN)
                weft_link_fail(link, peer, result);
            if (result < 0)
                return 1;
        }
    }
    return 0;
}

void weft_link_chunk_done(Link *link, const weft_completion *c)
{
    Chunk *chunk = OWNER(c->op, Chunk, op);
    Transfer *t = chunk->transfer;
    Peer *peer = chunk->peer;
    peer->chunk_count--;
    peer->chunk_bytes -= chunk->op.length;
    list_remove(&chunk->node);
    weft_pool_give(&link->pool, chunk, sizeof *chunk);
    if (!t)
        return;
    t->chunks--;
    if (c->error) {
        weft_link_fail(link, peer, c->error);
        return;
    }
    peer->silence = peer->stall = 0;
    wake(link, peer);
    if (link->driver
            ->needs_polling) /* the target cannot see accesses, and would poll as seldom as if it were idle */
        owe(link, peer, NEWS);
    if (t->chunks == 0 && t->asked == t->length)
        conclude(link, peer, t, 0);
}
