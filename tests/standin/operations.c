/* The stand-in's operations and their completions. Like a provider that asks for FI_CONTEXT2, it keeps what
 * it knows of an operation in the caller's context. */
#include "adapter.h"
#include <string.h>

typedef struct {
    void *self; /* while the operation is in flight */
    Region *region;
    char *end; /* of a receive's buffer */
    void *scribbled[5];
} Context;

_Static_assert(sizeof(Context) == sizeof(struct fi_context2), "it fills the room that the caller gives");

static Adapter *enter_endpoint(struct fid_ep *ep)
{
    return enter(CONTAINER(ep, Adapter, ep));
}

/* Returns whether the queue has room for another operation. */
static int begin(Adapter *a, Context *c, const void *buf, size_t length, void **desc, uint64_t access)
{
    if (access != FI_RECV && a->sends == profile->queue_size)
        return 0;
    if (c->self == c)
        breach("a context is used for two operations at once");
    *c = (Context){.self = c,
                   .region = check_buffer(a, buf, length, desc ? *desc : NULL, access),
                   .end = access == FI_RECV ? (char *)buf + length : NULL};
    memset(c->scribbled, 0xa5, sizeof c->scribbled);
    a->sends += !c->end;
    if (c->region)
        c->region->users++;
    return 1;
}

static void end(Adapter *a, Context *c)
{
    if (c->self != c)
        breach("a context has been changed or freed before its operation has ended");
    c->self = NULL;
    a->sends -= !c->end;
    if (c->region)
        c->region->users--;
}

static ssize_t started(Adapter *a, Context *c, ssize_t err)
{
    if (err)
        end(a, c);
    return leave(a, err);
}

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t length, fi_addr_t route)
{
    Adapter *a = enter_endpoint(ep);
    if (length > profile->inject_size)
        breach("%zu bytes are too many to inject", length);
    check_keys_in(a, buf, length);
    return leave(a, fi_inject(a->real.ep, buf, length, real_route(route)));
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    Adapter *a = enter_endpoint(ep);
    const struct iovec *iov = msg->msg_iov;
    if (!begin(a, msg->context, iov->iov_base, iov->iov_len, msg->desc, FI_SEND))
        return leave(a, -FI_EAGAIN);
    check_keys_in(a, iov->iov_base, iov->iov_len);
    const struct fi_msg real = {iov, NULL, 1, real_route(msg->addr), msg->context, 0};
    return started(a, msg->context, fi_sendmsg(a->real.ep, &real, flags));
}

static ssize_t receive(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    Adapter *a = enter_endpoint(ep);
    begin(a, msg->context, msg->msg_iov->iov_base, msg->msg_iov->iov_len, msg->desc, FI_RECV);
    const struct fi_msg real = {msg->msg_iov, NULL, 1, msg->addr, msg->context, 0};
    return started(a, msg->context, fi_recvmsg(a->real.ep, &real, flags));
}

struct fi_ops_msg message_calls = {
    .size = sizeof message_calls, .recvmsg = receive, .sendmsg = send_message, .inject = inject};

static ssize_t access_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags, uint64_t access)
{
    Adapter *a = enter_endpoint(ep);
    if (!begin(a, msg->context, msg->msg_iov->iov_base, msg->msg_iov->iov_len, msg->desc, access))
        return leave(a, -FI_EAGAIN);
    struct fi_rma_iov remote = *msg->rma_iov;
    remote.addr = real_offset(a, remote.addr, remote.key);
    const struct fi_msg_rma real = {msg->msg_iov, NULL, 1, real_route(msg->addr), &remote, 1,
                                    msg->context, 0};
    return started(a, msg->context, (access == FI_READ ? fi_readmsg : fi_writemsg)(a->real.ep, &real, flags));
}

static ssize_t read_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return access_remote(ep, msg, flags, FI_READ);
}

static ssize_t write_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return access_remote(ep, msg, flags, FI_WRITE);
}

struct fi_ops_rma access_calls = {
    .size = sizeof access_calls, .readmsg = read_remote, .writemsg = write_remote};

