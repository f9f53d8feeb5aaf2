/* A connection's operations. The sender does the matching, so each message goes to a receive that is posted
 * for it alone. */
#include "net.h"
#include <errno.h>

typedef struct Op Op;

typedef struct {
    Job job;
    Op *op;
    weft_memory *memory;
    int pending, why; /* why it is being cancelled */
} Piece;

struct Op {
    weft_net_op public;
    Node node;
    weft_net *net;
    weft_connection *connection; /* until it is done */
    uint32_t number;
    int32_t tag; /* of a send */
    int left, flushes;
    uint64_t word; /* what a flush reads */
    Piece pieces[];
};

/* A group that a sender has been told of. */
typedef struct {
    Node node;
    unsigned free; /* a bit for each buffer */
    Notice notice;
} Group;

static size_t size_of(int count)
{
    return sizeof(Op) + count * sizeof(Piece);
}

/* The caller settles the connection. */
static void end_piece(Piece *p, int error, int lost)
{
    Op *op = p->op;
    if (error && !op->public.error)
        op->public.error = error;
    op->public.lost |= lost;
    p->pending = 0;
    weft_net_deregister(p->memory);
    if (--op->left == 0) {
        list_remove(&op->node);
        op->connection = NULL;
        op->public.done = 1;
    }
}

static void piece_ended(Job *job)
{
    Piece *p = OWNER(job, Piece, job);
    weft_connection *c = p->op->connection;
    const weft_request *r = &job->request;
    if (!r->error)
        p->op->public.sizes[p - p->op->pieces] = r->length;
    end_piece(p, r->error == -ECANCELED ? p->why : r->error, r->lost || (r->error == -ECANCELED && c->lost));
    weft_net_settle(c);
}

static void withdraw(Piece *p, int why)
{
    if (p->pending && !p->why) {
        p->why = why;
        weft_port_cancel(p->op->net->port, &p->job.request);
    }
}

static int new_op(weft_connection *c, int sending, const weft_part *parts, int count, Op **made)
{
    int err = c->sending != sending || count < 1 || count > WEFT_MAX_GROUP ? -EINVAL : 0;
    Op *op = err ? NULL : weft_pool_take(&c->net->pool, size_of(count));
    if (!op)
        return err ? err : -ENOMEM;
    *op = (Op){.public.count = count, .net = c->net, .connection = c, .left = count};
    list_init(&op->node);
    for (int i = 0; i < count; i++) {
        Piece *p = &op->pieces[i];
        p->job.ended = piece_ended;
        p->job.request.peer = c->peer;
        p->op = op;
        p->memory = weft_net_use(c->net, &parts[i], &p->job.request, &err);
        p->pending = p->why = 0;
        op->public.sizes[i] = -1;
    }
    for (int i = 0; i < count && err; i++)
        weft_net_deregister(op->pieces[i].memory);
    if (err)
        weft_net_release(&op->public);
    *made = op;
    return err;
}

/* An operation on a connection that has ended is done at once. */
static int refused(Op *op)
{
    const weft_connection *c = op->connection;
    for (int i = 0; c->error && i < op->public.count; i++)
        end_piece(&op->pieces[i], c->error, c->lost);
    return c->error;
}

static void dispatch(weft_connection *c, Op *op, Group *g, int i)
{
    Piece *p = op->pieces;
    weft_request *r = &p->job.request;
    g->free &= ~(1u << i);
    if (r->length > g->notice.buffers[i].length) {
        weft_net_tell(c, (Notice){VOID, g->notice.number, 1u << i, .error = -EMSGSIZE});
        end_piece(p, -EMSGSIZE, 0);
        return;
    }
    list_remove(&op->node);
    list_insert(&c->ops, &op->node);
    p->pending = 1;
    r->tag = weft_net_tag(c, g->notice.number + i);
    r->direct |= g->notice.value >> i & 1;
    weft_net_started(c->net, &p->job, weft_port_send(c->net->port, r, 0));
}

static void drop(weft_connection *c, Group *g)
{
    list_remove(&g->node);
    weft_pool_give(&c->net->pool, g, sizeof *g);
}

static void match(weft_connection *c)
{
    while (!list_empty(&c->groups)) {
        Group *g = OWNER(c->groups.next, Group, node);
        EACH (node, &c->waiting) {
            Op *op = OWNER(node, Op, node);
            int i = 0;
            while (i < g->notice.count && !(g->free >> i & 1 && g->notice.buffers[i].tag == op->tag))
                i++;
            if (i < g->notice.count)
                dispatch(c, op, g, i);
            if (!g->free)
                break;
        }
        if (g->free)
            return;
        drop(c, g);
    }
}

int weft_net_send(weft_connection *c, const weft_part *part, weft_net_op **made)
{
    Op *op;
    int err = new_op(c, 1, part, 1, &op);
    if (err)
        return err;
    *made = &op->public;
    op->tag = part->tag;
    if (!refused(op)) {
        list_insert(&c->waiting, &op->node);
        match(c);
    }
    weft_net_drain(op->net);
    return 0;
}

