/* Messages on the link. Its callbacks may not send, so what they have to say waits in a queue. */
#include "internal.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static Node outbox = {&outbox, &outbox};

Message *weft_message_new(size_t size)
{
    Message *m = weft_pool_take(&weft_portals.pool, sizeof *m + size);
    if (m) {
        m->size = size;
        m->parts = 1;
        m->error = m->more = 0;
        m->bounce = NULL;
        m->sent = NULL;
    }
    return m;
}

void weft_message_discard(Message *m)
{
    free(m->bounce);
    weft_pool_give(&weft_portals.pool, m, sizeof *m + m->size);
}

Message *weft_message_of(const Memory *memory, ptl_size_t offset, ptl_size_t length, size_t extra)
{
    Message *m = weft_message_new(length <= INLINE ? length + extra : 0);
    if (!m || !length)
        return m;
    if (length <= INLINE) {
        weft_memory_copy(memory, offset, m->data, length, 0);
        return m;
    }
    int together;
    m->body =
        (Transfer){.buf = weft_memory_at(memory, offset, length, &together), .length = length, .tag = BODY};
    m->parts = 2;
    if (together)
        return m;
    if (!(m->body.buf = m->bounce = malloc(length))) {
        weft_message_discard(m);
        return NULL;
    }
    weft_memory_copy(memory, offset, m->bounce, length, 0);
    return m;
}

void weft_message_send(Message *m, Remote *remote)
{
    m->remote = remote;
    list_insert(&outbox, &m->node);
    weft_portals.backlog++;
}

int weft_message_flush(void)
{
    Link *link = &weft_portals.link;
    if (weft_portals.starved)
        weft_link_fail(link, weft_portals.starved->peer, -ENOMEM);
    weft_portals.starved = NULL;
    if (list_empty(&outbox))
        return 0;
    Message *m = OWNER(outbox.next, Message, node);
    list_remove(&m->node);
    Peer *peer = m->remote->peer;
    const int has_body = m->parts == 2,
              more =
                  m->more || (!list_empty(&outbox) && OWNER(outbox.next, Message, node)->remote == m->remote);
    m->head.buf = (char *)&m->wire;
    m->head.length = sizeof m->wire + m->size;
    m->head.tag = HEAD;
    m->head.registered = m->head.direct = 0;
    weft_link_send(link, peer, &m->head, more || has_body);
    if (has_body)
        weft_link_send(link, peer, &m->body, more);
    return 1;
}

void weft_message_copy_in(Sink *sink, const char *data)
{
    if (sink->length)
        weft_memory_copy(sink->memory, sink->offset, (char *)data, sink->length, 1);
    sink->landed(sink, 0);
}

void weft_message_land(Remote *remote, Sink *sink, const char *data)
{
    if (sink->expected <= INLINE) {
        weft_message_copy_in(sink, data);
    } else {
        remote->sink = sink;
        remote->peer->watchers++;
    }
}

Remote *weft_remote_of(Peer *peer)
{
    struct weft_portals *w = &weft_portals;
    if (peer->index >= w->remote_room) {
        Remote **more = realloc(w->remotes, w->link.room * sizeof *more);
        if (!more)
            return NULL;
        memset(more + w->remote_room, 0, (w->link.room - w->remote_room) * sizeof *more);
        w->remotes = more;
        w->remote_room = w->link.room;
    }
    Remote **remote = &w->remotes[peer->index];
    if (!*remote && (*remote = weft_pool_take(&w->link.pool, sizeof **remote))) {
        **remote = (Remote){.peer = peer};
        list_init(&(*remote)->requests);
    }
    return *remote;
}
