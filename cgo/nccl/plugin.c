/* NCCL's network plugin, on connections.h. NCCL owns each listener, comm, registration and request until it
 * closes that, deregisters it or has seen it done. Its threads may call at once. */
#include "devices.h"
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

_Static_assert(sizeof(weft_net_handle) <= NCCL_HANDLE_BYTES, "NCCL has no more room for it");

/* A listener, or either end of a connection. */
typedef struct {
    Node node; /* among those that are connecting */
    Device *device;
    weft_listener *listener;
    weft_connection *connection;
    weft_net_handle handle;
    Node requests;
} Comm;

typedef struct {
    Node node;
    Device *device;
    weft_net_op *op;
} Request;

/* Unlocks the device, and returns the result for one of Weft's errors. */
static int leave(Device *d, const char *call, int error)
{
    pthread_mutex_unlock(&d->lock);
    switch (-error) {
    case 0:
        return NCCL_SUCCESS;
    case EBADMSG:
        return weft_complain(NCCL_INVALID_ARGUMENT, "%s: the handle is damaged, or is not Weft's", call);
    case EINVAL:
        return weft_complain(
            NCCL_INVALID_ARGUMENT,
            "%s: wrong kind of comm, wrong number of buffers, or a buffer outside its registration", call);
    case ENOTSUP:
        return weft_complain(NCCL_INVALID_ARGUMENT, "%s: provider %s takes no device memory here", call,
                             d->about.provider.name);
    case EMSGSIZE:
        return weft_complain(NCCL_INVALID_USAGE,
                             "%s: a send is larger than its receive; do all ranks make the same call?", call);
    case ECONNREFUSED:
        return weft_complain(NCCL_REMOTE_ERROR, "%s: the handle is stale: its listener has closed", call);
    case EPIPE:
        return weft_complain(NCCL_REMOTE_ERROR, "%s: the peer has closed", call);
    case ENOMEM:
    case EFAULT:
        return weft_complain(NCCL_SYSTEM_ERROR, "%s: %s", call, weft_strerror(error));
    default:
        return weft_complain(NCCL_REMOTE_ERROR, "%s: the peer is lost, or cannot be reached: %s", call,
                             weft_strerror(error));
    }
}

static Device *enter(Device *d)
{
    pthread_mutex_lock(&d->lock);
    return d;
}

static int progress(Device *d)
{
    atomic_store_explicit(&d->polled, 1, memory_order_relaxed);
    int n = weft_net_poll(d->net);
    return n < 0 ? n : 0;
}

static int missing(const char *call)
{
    return weft_complain(NCCL_INVALID_ARGUMENT, "%s: an argument is null", call);
}

static Comm *new_comm(Device *d)
{
    Comm *c = weft_pool_take(&d->pool, sizeof *c);
    if (c) {
        *c = (Comm){.device = d};
        list_init(&c->node);
        list_init(&c->requests);
    }
    return c;
}

static void free_request(Request *r)
{
    list_remove(&r->node);
    weft_net_release(r->op);
    weft_pool_give(&r->device->pool, r, sizeof *r);
}

/* NCCL frees its buffers next, so after an abort this waits for the messages that are on their way into or
 * out of them. */
static void free_comm(Comm *c)
{
    Device *d = c->device;
    if (c->listener)
        weft_net_unlisten(c->listener);
    if (c->connection)
        weft_net_disconnect(c->connection);
    while (!list_empty(&c->requests)) {
        Request *r = OWNER(c->requests.next, Request, node);
        if (r->op->done) {
            free_request(r);
        } else if (progress(d) == 0) {
            pthread_mutex_unlock(&d->lock);
            sched_yield();
            enter(d);
        } else {
            list_remove(&r->node);
        }
    }
    list_remove(&c->node);
    weft_pool_give(&d->pool, c, sizeof *c);
}

static int close_comm(void *comm)
{
    if (!comm)
        return NCCL_SUCCESS;
    Device *d = enter(((Comm *)comm)->device);
    free_comm(comm);
    return leave(d, "close", 0);
}

static int count_devices(int *count)
{
    if (!count)
        return missing("devices");
    *count = weft_devices_count();
    return NCCL_SUCCESS;
}

