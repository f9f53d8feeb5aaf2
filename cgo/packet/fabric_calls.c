/* The driver's calls on a libfabric endpoint. They hide how a provider registers memory, and how it reports.
 */
#define _GNU_SOURCE
#include "clock.h"
#include "fabric.h"
#include <errno.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <string.h>

_Static_assert(sizeof((weft_op *)0)->scratch >= sizeof(struct fi_context2),
               "providers may ask for this much");

typedef struct {
    Node node;
    struct fid_mr *mr;
} Registration;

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
    _Alignas(8) char name[sizeof a->name];
    memcpy(name, a->name, sizeof name);
    int n = fi_av_insert(e->av, name, 1, route, 0, NULL);
    return n == 1 && *route != FI_ADDR_NOTAVAIL ? 0 : n < 0 ? n : -EADDRNOTAVAIL;
}

static int expose(weft_driver *d, char *buf, size_t length, int access, weft_region *region)
{
    Endpoint *e = (Endpoint *)d;
    uint64_t flags = access & WEFT_CONSTANT ? FI_SEND | FI_WRITE : FI_SEND | FI_RECV | FI_READ | FI_WRITE;
    flags |=
        (access & WEFT_REMOTE_READ ? FI_REMOTE_READ : 0) | (access & WEFT_REMOTE_WRITE ? FI_REMOTE_WRITE : 0);
    size_t key_size = e->info->domain_attr->mr_key_size;
    uint64_t keys = key_size && key_size < 8 ? ((uint64_t)1 << 8 * key_size) - 1 : INT64_MAX;
    struct fi_mr_attr attr = {.mr_iov = &(struct iovec){buf, length}, .iov_count = 1, .access = flags};
    if (access & WEFT_DEVICE && !e->pretends) {
        attr.iface = FI_HMEM_CUDA;
        if (!d->takes_device || (attr.device.cuda = weft_cuda_device(buf)) < 0)
            return d->takes_device ? -EFAULT : -ENOTSUP;
    }
    Registration *r = weft_pool_take(&e->pool, sizeof *r);
    int err = r ? -FI_ENOKEY : -ENOMEM;
    for (int tries = 0; err == -FI_ENOKEY && tries < 100; tries++) { /* until a key is free */
        attr.requested_key = weft_fabric_random(e) & keys;
        err = attr.iface ? fi_mr_regattr(e->domain, &attr, 0, &r->mr)
                         : fi_mr_reg(e->domain, buf, length, flags, 0, attr.requested_key, 0, &r->mr, NULL);
    }
    if (!err && e->mr_mode & FI_MR_ENDPOINT &&
        ((err = fi_mr_bind(r->mr, &e->ep->fid, 0)) || (err = fi_mr_enable(r->mr))))
        fi_close(&r->mr->fid);
    *region = (weft_region){0};
    if (err) {
        if (r)
            weft_pool_give(&e->pool, r, sizeof *r);
        return err;
    }
    list_insert(&e->regions, &r->node);
    *region = (weft_region){r, fi_mr_desc(r->mr), fi_mr_key(r->mr),
                            e->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)buf : 0};
    return 0;
}

static void withdraw(weft_driver *d, weft_region *region)
{
    Registration *r = region->handle;
    fi_close(&r->mr->fid);
    list_remove(&r->node);
    weft_pool_give(&((Endpoint *)d)->pool, r, sizeof *r);
    *region = (weft_region){0};
}

enum { OLD_SHM_ATOMIC = 2048 }; /* bytes */

