/* A net's life, and that of its listeners and connections. Each connection always has a receive posted for
 * notices, which also has the port notice a peer that falls silent. */
#include "net.h"
#include <errno.h>
#include <stdlib.h>

enum { MAX_BACKLOG = 1 << 16 };

struct weft_listener {
    Node node, backlog;
    weft_net *net;
    uint64_t id;
    int waiting;
};

int weft_net_poll(weft_net *net)
{
    weft_request *done[32];
    int n = weft_port_poll(net->port, done, 32);
    for (int i = 0; i < n; i++)
        weft_net_started(net, OWNER(done[i], Job, request), WEFT_DONE);
    return n < 0 ? n : weft_net_drain(net);
}

static void await_notice(weft_net *net, Control *l, int32_t peer, uint64_t tag)
{
    weft_request *r = &l->job.request;
    r->buf = (char *)&l->notice;
    r->length = sizeof l->notice;
    r->peer = peer;
    r->tag = tag;
    weft_net_started(net, &l->job, weft_port_recv(net->port, r));
}

static void end(weft_connection *c, int error)
{
    if (!c->error) {
        c->error = error;
        weft_net_abort(c);
    }
    weft_net_settle(c);
}

static void noticed(Job *job)
{
    weft_connection *c = OWNER(job, weft_connection, inbox.job);
    const Notice *n = &c->inbox.notice;
    int error = job->request.error;
    if (!error && !weft_net_whole(&c->inbox))
        error = -EPROTO;
    else if (!error && n->kind == CLOSE)
        error = c->welcomed ? -EPIPE : -ECONNREFUSED;
    else if (!error && n->kind == WELCOME)
        c->welcomed = 1;
    else if (!error && !c->error)
        error = weft_net_heed(c, n);
    if (error) {
        c->heard = 1;
        c->said |= error == -ECONNREFUSED; /* nobody is there to hear it */
        c->lost = !c->error && job->request.lost;
        end(c, error == -ECANCELED ? -ENOMEM : error == -EMSGSIZE ? -EPROTO : error);
    } else {
        await_notice(c->net, &c->inbox, c->peer, weft_net_notice_tag(c, c->sending));
    }
}

static weft_connection *new_connection(weft_net *net, int32_t peer, uint32_t id, int sending)
{
    weft_connection *c = weft_pool_take(&net->pool, sizeof *c);
    if (!c)
        return NULL;
    *c = (weft_connection){.net = net,
                           .peer = peer,
                           .id = id,
                           .sending = sending,
                           .welcomed = !sending,
                           .inbox.job.ended = noticed};
    Node *lists[] = {&c->node, &c->ops, &c->waiting, &c->groups};
    for (int i = 0; i < 4; i++)
        list_init(lists[i]);
    await_notice(net, &c->inbox, peer, weft_net_notice_tag(c, sending));
    return c;
}

static void admit(weft_net *net, int32_t peer, const Notice *n)
{
    EACH (node, &net->listeners) {
        weft_listener *l = OWNER(node, weft_listener, node);
        weft_connection *c =
            l->id == n->value && l->waiting < MAX_BACKLOG ? new_connection(net, peer, n->number, 0) : NULL;
        if (c) {
            list_insert(&l->backlog, &c->node);
            l->waiting++;
            weft_net_tell(c, (Notice){.kind = WELCOME});
            return;
        }
    }
    weft_net_post(net, peer, weft_net_notice_tag(&(weft_connection){.id = n->number}, 1),
                  &(Notice){.kind = CLOSE});
}

static void connect_arrived(Job *job)
{
    weft_net *net = OWNER(job, weft_net, connect.job);
    if (weft_net_whole(&net->connect) && net->connect.notice.kind == CONNECT &&
        net->connect.notice.number < UINT32_MAX)
        admit(net, job->request.peer, &net->connect.notice);
    if (job->request.error != -ESHUTDOWN)
        await_notice(net, &net->connect, WEFT_ANY_PEER, WEFT_PLAIN);
}

weft_net *weft_net_open(weft_port *port, weft_driver *driver)
{
    weft_net *net = malloc(sizeof *net);
    if (!net)
        return NULL;
    *net = (weft_net){.port = port, .driver = driver, .connect.job.ended = connect_arrived, .self = -1};
    list_init(&net->listeners);
    list_init(&net->memories);
    list_init(&net->ended);
    await_notice(net, &net->connect, WEFT_ANY_PEER, WEFT_PLAIN);
    return net;
}

void weft_net_free(weft_net *net)
{
    if (net)
        weft_pool_free(&net->pool);
    free(net);
}

static uint64_t checksum(const weft_net_handle *h)
{
    uint64_t sum = 14695981039346656037u;
    for (size_t i = 0; i < offsetof(weft_net_handle, checksum); i++)
        sum = (sum ^ ((const uint8_t *)h)[i]) * 1099511628211u;
    return sum;
}

weft_listener *weft_net_listen(weft_net *net, weft_net_handle *handle)
{
    weft_listener *l = weft_pool_take(&net->pool, sizeof *l);
    if (!l)
        return NULL;
    *l = (weft_listener){.net = net, .id = ++net->listener_ids};
    list_init(&l->backlog);
    list_insert(&net->listeners, &l->node);
    *handle = (weft_net_handle){net->driver->address, l->id, 0};
    handle->checksum = checksum(handle);
    return l;
}

weft_connection *weft_net_accept(weft_listener *l)
{
    if (list_empty(&l->backlog))
        return NULL;
    weft_connection *c = OWNER(l->backlog.next, weft_connection, node);
    list_remove(&c->node);
    l->waiting--;
    return c;
}

void weft_net_unlisten(weft_listener *l)
{
    list_remove(&l->node);
    for (weft_connection *c; (c = weft_net_accept(l));)
        weft_net_disconnect(c);
    weft_pool_give(&l->net->pool, l, sizeof *l);
}

int weft_net_connect(weft_net *net, const weft_net_handle *handle, weft_connection **made)
{
    int peer = handle->checksum == checksum(handle) ? weft_port_peer(net->port, &handle->address) : -EBADMSG;
    if (peer < 0)
        return peer;
    const Notice notice = {
        .kind = CONNECT, .number = net->connections++ % UINT32_MAX, .value = handle->listener};
    weft_connection *c = *made = new_connection(net, peer, notice.number, 1);
    if (c && weft_net_post(net, peer, WEFT_PLAIN, &notice))
        weft_port_cancel(net->port, &c->inbox.job.request);
    weft_net_drain(net);
    return c ? 0 : -ENOMEM;
}

int weft_net_status(const weft_connection *c)
{
    return c->error ? c->error : c->welcomed ? WEFT_DONE : WEFT_PENDING;
}

void weft_net_disconnect(weft_connection *c)
{
    weft_net *net = c->net;
    c->closed = 1;
    end(c, -ESHUTDOWN);
    weft_net_drain(net);
}
