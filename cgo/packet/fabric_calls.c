/* The driver's calls on a libfabric endpoint: adding peers, starting operations, and taking their
 * completions. */
#define _GNU_SOURCE
#include "clock.h"
#include "fabric.h"
#include <errno.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int insert(weft_driver *d, const weft_address *a, uint64_t *route)
{
    Endpoint *e = (Endpoint *)d;
    const weft_address *own = &d->address;
    uint32_t format = e->info->addr_format;
    if (memcmp(a->provider, own->provider, sizeof a->provider) != 0)
        return -EPROTOTYPE;
    if (format == FI_ADDR_STR ? !a->name[0] || !memchr(a->name, 0, sizeof a->name) : a->length != own->length)
        return -EAFNOSUPPORT;
    if ((format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6) &&
        memcmp(a->name, own->name, 2) != 0)
        return -EAFNOSUPPORT;
    if (strcmp(own->provider, "shm") == 0 && weft_shm_shares_process(own, a))
        return -ELOOP;
    _Alignas(8) char name[MAX_NAME] = "";
    memcpy(name, a->name, sizeof a->name);
    int n = fi_av_insert(e->av, name, 1, route, 0, NULL);
    return n == 1 && *route != FI_ADDR_NOTAVAIL ? 0 : n < 0 ? n : -EADDRNOTAVAIL;
}

enum { OLD_SHM_ATOMIC = 2048 }; /* bytes */