static ssize_t start_atomic(Endpoint *e, weft_op *op)
{
    struct fi_ioc operand = {op->buf, op->count}, result = {op->buf + WEFT_RESULT_AT, 1},
                  compare = {op->buf + WEFT_COMPARE_AT, 1};
    struct fi_rma_ioc remote = {op->offset, op->count, op->key};
    struct fi_msg_atomic msg = {&operand,     &op->local,    1,  op->route, &remote, 1,
                                op->datatype, op->operation, op, 0};
    if (op->verb == WEFT_OP_ATOMIC &&
        e->old_shm) { /* which crashes if asked to confirm one that does not fetch */
        static char ignored[OLD_SHM_ATOMIC];
        return fi_fetch_atomicmsg(e->ep, &msg, &(struct fi_ioc){ignored, op->count}, &op->local, 1,
                                  FI_COMPLETION);
    }
    if (op->verb == WEFT_OP_ATOMIC)
        return fi_atomicmsg(e->ep, &msg, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    if (op->verb == WEFT_OP_FETCH)
        return fi_fetch_atomicmsg(e->ep, &msg, &result, &op->local, 1, FI_COMPLETION);
    return fi_compare_atomicmsg(e->ep, &msg, &compare, &op->local, 1, &result, &op->local, 1, FI_COMPLETION);
}

static ssize_t start(Endpoint *e, weft_op *op)
{
    struct iovec iov = {op->buf, op->length};
    struct fi_rma_iov remote = {op->offset, op->length, op->key};
    struct fi_msg_rma rma = {&iov, &op->local, 1, op->route, &remote, 1, op, 0};
    switch (op->verb) {
    case WEFT_OP_SEND:
        return fi_sendmsg(e->ep, &(struct fi_msg){&iov, &op->local, 1, op->route, op, 0},
                          FI_COMPLETION | (op->confirm ? FI_DELIVERY_COMPLETE : 0));
    case WEFT_OP_RECV_MANY:
        return fi_recvmsg(e->ep, &(struct fi_msg){&iov, &op->local, 1, FI_ADDR_UNSPEC, op, 0},
                          FI_COMPLETION | FI_MULTI_RECV);
    case WEFT_OP_READ:
        return fi_readmsg(e->ep, &rma, FI_COMPLETION);
    case WEFT_OP_WRITE:
        return fi_writemsg(e->ep, &rma, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    default:
        return start_atomic(e, op);
    }
}

static int post(weft_driver *d, weft_op *op)
{
    Endpoint *e = (Endpoint *)d;
    if (op->length <= e->inject_size && !op->confirm && op->verb == WEFT_OP_SEND)
        return fi_inject(e->ep, op->buf, op->length, op->route);
    int sends = op->verb != WEFT_OP_RECV_MANY;
    int err = sends && e->sending >= e->info->tx_attr->size ? -EAGAIN : start(e, op);
    e->sending += sends && !err;
    return err ? err : WEFT_PENDING;
}

/* Returns whether the entry is one of this driver's operations. A failed inject has none. */
static int translate(Endpoint *e, const struct fi_cq_data_entry *entry, int error, weft_completion *c)
{
    weft_op *op = entry->op_context;
    if (!op)
        return 0;
    *c = (weft_completion){op, error, 1, NULL, 0};
    if (op->verb != WEFT_OP_RECV_MANY) {
        e->sending--;
        return 1;
    }
    char *data = entry->buf;
    c->last = (entry->flags & FI_MULTI_RECV) != 0;
    if (entry->len > 0 && data >= op->buf && data < op->buf + op->length) {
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
    ssize_t n = fi_cq_read(e->cq, entries, most < 32 ? most : 32);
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
    int err = verb == WEFT_OP_ATOMIC  ? fi_atomicvalid(ep, datatype, operation, &count)
              : verb == WEFT_OP_FETCH ? fi_fetch_atomicvalid(ep, datatype, operation, &count)
                                      : fi_compare_atomicvalid(ep, datatype, operation, &count);
    return err ? 0 : ((Endpoint *)d)->old_shm && count > OLD_SHM_ATOMIC / 8 ? OLD_SHM_ATOMIC / 8 : count;
}

const struct weft_driver_calls weft_fabric_calls = {insert,  expose,   withdraw,          post,
                                                    collect, clock_ms, weft_fabric_close, atomic_limit};
