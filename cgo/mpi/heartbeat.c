/* The duty of heartbeat.h. It owns no memory. */
#include "internal.h"

#include "heartbeat.h"

enum {
    SLOW_CALL = 2,  /* the least microseconds that a piece of a long message adds to a call */
    COLD_CALL = 50, /* the most that cold caches add */
    MAX_TURN = 500, /* how long other duties may be kept waiting */
    QUICK_RUN = 8,  /* how many calls in a row must be quick for MPI to count as idle */
};

static weft_standby standby = WEFT_STANDBY_INITIALIZER;
static const int32_t never = 0;

/* Returns whether there was a ping. If answering fails, its sender finds this rank lost. */
static int answer_ping(weft_heartbeat *h)
{
    /* Open MPI makes progress only after a probe has failed, so it takes two to see a new message. */
    weft_result ping = weft_mpi_improbe(WEFT_ANY, h->ping_tag, h->comm, 2, &never);
    if (!ping.handle)
        return 0;
    const weft_handle byte = weft_mpi_predefined("BYTE").handle;
    weft_result taken = weft_mpi_imrecv(NULL, 0, byte, ping.handle, 1, &never);
    weft_result sent =
        weft_mpi_isend(h->answer, sizeof h->answer, byte, ping.source, 0, h->comm, 0, 1, &never);

    /* No rank closes the communicator before every ping has had its answer, so both are complete by then. */
    if (taken.handle)
        weft_mpi_request_free(taken.handle);
    if (sent.handle)
        weft_mpi_request_free(sent.handle);
    return 1;
}

/* Returns whether it has taken a message. If a probe fails, so will Go's, which reports that. */
static int match_offers(weft_heartbeat *h)
{
    int taken = 0;
    for (uint32_t i = 0; i < __atomic_load_n(&h->offered, __ATOMIC_ACQUIRE); i++) {
        weft_offer *o = &h->offers[i];
        if (o->message)
            continue;
        weft_result r = weft_mpi_improbe(o->source, o->tag, o->comm, 2, &never);
        if (!r.handle)
            continue;
        o->message = r.handle;
        o->length = r.value;
        if (o->length <= o->size) {
            r = weft_mpi_imrecv((char *)o->buf, o->count, o->type, o->message, 0, &never);
            o->request = r.handle;
            o->err = r.err;
        }
        taken = 1;
    }
    return taken;
}

static void drive(weft_heartbeat *h)
{
    if (h->request)
        weft_mpi_test(h->request, 0, 1, &never);
    else
        answer_ping(h);
}

/* Drives MPI for as long as it moves data, within reason, and returns whether it has. MPI does not say so,
 * but it shows in the time that a call with warm caches takes. */
static int advance(weft_heartbeat *h)
{
    const uint64_t start = weft_standby_now();
    drive(h);
    uint64_t last = weft_standby_now();
    int slow = last - start > COLD_CALL ? 2 : 0;
    for (int quick = 0; quick < QUICK_RUN && last - start < MAX_TURN; quick++) {
        drive(h);
        const uint64_t now = weft_standby_now(), took = now - last;
        last = now;
        if (took < h->fastest)
            h->fastest = took;
        if (took > 4 * h->fastest + SLOW_CALL) {
            slow++;
            quick = 0;
        }
    }
    return slow > 1; /* one may be an interrupt */
}

static int turn(weft_duty *duty, int absent)
{
    weft_heartbeat *h = (weft_heartbeat *)duty;
    uint64_t now = weft_standby_now();
    if (!h->request && (absent || now - h->looked_at >= h->interval)) {
        h->looked_at = now;
        while (answer_ping(h))
            continue;
    }
    if (!absent || !__atomic_load_n(&h->transfers, __ATOMIC_RELAXED))
        return 0;
    const int matched = match_offers(h);
    return advance(h) || matched;
}

int weft_heartbeat_start(weft_heartbeat *h)
{
    h->duty = (weft_duty){.turn = turn, .polls = &h->polls, .eager = h->request != 0};
    h->fastest = MAX_TURN;
    h->looked_at = weft_standby_now();
    return weft_standby_add(&standby, &h->duty);
}

void weft_heartbeat_stop(weft_heartbeat *h)
{
    weft_standby_remove(&standby, h ? &h->duty : NULL);
}

void weft_heartbeat_wake(void)
{
    weft_standby_wake(&standby);
}

void weft_heartbeat_sync(void)
{
    weft_standby_sync(&standby);
}