static ssize_t start_atomic(Endpoint *e, const weft_op *op, char *buf, void **desc, Context *context)
{
    struct fi_ioc operand = {buf, op->count}, result = {buf + WEFT_RESULT_AT, 1},
                  compare = {buf + WEFT_COMPARE_AT, 1};
    struct fi_rma_ioc remote = {op->offset, op->count, op->key};
    struct fi_msg_atomic msg = {&operand,     desc,          1,       op->route, &remote, 1,
                                op->datatype, op->operation, context, 0};
    /* Old shm crashes if it is asked to confirm one that does not fetch. */
    if (op->verb == WEFT_OP_ATOMIC && e->old_shm) {
        static char ignored[OLD_SHM_ATOMIC];
        return fi_fetch_atomicmsg(e->ep, &msg, &(struct fi_ioc){ignored, op->count}, desc, 1, FI_COMPLETION);
    }
    if (op->verb == WEFT_OP_ATOMIC)
        return fi_atomicmsg(e->ep, &msg, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    if (op->verb == WEFT_OP_FETCH)
        return fi_fetch_atomicmsg(e->ep, &msg, &result, desc, 1, FI_COMPLETION);
    return fi_compare_atomicmsg(e->ep, &msg, &compare, desc, 1, &result, desc, 1, FI_COMPLETION);
}

static ssize_t start(Endpoint *e, weft_op *op, Context *context)
{
    const Registration *r = op->local;
    void **desc = &context->desc;
    *desc = r ? fi_mr_desc(r->mr) : NULL;
    struct iovec iov = {r && r->copy ? r->copy + (op->buf - r->buf) : op->buf, op->length};
    struct fi_rma_iov remote = {op->offset, op->length, op->key};
    struct fi_msg_rma rma = {&iov, desc, 1, op->route, &remote, 1, context, 0};
    switch (op->verb) {
    case WEFT_OP_SEND:
        return fi_sendmsg(e->ep, &(struct fi_msg){&iov, desc, 1, op->route, context, 0},
                          FI_COMPLETION | (op->confirm ? FI_DELIVERY_COMPLETE : 0));
    case WEFT_OP_RECV_MANY:
        return fi_recvmsg(e->ep, &(struct fi_msg){&iov, desc, 1, FI_ADDR_UNSPEC, context, 0},
                          FI_COMPLETION | FI_MULTI_RECV);
    case WEFT_OP_READ:
        return fi_readmsg(e->ep, &rma, FI_COMPLETION);
    case WEFT_OP_WRITE:
        return fi_writemsg(e->ep, &rma, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    default:
        return start_atomic(e, op, iov.iov_base, desc, context);
    }
}

/* A long packet may complete after its buffer's release, so a receive keeps its context for as long as can
 * be. */
static Context *receive_context(Endpoint *e, const weft_op *op)
{
    Context *spare = NULL;
    for (Context *c = e->contexts; c < e->contexts + RECEIVE_CONTEXTS; c++) {
        if (!c->posted && (c->op == op || !c->op))
            return c;
        spare = c->posted ? spare : c;
    }
    return spare;
}

static Context *send_context(Endpoint *e)
{
    Context *c = e->free_contexts;
    if (c)
        e->free_contexts = c->next_free;
    return c || e->contexts_used == e->context_room ? c : &e->contexts[e->contexts_used++];
}

static void give_back(Endpoint *e, Context *c)
{
    c->posted = 0;
    if (c >= e->contexts + RECEIVE_CONTEXTS) {
        c->op = NULL;
        c->next_free = e->free_contexts;
        e->free_contexts = c;
    }
}

/* Returns the context that a completion names, or null if it is not one in use. A failed inject
 * has none, and FI_HOOK=debug reports errors with contexts of its own. The peer's timeout ends such
 * operations. */
static Context *find_context(Endpoint *e, void *named)
{
    const size_t offset = (uintptr_t)named - (uintptr_t)e->contexts;
    const int ours = offset < e->contexts_used * sizeof(Context) && offset % sizeof(Context) == 0;
    return ours && ((Context *)named)->op ? named : NULL;
}

static int post(weft_driver *d, weft_op *op)
{
    Endpoint *e = (Endpoint *)d;
    if (op->length <= e->inject_size && !op->confirm && op->verb == WEFT_OP_SEND)
        return fi_inject(e->ep, op->buf, op->length, op->route);
    Context *context = op->verb == WEFT_OP_RECV_MANY ? receive_context(e, op) : send_context(e);
    if (!context)
        return -EAGAIN;
    context->op = op;
    context->posted = 1;
    int err = start(e, op, context);
    if (err)
        give_back(e, context);
    return err ? err : WEFT_PENDING;
}

/* Returns whether the entry is one of this driver's operations. */
static int translate(Endpoint *e, const struct fi_cq_data_entry *entry, int error, weft_completion *c)
{
    Context *context = find_context(e, entry->op_context);
    if (!context)
        return 0;
    weft_op *op = context->op;
    *c = (weft_completion){op, error, op->verb != WEFT_OP_RECV_MANY || entry->flags & FI_MULTI_RECV, NULL, 0};
    if (c->last)
        give_back(e, context);
    /* That flag alone only releases the buffer. opx then describes the room that is left in it. */
    char *data = entry->buf;
    if (op->verb == WEFT_OP_RECV_MANY && entry->flags != FI_MULTI_RECV && entry->len > 0 && data >= op->buf &&
        data < op->buf + op->length) {
        size_t room = op->buf + op->length - data;
        c->data = data;
        c->length = entry->len < room ? entry->len : room;
    }
    return 1;
}

static int collect(weft_driver *d, weft_completion *done, int most)
{
    Endpoint *e = (Endpoint *)d;
    struct fi_cq_data_entry entries[32];
    if (e->cached_count)
        weft_fabric_expire(e);
    ssize_t n = -FI_EAGAIN;
    for (int reads = 0; n == -FI_EAGAIN && reads < e->reads_per_poll; reads++)
        n = fi_cq_read(e->cq, entries, most < 32 ? most : 32);
    if (n == -FI_EAVAIL) {
        struct fi_cq_err_entry failed[2] = {0}; /* the second is room for the fields of later versions */
        if ((n = fi_cq_readerr(e->cq, failed, 0)) != 1)
            return n == -FI_EAGAIN ? 0 : n;
        entries[0] =
            (struct fi_cq_data_entry){failed->op_context, failed->flags, failed->len, failed->buf, 0};
        return translate(e, entries, failed->err < 0 ? failed->err : failed->err ? -failed->err : -EIO, done);
    }
    int count = 0;
    for (ssize_t i = 0; i < n; i++)
        count += translate(e, &entries[i], 0, &done[count]);
    return n >= 0 || n == -FI_EAGAIN || n == -FI_EINTR ? count : n;
}

static size_t atomic_limit(weft_driver *d, int verb, int datatype, int operation)
{
    struct fid_ep *ep = ((Endpoint *)d)->ep;
    size_t count = 0;
    if (!ep->atomic)
        return 0;
    int err = verb == WEFT_OP_ATOMIC  ? fi_atomicvalid(ep, datatype, operation, &count)
              : verb == WEFT_OP_FETCH ? fi_fetch_atomicvalid(ep, datatype, operation, &count)
                                      : fi_compare_atomicvalid(ep, datatype, operation, &count);
    return err ? 0 : ((Endpoint *)d)->old_shm && count > OLD_SHM_ATOMIC / 8 ? OLD_SHM_ATOMIC / 8 : count;
}

/* An endpoint refuses to close while regions are bound to it. Other regions close after it, when no operation
 * can be using them. If anything stays open, so does all that it may refer to. */
static int close_endpoint(Endpoint *e)
{
#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0)
    if (e->mr_mode & FI_MR_ENDPOINT)
        weft_fabric_withdraw_all(e);
    int err = CLOSE(e->ep);
    if (err || (err = weft_fabric_withdraw_all(e)))
        return err;
    CLOSE(e->cq);
    CLOSE(e->av);
    CLOSE(e->domain);
    CLOSE(e->fabric);
#undef CLOSE
    if (e->shm_fd >= 0)
        close(e->shm_fd);
    e->library->freeinfo(e->info);
    weft_pool_free(&e->pool);
    free(e->contexts);
    free(e);
    return 0;
}

static void close_driver(weft_driver *driver)
{
    close_endpoint((Endpoint *)driver);
}

const struct weft_driver_calls weft_fabric_calls = {
    insert, weft_fabric_expose, weft_fabric_withdraw, post, collect, clock_ms, close_driver, atomic_limit};

/* The table's close has no result, and no other driver's can fail. */
int weft_driver_close(weft_driver *driver)
{
    if (driver->calls == &weft_fabric_calls)
        return close_endpoint((Endpoint *)driver);
    driver->calls->close(driver);
    return 0;
}
