/* The link's callbacks, which hand what has come to the initiator or to the target. Every field that comes
 * off the wire is checked here, or where it is used. */
#include "internal.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void conclude(Sink *sink, int error)
{
    if (sink->bounce && !error)
        weft_memory_copy(sink->memory, sink->offset, sink->bounce, sink->length, 1);
    free(sink->bounce);
    sink->landed(sink, error);
}

static void completed(Link *link, Peer *peer, Transfer *t, int error)
{
    (void)link;
    if (t->tag == LANDING) {
        Sink *sink = OWNER(t, Sink, transfer);
        if (error && error == peer->error)
            sink->bounce = NULL; /* the network may yet write to it */
        conclude(sink, error);
        return;
    }
    Message *m = t->tag == HEAD ? OWNER(t, Message, head) : OWNER(t, Message, body);
    m->error = m->error ? m->error : error;
    if (--m->parts)
        return;
    weft_portals.backlog--;
    if (m->sent)
        m->sent(m->owner, m->error);
    weft_message_discard(m);
}

static int take_body(Link *link, Remote *remote, const Arrival *a)
{
    Sink *sink = remote->sink;
    int together = 1;
    if (a->tag != BODY || a->length != sink->expected)
        return -EPROTO;
    char *buf =
        a->offer && sink->length ? weft_memory_at(sink->memory, sink->offset, sink->length, &together) : NULL;
    if (!together && !(buf = sink->bounce = malloc(sink->length)))
        return -ENOMEM;
    remote->sink = NULL;
    remote->peer->watchers--;
    if (!a->offer) {
        weft_message_copy_in(sink, a->data);
        return 0;
    }
    sink->transfer = (Transfer){.buf = buf, .length = sink->length, .tag = LANDING, .id = a->offer->id};
    sink->transfer.access =
        (weft_access){.verb = WEFT_OP_READ, .key = a->offer->key, .offset = a->offer->base};
    weft_link_fetch(link, remote->peer, &sink->transfer);
    return 0;
}

/* Returns how many bytes go with a header, or -1 if it makes no sense. */
static long data_size(const Wire *w)
{
    switch (w->verb) {
    case PTL_EVENT_GET:
    case PTL_EVENT_ACK:
        return 0;
    case PTL_EVENT_PUT:
    case PTL_EVENT_REPLY:
        return w->length <= INLINE ? (long)w->length : 0;
    case PTL_EVENT_ATOMIC:
    case PTL_EVENT_FETCH_ATOMIC: {
        size_t size = weft_atomic_size(w->verb, w->operation, w->datatype);
        if (!size || w->length > INLINE || w->length % size)
            return -1;
        return !weft_atomic_has_operand(w->operation) ? (long)w->length
               : w->length == size                    ? 2 * (long)size
                                                      : -1;
    }
    default:
        return -1;
    }
}

static int arrived(Link *link, Peer *peer, const Arrival *a)
{
    Remote *remote = weft_remote_of(peer);
    Wire w;
    if (!remote)
        return -ENOMEM;
    if (!a->offer)
        weft_link_release(link, peer, a->length);
    if (remote->sink)
        return take_body(link, remote, a);
    if (a->tag != HEAD || a->offer || a->length < sizeof w)
        return -EPROTO;
    memcpy(&w, a->data, sizeof w);
    if (data_size(&w) != (long)(a->length - sizeof w) || w.interface >= INTERFACES)
        return -EPROTO;
    return (w.verb >= PTL_EVENT_REPLY ? weft_initiator_receive : weft_target_receive)(remote, &w,
                                                                                      a->data + sizeof w);
}

static void recalled(Link *link, Peer *peer, uint64_t tag, uint64_t id)
{
    (void)link, (void)peer, (void)tag, (void)id; /* every offer is fetched as it comes */
}

static void ended(Link *link, Peer *peer, int error)
{
    (void)link;
    if (error == -EPROTONOSUPPORT) {
        if (WEFT_SAYS_WHY && !weft_portals.met_other_format)
            fputs("weft: Portals: " WEFT_OTHER_FORMAT "\n", stderr);
        weft_portals.met_other_format = 1;
    }
    Remote *remote = peer->index < weft_portals.remote_room ? weft_portals.remotes[peer->index] : NULL;
    if (!remote)
        return;
    Sink *sink = remote->sink;
    remote->sink = NULL;
    remote->ended_at = weft_now();
    if (sink)
        conclude(sink, error);
    weft_initiator_abandon(remote);
}

const LinkUser weft_message_user = {arrived, recalled, completed, ended};