/* The other two forms are this one without a comparison, and without a result too. */
static ssize_t compare_atomic(struct fid_ep *ep, const struct fi_msg_atomic *msg,
                              const struct fi_ioc *compare, void **compare_desc, size_t compares,
                              struct fi_ioc *result, void **result_desc, size_t results, uint64_t flags)
{
    Adapter *a = enter_endpoint(ep);
    if (compares)
        check_buffer(a, compare->addr, compare->count, *compare_desc, FI_WRITE);
    if (results)
        check_buffer(a, result->addr, result->count, *result_desc, FI_READ);
    if (!begin(a, msg->context, msg->msg_iov->addr, msg->msg_iov->count, msg->desc, FI_WRITE))
        return leave(a, -FI_EAGAIN);
    struct fi_rma_ioc remote = *msg->rma_iov;
    struct fi_msg_atomic real = *msg;
    remote.addr = real_offset(a, remote.addr, remote.key);
    real.desc = NULL;
    real.addr = real_route(msg->addr);
    real.rma_iov = &remote;
    return started(a, msg->context,
                   compares
                       ? fi_compare_atomicmsg(a->real.ep, &real, compare, NULL, 1, result, NULL, 1, flags)
                   : results ? fi_fetch_atomicmsg(a->real.ep, &real, result, NULL, 1, flags)
                             : fi_atomicmsg(a->real.ep, &real, flags));
}

static ssize_t fetch_atomic(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *result,
                            void **desc, size_t results, uint64_t flags)
{
    return compare_atomic(ep, msg, NULL, NULL, 0, result, desc, results, flags);
}

static ssize_t write_atomic(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
    return fetch_atomic(ep, msg, NULL, NULL, 0, flags);
}

#define FORWARD(name, function)                                                                              \
    static int name(struct fid_ep *ep, enum fi_datatype type, enum fi_op op, size_t *count)                  \
    {                                                                                                        \
        return function(CONTAINER(ep, Adapter, ep)->real.ep, type, op, count);                               \
    }
FORWARD(write_valid, fi_atomicvalid)
FORWARD(fetch_valid, fi_fetch_atomicvalid)
FORWARD(compare_valid, fi_compare_atomicvalid)

struct fi_ops_atomic atomic_calls = {.size = sizeof atomic_calls,
                                     .writemsg = write_atomic,
                                     .readwritemsg = fetch_atomic,
                                     .compwritemsg = compare_atomic,
                                     .writevalid = write_valid,
                                     .readwritevalid = fetch_valid,
                                     .compwritevalid = compare_valid};

/* A long message may complete after the release of its buffer, and so with a context that has ended. */
static void complete(Adapter *a, Context *c, uint64_t flags)
{
    if (c && (flags & FI_MULTI_RECV || (!(flags & FI_RECV) && !c->end)))
        end(a, c);
}

/* The room holds what an earlier round has left there, for which a copy of the last message stands. */
static void split_release(Adapter *a, struct fi_cq_data_entry *entry)
{
    char *room = (char *)entry->buf + entry->len;
    const size_t left = ((Context *)entry->op_context)->end - room;
    memcpy(room, entry->buf, entry->len < left ? entry->len : left);
    a->release = (struct fi_cq_data_entry){entry->op_context, FI_MULTI_RECV, left, room, 0};
    entry->flags &= ~FI_MULTI_RECV;
}

static ssize_t read_queue(struct fid_cq *cq, void *buf, size_t most)
{
    Adapter *a = enter(CONTAINER(cq, Adapter, cq));
    struct fi_cq_data_entry *entries = buf;
    ssize_t count = 1;
    if (profile->habits & POLLS_RARELY && ++a->reads % 21)
        return leave(a, -FI_EAGAIN);
    if (a->release.op_context) {
        *entries = a->release;
        a->release.op_context = NULL;
    } else {
        count = fi_cq_read(a->real.cq, entries, profile->habits & DESCRIBES_ROOM ? 1 : most);
        if (count == 1 && profile->habits & DESCRIBES_ROOM && entries->flags & FI_MULTI_RECV && entries->len)
            split_release(a, entries);
    }
    for (ssize_t i = 0; i < count; i++)
        complete(a, entries[i].op_context, entries[i].flags);
    return leave(a, count);
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    Adapter *a = enter(CONTAINER(cq, Adapter, cq));
    ssize_t count = fi_cq_readerr(a->real.cq, entry, flags);
    if (count == 1)
        complete(a, entry->op_context, entry->flags);
    return leave(a, count);
}

struct fi_ops_cq queue_calls = {.size = sizeof queue_calls, .read = read_queue, .readerr = read_error};
