/* Answers pings on a communicator from a standby thread, and keeps MPI's long transfers moving while Go does
 * not poll. MPI must be at MPI_THREAD_MULTIPLE. The caller owns the heartbeat, and keeps it in place, and the
 * communicator open, until it has been stopped. */
#ifndef WEFT_MPI_HEARTBEAT_H
#define WEFT_MPI_HEARTBEAT_H

#include "../standby/standby.h"
#include "weft_mpi.h"

#pragma GCC visibility push(hidden)

enum { WEFT_MAX_OFFERS = 32 };

/* A receive that has not been given to MPI, since its message must be seen to fit first. */
typedef struct {
    weft_handle comm, type;
    uintptr_t buf;
    int64_t size, count;
    int source, tag;

    /* The thread sets these once it has taken a message. It receives only one that fits. */
    weft_handle message, request;
    int64_t length;
    int err;
} weft_offer;

typedef struct {
    weft_duty duty;
    weft_handle comm;
    int ping_tag;      /* a ping is an empty message with this tag */
    char answer[8];    /* is sent back with the tag 0 */
    uint64_t interval; /* microseconds between looks for pings, while Go is polling */
    /* If this is set there are no pings, and the duty is eager. It is a request that never completes. */
    weft_handle request;
    uint64_t looked_at, fastest;

    /* Go writes these with each poll. */
    uint64_t polls, transfers;

    /* The first so many offers are the thread's. Go fills one in before it raises the count, and takes them
     * all back by clearing the count and calling weft_heartbeat_sync. */
    uint32_t offered;
    weft_offer offers[WEFT_MAX_OFFERS];
} weft_heartbeat;

/* Returns 0, or an errno value. */
int weft_heartbeat_start(weft_heartbeat *);

/* Stops one, or all if it is null. */
void weft_heartbeat_stop(weft_heartbeat *);

/* Has the thread look often for a while. A heartbeat must be running. */
void weft_heartbeat_wake(void);

/* Waits for the calls that the thread is making. Its later ones keep to the last weft_mpi_restrict. */
void weft_heartbeat_sync(void);

#pragma GCC visibility pop

#endif