static int properties12(int index, Properties12 *p)
{
    Device *d = weft_device_at(index);
    if (!d || !p)
        return NCCL_INVALID_ARGUMENT;
    weft_device *a = &d->about;
    *p = (Properties12){.name = a->provider.domain,
                        .pciPath = *a->pci_path ? a->pci_path : NULL,
                        .guid = a->guid,
                        .ptrSupport = NCCL_HOST_POINTER |
                                      (a->provider.can & WEFT_CAN_DEVICE_MEMORY ? NCCL_CUDA_POINTER : 0),
                        .speed = a->megabits ? a->megabits : 10000,
                        .maxComms = 1 << 16,
                        .maxRecvs = WEFT_MAX_GROUP,
                        .vProps = {1, {index}},
                        .maxP2pBytes = 1 << 30,
                        .maxCollBytes = 1 << 30,
                        .maxMultiRequestSize = 1,
                        .railId = -1,
                        .planeId = -1};
    return NCCL_SUCCESS;
}

static int properties6(int index, Properties6 *old)
{
    Properties12 p;
    int result = old ? properties12(index, &p) : missing("getProperties");
    if (result == NCCL_SUCCESS)
        *old = (Properties6){p.name, p.pciPath, p.guid,     p.ptrSupport, p.speed,
                             p.port, p.latency, p.maxComms, p.maxRecvs};
    return result;
}

static int listen6(int index, void *handle, void **listener)
{
    if (!handle || !listener)
        return missing("listen");
    Device *d = weft_device_enter(index);
    if (!d)
        return NCCL_SYSTEM_ERROR;
    Comm *c = new_comm(d);
    if (c && !(c->listener = weft_net_listen(d->net, &c->handle))) {
        free_comm(c);
        c = NULL;
    }
    if ((*listener = c))
        memcpy(handle, &c->handle, sizeof c->handle);
    return leave(d, "listen", c ? 0 : -ENOMEM);
}

/* It is called again and again with the same handle, by which it finds what it has begun. */
static int connect6(int index, void *handle, void **comm)
{
    if (!handle || !comm)
        return missing("connect");
    Device *d = weft_device_enter(index);
    if (!d)
        return NCCL_SYSTEM_ERROR;
    Comm *c = NULL;
    int status = progress(d);
    EACH (node, &d->connecting) {
        if (!c && memcmp(&OWNER(node, Comm, node)->handle, handle, sizeof c->handle) == 0)
            c = OWNER(node, Comm, node);
    }
    if (!c && !status && (c = new_comm(d))) {
        memcpy(&c->handle, handle, sizeof c->handle);
        list_insert(&d->connecting, &c->node);
        status = weft_net_connect(d->net, &c->handle, &c->connection);
    }
    status = status ? status : c ? weft_net_status(c->connection) : -ENOMEM;
    if ((*comm = status == WEFT_DONE ? c : NULL))
        list_remove(&c->node);
    else if (c && status < 0)
        free_comm(c);
    return leave(d, "connect", status < 0 ? status : 0);
}

static int accept6(void *listener, void **comm)
{
    Comm *l = listener;
    if (!l || !l->listener || !comm)
        return missing("accept");
    Device *d = enter(l->device);
    Comm *c = new_comm(d);
    int err = c ? progress(d) : -ENOMEM;
    if (c && (err || !(c->connection = weft_net_accept(l->listener)))) {
        free_comm(c);
        c = NULL;
    }
    *comm = c;
    return leave(d, "accept", err);
}

static int register12(void *comm, void *data, size_t size, int type, void **memory)
{
    if (!comm || !memory)
        return missing("regMr");
    Device *d = enter(((Comm *)comm)->device);
    return leave(d, "regMr",
                 weft_net_register(d->net, data, size, type != NCCL_HOST_POINTER, (weft_memory **)memory));
}

static int deregister(void *comm, void *memory)
{
    if (!comm)
        return missing("deregMr");
    Device *d = enter(((Comm *)comm)->device);
    weft_net_deregister(memory);
    return leave(d, "deregMr", 0);
}

static int send_one(weft_connection *c, const weft_part *part, int count, weft_net_op **op)
{
    (void)count;
    return weft_net_send(c, part, op);
}

