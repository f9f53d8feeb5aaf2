/* A standby is a thread that polls a library when Go does not. With thousands of goroutines computing, the
 * poller may wait a minute for its turn, and peers would take the process for dead.
 *
 * The thread wakes every 10 ms, and more often while data moves or is about to. It runs only while it has a
 * duty. The caller owns each duty, and keeps it in place until it has been removed. */
#ifndef WEFT_STANDBY_H
#define WEFT_STANDBY_H

#include <pthread.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef struct weft_duty {
    /* Runs on the thread, and returns whether data has moved. absent says that Go has stopped polling. */
    int (*turn)(struct weft_duty *, int absent);
    /* Go adds to this counter whenever it polls. */
    const uint64_t *polls;
    /* If this is set, Go counts as absent after a small fraction of the time that its poller may sleep. */
    int eager;

    /* The rest is the thread's. */
    struct weft_duty *next;
    uint64_t seen, seen_at;
} weft_duty;

typedef struct {
    pthread_mutex_t life; /* held while a duty is added or removed, and so while the thread starts or ends */
    pthread_mutex_t lock; /* guards duties, and is held during turns */
    pthread_cond_t woken;
    int urged; /* weft_standby_wake has been called since the last turn */
    pthread_t thread;
    weft_duty *duties;
} weft_standby;

#define WEFT_STANDBY_INITIALIZER                                                                             \
    {                                                                                                        \
        .life = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER                                 \
    }

/* Returns 0, or an errno value if the thread cannot be started. */
int weft_standby_add(weft_standby *, weft_duty *);

/* Removes a duty if it is there, or all of them if it is null. It gets no turn after the call has returned,
 * and if none is left the thread has ended by then. */
void weft_standby_remove(weft_standby *, weft_duty *);

/* Says that data is about to move, so that the thread's pauses start short again. The caller must have a
 * duty. */
void weft_standby_wake(weft_standby *);

/* Waits for the end of the turn that is in progress. */
void weft_standby_sync(weft_standby *);

/* The monotonic clock, in microseconds. */
uint64_t weft_standby_now(void);

#pragma GCC visibility pop

#endif
