/* The duty of heartbeat.h. It owns no memory. */
#include "internal.h"

#include "heartbeat.h"

/* A probe that takes longer than this many microseconds has copied a piece of a long message. */
enum { SLOW_PROBE = 8 };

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

static int turn(weft_duty *duty, int absent)
{
    weft_heartbeat *h = (weft_heartbeat *)duty;
    uint64_t now = weft_standby_now();
    if (!absent && now - h->looked_at < h->interval)
        return 0;
    h->looked_at = now;
    while (answer_ping(h))
        continue;
    if (!absent || !__atomic_load_n(&h->transfers, __ATOMIC_RELAXED))
        return 0;

    /* MPI does not say that it has moved data, but it shows in the time that a probe with warm caches takes.
     */
    now = weft_standby_now();
    answer_ping(h);
    return weft_standby_now() - now > SLOW_PROBE;
}

int weft_heartbeat_start(weft_heartbeat *h)
{
    h->duty = (weft_duty){.turn = turn, .polls = &h->polls};
    h->looked_at = weft_standby_now();
    return weft_standby_add(&standby, &h->duty);
}

void weft_heartbeat_stop(weft_heartbeat *h)
{
    weft_standby_remove(&standby, h ? &h->duty : NULL);
}

void weft_heartbeat_sync(void)
{
    weft_standby_sync(&standby);
}
