/* For Go, which pays for each trip into C: weft_port_batch starts an operation and then polls, in one. It
 * polls up to tries times, until something completes or *stop is not 0. */
#ifndef WEFT_BATCH_H
#define WEFT_BATCH_H

#include "connections.h"
#include "driver.h"
#include "port.h"
#include "weft_fabric.h"

enum { WEFT_BATCH = 64 };
enum { WEFT_JUST_POLL, WEFT_SEND_NOW, WEFT_SEND_MORE, WEFT_RECEIVE, WEFT_ACCESS };

/* C's memory for one operation. */
typedef struct {
    weft_request request;
    weft_access access;
    _Alignas(16) char words[WEFT_ATOMIC_BYTES];
} weft_task;

typedef struct {
    int count; /* of the cookies, or an error */
    int backlog;
    uint64_t events;
} weft_batch;

/* The port and the task come as integers, or cgo would search Go's heap for them in each call. */
static inline weft_batch weft_port_batch(uintptr_t port_at, int action, uintptr_t task_at, char *buf,
                                         int tries, const int32_t *stop, uint64_t *cookies)
{
    weft_port *port = (weft_port *)port_at;
    weft_task *task = (weft_task *)task_at;
    weft_request *done[WEFT_BATCH];
    int n = 0;
    if (action != WEFT_JUST_POLL) {
        weft_request *r = done[0] = &task->request;
        r->buf = buf;
        n = WEFT_DONE == (action == WEFT_RECEIVE  ? weft_port_recv(port, r)
                          : action == WEFT_ACCESS ? weft_port_access(port, r, &task->access)
                                                  : weft_port_send(port, r, action == WEFT_SEND_MORE));
    }
    while (n == 0 && tries-- > 0) {
        n = weft_port_poll(port, done, WEFT_BATCH);
        tries = __atomic_load_n(stop, __ATOMIC_RELAXED) ? 0 : tries;
    }
    for (int i = 0; i < n; i++)
        cookies[i] = done[i]->cookie;
    weft_port_load load = weft_port_activity(port);
    return (weft_batch){n, load.backlog, load.events};
}

typedef struct {
    weft_net_op *op;
    int error, backlog;
} weft_started;

/* The verb is 0 to send, 1 to receive and 2 to flush. */
static inline weft_started weft_net_start(weft_connection *c, weft_port *port, int verb, char *parts,
                                          int count)
{
    const weft_part *p = (const weft_part *)(void *)parts;
    weft_started s = {0};
    s.error = verb == 0 ? weft_net_send(c, p, &s.op)
                        : (verb == 1 ? weft_net_recv : weft_net_flush)(c, p, count, &s.op);
    s.backlog = weft_port_activity(port).backlog;
    return s;
}

/* A net has no cookies. */
static inline weft_batch weft_net_batch(weft_net *net, weft_port *port)
{
    int n = weft_net_poll(net);
    weft_port_load load = weft_port_activity(port);
    return (weft_batch){n < 0 ? n : 0, load.backlog, load.events};
}

/* Go cannot call through a pointer. The port is the one that is open on the driver. */

static inline int weft_driver_expose(weft_port *port, weft_driver *d, char *buf, size_t length, int access,
                                     weft_region *region)
{
    HOLD(weft_port_gate(port));
    return d->calls->expose(d, buf, length, access, region);
}

static inline size_t weft_driver_atomic_limit(weft_port *port, weft_driver *d, int verb, int datatype,
                                              int operation)
{
    HOLD(weft_port_gate(port));
    return d->calls->atomic_limit(d, verb, datatype, operation);
}

static inline void weft_driver_withdraw(weft_port *port, weft_driver *d, weft_region *region)
{
    HOLD(weft_port_gate(port));
    d->calls->withdraw(d, region);
}

#endif