int weft_net_recv(weft_connection *c, const weft_part *parts, int count, weft_net_op **made)
{
    Op *op;
    int err = new_op(c, 0, parts, count, &op);
    if (err)
        return err;
    *made = &op->public;
    if (refused(op))
        return 0;
    Notice ready = {READY, op->number = c->numbered, .count = count};
    list_insert(&c->ops, &op->node);
    for (int i = 0; i < count; i++) {
        Piece *p = &op->pieces[i];
        ready.buffers[i].length = parts[i].length;
        ready.buffers[i].tag = parts[i].tag;
        ready.value |= p->job.request.direct << i;
        p->pending = 1;
        p->job.request.tag = weft_net_tag(c, c->numbered++);
        weft_net_started(c->net, &p->job, weft_port_recv(c->net->port, &p->job.request));
    }
    weft_net_tell(c, ready);
    weft_net_drain(op->net);
    return 0;
}

/* One read follows all earlier writes to its device over the bus, so the last part on a device is enough. */
int weft_net_flush(weft_connection *c, const weft_part *parts, int count, weft_net_op **made)
{
    weft_net *net = c->net;
    Op *op = NULL;
    *made = NULL;
    for (int i = count - 1; i >= 0 && !op; i--) {
        int err = new_op(c, 0, &parts[i], 1, &op);
        if (err)
            return err;
        if (!op->pieces->job.request.direct) {
            end_piece(op->pieces, 0, 0);
            weft_net_release(&op->public);
            op = NULL;
        }
    }
    if (!op)
        return 0;
    weft_request *r = &op->pieces->job.request;
    const weft_access read = {WEFT_OP_READ, .key = r->region.key, .offset = r->region.base};
    if (net->self < 0)
        net->self = weft_port_peer(net->port, &net->driver->address);
    *r = (weft_request){.buf = (char *)&op->word, .length = 1, .peer = net->self};
    *made = &op->public;
    op->flushes = 1;
    list_insert(&c->ops, &op->node);
    weft_net_started(net, &op->pieces->job, weft_port_access(net->port, r, &read));
    weft_net_drain(net);
    return 0;
}

static int note_group(weft_connection *c, const Notice *n)
{
    Group *g = weft_pool_take(&c->net->pool, sizeof *g);
    if (!g)
        return -ENOMEM;
    *g = (Group){.free = (1u << n->count) - 1, .notice = *n};
    list_insert(&c->groups, &g->node);
    match(c);
    return 0;
}

static void recall(weft_connection *c, uint32_t number)
{
    EACH (node, &c->groups) {
        Group *g = OWNER(node, Group, node);
        if (g->notice.number == number) {
            weft_net_tell(c, (Notice){VOID, number, g->free, .error = -ECANCELED});
            drop(c, g);
            break;
        }
    }
    match(c);
}

static void make_void(weft_connection *c, const Notice *n)
{
    EACH (node, &c->ops) {
        Op *op = OWNER(node, Op, node);
        for (int i = 0; i < op->public.count && op->number == n->number && !op->flushes; i++) {
            if (n->value >> i & 1)
                withdraw(&op->pieces[i], n->error);
        }
    }
}

int weft_net_heed(weft_connection *c, const Notice *n)
{
    if (c->sending && n->kind == READY && n->count > 0)
        return note_group(c, n);
    if (c->sending && n->kind == RECALL_GROUP)
        recall(c, n->number);
    else if (!c->sending && n->kind == VOID && (n->error == -EMSGSIZE || n->error == -ECANCELED))
        make_void(c, n);
    else
        return -EPROTO;
    return 0;
}

void weft_net_abort(weft_connection *c)
{
    c->unread = c->numbered;
    while (!list_empty(&c->groups))
        drop(c, OWNER(c->groups.next, Group, node));
    while (!list_empty(&c->waiting))
        refused(OWNER(c->waiting.next, Op, node));
    EACH (node, &c->ops) {
        Op *op = OWNER(node, Op, node);
        if (!c->sending && !op->flushes && c->unread == c->numbered)
            c->unread = op->number;
        for (int i = 0; i < op->public.count; i++)
            withdraw(&op->pieces[i], c->error);
    }
}

void weft_net_cancel(weft_net_op *public)
{
    Op *op = OWNER(public, Op, public);
    weft_connection *c = op->connection;
    if (!c || op->flushes)
        return;
    if (!c->sending)
        weft_net_tell(c, (Notice){.kind = RECALL_GROUP, .number = op->number});
    else if (!op->pieces->pending)
        end_piece(op->pieces, -ECANCELED, 0);
    weft_net_drain(op->net);
}

void weft_net_release(weft_net_op *public)
{
    Op *op = OWNER(public, Op, public);
    weft_pool_give(&op->net->pool, op, size_of(public->count));
}
