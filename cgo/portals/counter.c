/* Counters, and what they trigger. A counter owns its triggers, in the order of their thresholds, until they
 * are due. */
#include "internal.h"

typedef struct {
    Object object;
    ptl_ct_event_t value;
    Node triggers;
} Counter;

static void changed(Counter *c)
{
    weft_portals.changed = 1;
    while (!list_empty(&c->triggers) &&
           OWNER(c->triggers.next, Trigger, node)->threshold <= c->value.success + c->value.failure) {
        Node *first = c->triggers.next;
        list_remove(first);
        list_insert(&weft_triggers_due, first);
    }
}

int weft_trigger_add(Trigger *t, ptl_handle_ct_t handle, ptl_size_t threshold)
{
    Counter *c = weft_object_find(handle, COUNTER);
    int err = !c || c->object.ni != t->ni                          ? PTL_ARG_INVALID
              : t->ni->triggers >= t->ni->limits.max_triggered_ops ? PTL_NO_SPACE
                                                                   : PTL_OK;
    if (err) {
        t->act(t, 1);
        return err;
    }
    Node *before = &c->triggers;
    while (before->prev != &c->triggers && OWNER(before->prev, Trigger, node)->threshold > threshold)
        before = before->prev;
    t->threshold = threshold;
    t->ni->triggers++;
    list_insert(before, &t->node);
    changed(c);
    return PTL_OK;
}

static int update(ptl_handle_ct_t handle, ptl_ct_event_t value, int adding)
{
    Counter *c = weft_object_find(handle, COUNTER);
    if (!c || (adding && value.success && value.failure))
        return PTL_ARG_INVALID;
    c->value =
        adding ? (ptl_ct_event_t){c->value.success + value.success, c->value.failure + value.failure} : value;
    changed(c);
    return PTL_OK;
}

void weft_counter_count(const Reporter *r, int failed, ptl_size_t bytes)
{
    update(r->counter,
           (ptl_ct_event_t){failed                               ? 0
                            : r->options & PTL_ME_EVENT_CT_BYTES ? bytes
                                                                 : 1,
                            failed != 0},
           1);
}

int PtlCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value)
{
    return LOCKED(update(ct, value, 0));
}

int PtlCTInc(ptl_handle_ct_t ct, ptl_ct_event_t increment)
{
    return LOCKED(update(ct, increment, 1));
}

typedef struct {
    Trigger trigger;
    ptl_handle_ct_t counter;
    ptl_ct_event_t value;
    int adding;
} Update;

static void act(Trigger *t, int cancelled)
{
    Update *u = OWNER(t, Update, trigger);
    if (!cancelled)
        update(u->counter, u->value, u->adding);
    weft_pool_give(&weft_portals.pool, u, sizeof *u);
}

static int defer(ptl_handle_ct_t ct, ptl_ct_event_t value, int adding, ptl_handle_ct_t trigger,
                 ptl_size_t threshold)
{
    Counter *c = weft_object_find(ct, COUNTER);
    if (!c || (adding && value.success && value.failure))
        return PTL_ARG_INVALID;
    Update *u = weft_pool_take(&weft_portals.pool, sizeof *u);
    if (!u)
        return PTL_NO_SPACE;
    *u = (Update){{.ni = c->object.ni, .act = act}, ct, value, adding};
    return weft_trigger_add(&u->trigger, trigger, threshold);
}

int PtlTriggeredCTInc(ptl_handle_ct_t ct, ptl_ct_event_t increment, ptl_handle_ct_t trigger,
                      ptl_size_t threshold)
{
    return LOCKED(defer(ct, increment, 1, trigger, threshold));
}

int PtlTriggeredCTSet(ptl_handle_ct_t ct, ptl_ct_event_t value, ptl_handle_ct_t trigger, ptl_size_t threshold)
{
    return LOCKED(defer(ct, value, 0, trigger, threshold));
}

static int allocate(Interface *ni, ptl_handle_ct_t *made)
{
    if (!ni || !made)
        return PTL_ARG_INVALID;
    Counter *c = weft_object_new(ni, COUNTER, sizeof *c, ni->limits.max_cts);
    if (!c)
        return PTL_NO_SPACE;
    list_init(&c->triggers);
    *made = c->object.handle;
    return PTL_OK;
}

int PtlCTAlloc(ptl_handle_ni_t ni, ptl_handle_ct_t *made)
{
    return LOCKED(allocate(weft_object_find(ni, INTERFACE), made));
}

static int cancel(Counter *c, int freeing)
{
    if (!c)
        return PTL_ARG_INVALID;
    while (weft_trigger_end_first(&c->triggers, 1))
        continue;
    if (freeing)
        weft_object_free(&c->object, sizeof *c);
    return PTL_OK;
}

void weft_counter_free(void *counter)
{
    cancel(counter, 1);
}

int PtlCTCancelTriggered(ptl_handle_ct_t ct)
{
    return LOCKED(cancel(weft_object_find(ct, COUNTER), 0));
}

int PtlCTFree(ptl_handle_ct_t ct)
{
    return LOCKED(cancel(weft_object_find(ct, COUNTER), 1));
}

static int get(ptl_handle_ct_t ct, ptl_ct_event_t *value)
{
    Counter *c = weft_object_find(ct, COUNTER);
    if (!c || !value)
        return PTL_ARG_INVALID;
    weft_poll();
    *value = c->value;
    return PTL_OK;
}

int PtlCTGet(ptl_handle_ct_t ct, ptl_ct_event_t *value)
{
    return LOCKED(get(ct, value));
}

struct search {
    const ptl_handle_ct_t *handles;
    const ptl_size_t *tests;
    unsigned size, *which;
    ptl_ct_event_t *value;
};

static int look(void *arg)
{
    const struct search *s = arg;
    int result = PTL_CT_NONE_REACHED;
    if (weft_portals.aborted)
        return PTL_ABORTED;
    if (!s->handles || !s->tests || !s->size || !s->value || !s->which)
        return PTL_ARG_INVALID;
    for (unsigned i = 0; i < s->size; i++) {
        Counter *c = weft_object_find(s->handles[i], COUNTER);
        if (!c)
            return PTL_ARG_INVALID;
        if (result && (c->value.success >= s->tests[i] || c->value.failure)) {
            *s->value = c->value;
            *s->which = i;
            result = PTL_OK;
        }
    }
    return result;
}

int PtlCTPoll(const ptl_handle_ct_t *cts, const ptl_size_t *tests, unsigned size, ptl_time_t timeout,
              ptl_ct_event_t *value, unsigned *which)
{
    struct search s = {cts, tests, size, which, value};
    return LOCKED(weft_await(look, &s, PTL_CT_NONE_REACHED, timeout));
}

int PtlCTWait(ptl_handle_ct_t ct, ptl_size_t test, ptl_ct_event_t *value)
{
    return PtlCTPoll(&ct, &test, 1, PTL_TIME_FOREVER, value, &(unsigned){0});
}
