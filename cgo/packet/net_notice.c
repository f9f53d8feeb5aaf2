/* What connections and their transfers both use: tags, sending notices, running what follows a request, and
 * the last step in closing. */
#include "net.h"
#include <errno.h>

/* A tag is a connection's id, two bits of these, and a buffer's number. */
enum { TO_SENDER = 1, TO_RECEIVER = 2, NUMBER_BITS = 30 };

uint64_t weft_net_tag(const weft_connection *c, uint32_t number)
{
    return (uint64_t)c->id << 32 | (number & ((1 << NUMBER_BITS) - 1));
}

uint64_t weft_net_notice_tag(const weft_connection *c, int to_sender)
{
    return (uint64_t)c->id << 32 | (uint32_t)(to_sender ? TO_SENDER : TO_RECEIVER) << NUMBER_BITS;
}

static size_t size_of(const Notice *n)
{
    return offsetof(Notice, buffers) + n->count * sizeof *n->buffers;
}

void weft_net_started(weft_net *net, Job *job, int result)
{
    if (result != WEFT_PENDING)
        list_insert(&net->ended, &job->node);
}

int weft_net_drain(weft_net *net)
{
    int n = 0;
    for (; !list_empty(&net->ended); n++) {
        Job *job = OWNER(net->ended.next, Job, node);
        list_remove(&job->node);
        job->ended(job);
    }
    return n;
}

static void posted(Job *job)
{
    Control *l = OWNER(job, Control, job);
    weft_pool_give(&l->net->pool, l, sizeof *l);
}

int weft_net_post(weft_net *net, int32_t peer, uint64_t tag, const Notice *notice)
{
    Control *l = weft_pool_take(&net->pool, sizeof *l);
    if (!l)
        return -ENOMEM;
    l->net = net;
    l->notice = *notice;
    l->job.ended = posted;
    weft_request *r = &l->job.request;
    r->buf = (char *)&l->notice;
    r->length = size_of(notice);
    r->tag = tag;
    r->peer = peer;
    r->registered = r->direct = 0;
    weft_net_started(net, &l->job, weft_port_send(net->port, r, 0));
    return 0;
}

void weft_net_tell(weft_connection *c, Notice notice)
{
    int err = c->said ? 0 : weft_net_post(c->net, c->peer, weft_net_notice_tag(c, !c->sending), &notice);
    if (err)
        weft_port_cancel(c->net->port, &c->inbox.job.request);
}

int weft_net_whole(const Control *l)
{
    const weft_request *r = &l->job.request;
    return !r->error && r->length >= offsetof(Notice, buffers) &&
           (unsigned)l->notice.count <= WEFT_MAX_GROUP && r->length == size_of(&l->notice);
}

/* Messages that were on their way to a receiver that closed would keep the peer's credit for ever. */
static void discard_late(weft_connection *c)
{
    HOLD(weft_port_gate(c->net->port)); /* so that what the probe finds is still there for the receive */
    for (; c->unread != c->numbered; c->unread++) {
        weft_request r = {.peer = c->peer, .tag = weft_net_tag(c, c->unread)};
        if (weft_port_probe(c->net->port, &r) == WEFT_DONE && !r.error) {
            r.length = 0; /* so it is done at once */
            weft_port_recv(c->net->port, &r);
        }
    }
}

void weft_net_settle(weft_connection *c)
{
    if (!c->error || (c->sending && !list_empty(&c->ops)))
        return;
    weft_net_tell(c, (Notice){.kind = CLOSE});
    c->said = 1;
    if (c->heard && c->closed && list_empty(&c->ops)) {
        if (!c->sending)
            discard_late(c);
        weft_pool_give(&c->net->pool, c, sizeof *c);
    }
}
