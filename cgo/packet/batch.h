/* For Go, which pays for each trip into C: these start an operation and then poll, in one. They poll up to
 * tries times, until something completes or *stop is not 0. */
#ifndef WEFT_BATCH_H
#define WEFT_BATCH_H

#include "weft_fabric.h"
#include "weft_port.h"

enum { WEFT_BATCH = 64 };
enum { WEFT_JUST_POLL, WEFT_SEND_NOW, WEFT_SEND_MORE, WEFT_RECEIVE };

typedef struct {
    int count; /* of the cookies, or an error */
    int backlog;
    uint64_t events;
} weft_batch;

static inline weft_batch weft_port_batch(weft_port *port, int action, weft_request *r, char *buf, int tries,
                                         const int32_t *stop, uint64_t *cookies)
{
    weft_request *done[WEFT_BATCH];
    int n = 0;
    if (action != WEFT_JUST_POLL) {
        done[0] = r;
        r->buf = buf;
        n = WEFT_DONE == (action == WEFT_RECEIVE ? weft_port_recv(port, r)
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

/* One operation of an endpoint, with what it may need. */
typedef struct {
    weft_op op;
    weft_region region; /* of its buffer, where the provider asks for one */
    _Alignas(16) char words[WEFT_ATOMIC_BYTES];
} weft_task;

static inline void weft_task_release(weft_driver *d, weft_task *t)
{
    if (t->region.handle)
        d->calls->withdraw(d, &t->region);
}

static inline int weft_task_post(weft_driver *d, weft_task *t, char *buf)
{
    int reads = t->op.verb == WEFT_OP_SEND || t->op.verb == WEFT_OP_SEND_TAGGED ||
                t->op.verb == WEFT_OP_WRITE || t->op.verb == WEFT_OP_ATOMIC;
    t->op.buf = buf;
    int err = d->needs_local && t->op.length && !t->region.handle
                  ? d->calls->expose(d, buf, t->op.length, reads ? WEFT_CONSTANT : WEFT_LOCAL, &t->region)
                  : 0;
    t->op.local = t->region.local;
    return err ? err : d->calls->post(d, &t->op);
}

static inline int weft_driver_batch(weft_driver *d, uint64_t *completions, int tries, const int32_t *stop)
{
    int n;
    do
        n = d->calls->poll(d, (weft_completion *)(void *)completions, WEFT_BATCH);
    while (n == 0 && --tries > 0 && !__atomic_load_n(stop, __ATOMIC_RELAXED));
    return n;
}

/* Go cannot call through a pointer. */

static inline int weft_driver_insert(weft_driver *d, const weft_address *address, uint64_t *route)
{
    return d->calls->insert(d, address, route);
}

static inline int weft_driver_expose(weft_driver *d, char *buf, size_t length, int access,
                                     weft_region *region)
{
    return d->calls->expose(d, buf, length, access, region);
}

static inline void weft_driver_withdraw(weft_driver *d, weft_region *region)
{
    d->calls->withdraw(d, region);
}

static inline void weft_driver_close(weft_driver *d)
{
    d->calls->close(d);
}

#endif