/* Only one of the two kinds of sizes is there. */
static int start(const char *call, int (*begin)(weft_connection *, const weft_part *, int, weft_net_op **),
                 Comm *c, int n, void **data, const int *short_sizes, const size_t *sizes, const int *tags,
                 void **memories, void **request)
{
    weft_part parts[WEFT_MAX_GROUP];
    if (!c || !c->connection || !data || !(short_sizes || sizes) || !request)
        return missing(call);
    int err = n < 1 || n > WEFT_MAX_GROUP ? -EINVAL : 0;
    for (int i = 0; i < n && !err; i++) {
        parts[i] = (weft_part){data[i], sizes ? sizes[i] : (size_t)short_sizes[i], tags ? tags[i] : 0,
                               memories ? memories[i] : NULL};
        err = parts[i].length > INT_MAX ? -EINVAL : 0; /* test could not report it */
    }
    Device *d = enter(c->device);
    Request *r = err ? NULL : weft_pool_take(&d->pool, sizeof *r);
    err = err ? err : r ? begin(c->connection, parts, n, &r->op) : -ENOMEM;
    if (r && (err || !r->op)) {
        weft_pool_give(&d->pool, r, sizeof *r);
        r = NULL;
    }
    if ((*request = r)) {
        r->device = d;
        list_insert(&c->requests, &r->node);
    }
    return leave(d, call, err);
}

static int send12(void *comm, void *data, size_t size, int tag, void *memory, void *profile, void **request)
{
    (void)profile;
    return start("isend", send_one, comm, 1, &data, NULL, &size, &tag, &memory, request);
}

static int receive12(void *comm, int n, void **data, size_t *sizes, int *tags, void **memories,
                     void **profiles, void **request)
{
    (void)profiles;
    return start("irecv", weft_net_recv, comm, n, data, NULL, sizes, tags, memories, request);
}

static int receive6(void *comm, int n, void **data, int *sizes, int *tags, void **memories, void **request)
{
    return start("irecv", weft_net_recv, comm, n, data, sizes, NULL, tags, memories, request);
}

static int flush(void *comm, int n, void **data, int *sizes, void **memories, void **request)
{
    return start("iflush", weft_net_flush, comm, n, data, sizes, NULL, NULL, memories, request);
}

static int test(void *request, int *done, int *sizes)
{
    Request *r = request;
    if (!r || !done)
        return missing("test");
    Device *d = enter(r->device);
    int err = r->op->done ? 0 : progress(d);
    if ((*done = r->op->done)) {
        for (int i = 0; sizes && i < r->op->count; i++)
            sizes[i] = r->op->sizes[i];
        err = r->op->error;
        free_request(r);
    }
    return leave(d, "test", err);
}

static int register6(void *comm, void *data, int size, int type, void **memory)
{
    return register12(comm, data, size, type, memory);
}

static int send6(void *comm, void *data, int size, int tag, void *memory, void **request)
{
    return send12(comm, data, size, tag, memory, NULL, request);
}

static int init12(void **context, uint64_t communicator, void *config, Logger *logger, void *profiler)
{
    static char one; /* communicators share all that there is */
    (void)communicator, (void)config, (void)profiler;
    if (context)
        *context = &one;
    return weft_devices_start(logger);
}

static int finalize(void *context)
{
    (void)context;
    return weft_devices_stop();
}

static int listen12(void *context, int index, void *handle, void **listener)
{
    (void)context;
    return listen6(index, handle, listener);
}

static int connect12(void *context, int index, void *handle, void **comm, void **offload)
{
    (void)context, (void)offload;
    return connect6(index, handle, comm);
}

static int accept12(void *listener, void **comm, void **offload)
{
    (void)offload;
    return accept6(listener, comm);
}

#define COMMON                                                                                               \
    .name = "Weft", .devices = count_devices, .deregMr = deregister, .iflush = flush, .test = test,          \
    .closeSend = close_comm, .closeRecv = close_comm, .closeListen = close_comm

Plugin6 ncclNetPlugin_v6 = {COMMON,
                            .init = weft_devices_start,
                            .getProperties = properties6,
                            .listen = listen6,
                            .connect = connect6,
                            .accept = accept6,
                            .regMr = register6,
                            .isend = send6,
                            .irecv = receive6};
Plugin12 ncclNetPlugin_v12 = {COMMON,
                              .init = init12,
                              .getProperties = properties12,
                              .listen = listen12,
                              .connect = connect12,
                              .accept = accept12,
                              .regMr = register12,
                              .isend = send12,
                              .irecv = receive12,
                              .finalize = finalize};
