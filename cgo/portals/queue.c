/* Event queues. Each is a ring that overwrites its oldest event at the limit, and grows past that for events
 * that flow control has promised to keep. */
#include "internal.h"
#include <stdlib.h>

enum { MAX_EVENTS = 1 << 26 };

static ptl_event_t *event_at(Queue *q, size_t i)
{
    i += q->first;
    return &q->events[i < q->room ? i : i - q->room];
}

static void pop(Queue *q)
{
    q->first = --q->used == 0 || q->first + 1 == q->room ? 0 : q->first + 1;
}

static int grow(Queue *q)
{
    ptl_event_t *more = malloc(2 * q->room * sizeof *more);
    if (!more)
        return 0;
    for (size_t i = 0; i < q->used; i++)
        more[i] = *event_at(q, i);
    free(q->events);
    q->events = more;
    q->first = 0;
    q->room *= 2;
    return 1;
}

void weft_queue_post(ptl_handle_eq_t handle, const ptl_event_t *event, int kept)
{
    Queue *q = weft_object_find(handle, QUEUE);
    if (!q)
        return;
    if (kept ? q->used == q->room && !grow(q) : q->used >= q->limit) {
        pop(q);
        q->dropped = 1;
    }
    *event_at(q, q->used++) = *event;
    weft_portals.changed = 1;
}

static int allocate(Interface *ni, ptl_size_t count, ptl_handle_eq_t *made)
{
    if (!ni || !made || !count)
        return PTL_ARG_INVALID;
    Queue *q = count <= MAX_EVENTS ? weft_object_new(ni, QUEUE, sizeof *q, ni->limits.max_eqs) : NULL;
    if (!q)
        return PTL_NO_SPACE;
    if (!(q->events = malloc(count * sizeof *q->events))) {
        weft_queue_free(q);
        return PTL_NO_SPACE;
    }
    q->limit = q->room = count;
    *made = q->object.handle;
    return PTL_OK;
}

int PtlEQAlloc(ptl_handle_ni_t ni, ptl_size_t count, ptl_handle_eq_t *made)
{
    return LOCKED(allocate(weft_object_find(ni, INTERFACE), count, made));
}

void weft_queue_free(void *queue)
{
    Queue *q = queue;
    free(q->events);
    weft_object_free(&q->object, sizeof *q);
}

static int release(Queue *q)
{
    if (q)
        weft_queue_free(q);
    return q ? PTL_OK : PTL_ARG_INVALID;
}

int PtlEQFree(ptl_handle_eq_t eq)
{
    return LOCKED(release(weft_object_find(eq, QUEUE)));
}

struct search {
    const ptl_handle_eq_t *handles;
    unsigned size, *which;
    ptl_event_t *event;
    int abortable;
};

static int look(void *arg)
{
    static unsigned turn;
    const struct search *s = arg;
    Queue *found = NULL;
    if (s->abortable && weft_portals.aborted)
        return PTL_ABORTED;
    if (!s->handles || !s->size || !s->event || !s->which)
        return PTL_ARG_INVALID;
    for (unsigned i = 0, at = s->size > 1 ? turn++ % s->size : 0; i < s->size;
         i++, at = at + 1 < s->size ? at + 1 : 0) {
        Queue *q = weft_object_find(s->handles[at], QUEUE);
        if (!q)
            return PTL_ARG_INVALID;
        if (!found && q->used) {
            found = q;
            *s->which = at;
        }
    }
    if (!found)
        return PTL_EQ_EMPTY;
    *s->event = *event_at(found, 0);
    pop(found);
    int dropped = found->dropped;
    found->dropped = 0;
    return dropped ? PTL_EQ_DROPPED : PTL_OK;
}

int PtlEQGet(ptl_handle_eq_t eq, ptl_event_t *event)
{
    struct search s = {&eq, 1, &(unsigned){0}, event, 0};
    return LOCKED(weft_await(look, &s, PTL_EQ_EMPTY, 0));
}

int PtlEQPoll(const ptl_handle_eq_t *eqs, unsigned size, ptl_time_t timeout, ptl_event_t *event,
              unsigned *which)
{
    struct search s = {eqs, size, which, event, 1};
    return LOCKED(weft_await(look, &s, PTL_EQ_EMPTY, timeout));
}

int PtlEQWait(ptl_handle_eq_t eq, ptl_event_t *event)
{
    return PtlEQPoll(&eq, 1, PTL_TIME_FOREVER, event, &(unsigned){0});
}
