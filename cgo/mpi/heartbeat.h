/* Answers pings on a communicator from a standby thread, and keeps MPI's long transfers moving while Go does
 * not poll. MPI must be at MPI_THREAD_MULTIPLE. The caller owns the heartbeat, and keeps it in place, and the
 * communicator open, until it has been stopped. */
#ifndef WEFT_MPI_HEARTBEAT_H
#define WEFT_MPI_HEARTBEAT_H

#include "../standby/standby.h"
#include "weft_mpi.h"

#pragma GCC visibility push(hidden)

typedef struct {
    weft_duty duty;
    weft_handle comm;
    int ping_tag;      /* a ping is an empty message with this tag */
    char answer[8];    /* is sent back with the tag 0 */
    uint64_t interval; /* microseconds between looks for pings, while Go is polling */
    uint64_t looked_at;

    /* Go writes these with each poll. */
    uint64_t polls, transfers;
} weft_heartbeat;

/* Returns 0, or an errno value. */
int weft_heartbeat_start(weft_heartbeat *);

/* Stops one, or all if it is null. */
void weft_heartbeat_stop(weft_heartbeat *);

/* Waits for the calls that the thread is making. Its later ones keep to the last weft_mpi_restrict. */
void weft_heartbeat_sync(void);

#pragma GCC visibility pop

#endif
