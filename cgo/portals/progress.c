/* The lock, and who drives the network: a caller that waits, for a short while, and otherwise the library's
 * own thread. Providers are polled, so that thread back-offs for an eighth of the time since anything
 * happened. */
#define _GNU_SOURCE
#include "internal.h"
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>

/* In nanoseconds. */
enum {
    SPIN = 300000,       /* how long a caller polls after anything has happened */
    YIELD_EVERY = 10000, /* meanwhile */
    EAGER = 100000,      /* how long the thread does */
    SHORT_BACKOFF = 200000,
    MAX_BACKOFF = 2000000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static int sleepers, armed_fd = -1;
static pthread_t thread;

/* The thread reads these without the lock, since a caller that it waited for would have to wake it. */
static sem_t bell;
static _Atomic int wanted;                      /* the lock, by those who have not got it yet */
static _Atomic int running, hurried, relied_on; /* relied_on: a waiter has gone to sleep */
static _Atomic uint64_t polls, backoff;

static struct timespec moment(uint64_t time)
{
    return (struct timespec){time / 1000000000, time % 1000000000};
}

#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

void weft_lock(void)
{
    if (pthread_mutex_trylock(&lock) != 0) {
        wanted++;
        pthread_mutex_lock(&lock);
        wanted--;
    }
}

int weft_enter(void)
{
    weft_lock();
    if (weft_portals.users)
        return 1;
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Does what the link's callbacks may not, and tells those who wait. */
static void settle(void)
{
    while (weft_message_flush() || weft_trigger_run())
        continue;
    if (!weft_portals.changed)
        return;
    weft_portals.changed = 0;
    if (sleepers)
        pthread_cond_broadcast(&news);
    if (armed_fd >= 0)
        eventfd_write(armed_fd, 1);
    armed_fd = -1;
}

static void wake_thread(void)
{
    STORE(hurried, 1);
    if (backoff > SHORT_BACKOFF) {
        backoff = 0;
        sem_post(&bell);
    }
}

int weft_leave(int result)
{
    settle();
    if (weft_portals.open && !list_empty(&weft_portals.link.busy))
        wake_thread();
    pthread_mutex_unlock(&lock);
    return result;
}

/* Returns whether the network has done anything. */
static int turn(void)
{
    Link *link = &weft_portals.link;
    uint64_t events = link->events;
    int err = weft_portals.open ? weft_link_poll(link) : 0;
    for (int32_t i = 0; err < 0 && i < link->count; i++)
        weft_link_fail(link, link->peers[i], err);
    settle();
    return link->events != events;
}

void weft_poll(void)
{
    STORE(polls, polls + 1);
    turn();
}

static void give_way(void)
{
    pthread_mutex_unlock(&lock);
    sched_yield();
    weft_lock();
}

int weft_await(int (*look)(void *), void *arg, int pending, ptl_time_t milliseconds)
{
    uint64_t deadline = 0, active = 0, yielded = 0;
    int result;
    settle();
    for (unsigned spins = 0, moved = 1; (result = look(arg)) == pending; spins++) {
        STORE(polls, polls + 1);
        moved |= turn();
        if (!milliseconds)
            return look(arg);
        if (spins % 16 != 15 && !wanted) /* the clock costs as much as a poll */
            continue;
        if ((result = look(arg)) != pending)
            break;
        uint64_t now = weft_now();
        if (!deadline) {
            deadline = milliseconds == PTL_TIME_FOREVER ? UINT64_MAX : now + milliseconds * (uint64_t)1000000;
            yielded = now;
        }
        active = moved ? now : active;
        moved = 0;
        if (now >= deadline)
            break;
        if (now - active > SPIN) {
            /* The library's own waits, whose pending is negative, are for things that nobody announces. */
            const uint64_t most = now + (running && pending > 0 ? 1000000000 : MAX_BACKOFF);
            const struct timespec until = moment(deadline < most ? deadline : most);
            relied_on = 1;
            wake_thread();
            sleepers++;
            pthread_cond_clockwait(&news, &lock, CLOCK_MONOTONIC, &until);
            sleepers--;
            spins = 14;
        } else if (wanted || now - yielded > YIELD_EVERY) {
            give_way();
            yielded = now;
        }
    }
    return result;
}

static void *drive(void *unused)
{
    for (uint64_t seen = polls, active = weft_now(); running;) {
        const struct timespec until = moment(weft_now() + backoff);
        if (backoff)
            sem_clockwait(&bell, CLOCK_MONOTONIC, &until);
        else
            sched_yield();
        /* While callers poll, this keeps out of their way. */
        const int attended = !atomic_exchange(&relied_on, 0) && polls != seen,
                  asked = atomic_exchange(&hurried, 0);
        int moved = 0;
        seen = polls;
        if (!attended) {
            weft_lock();
            moved = turn();
            pthread_mutex_unlock(&lock);
        }
        uint64_t now = weft_now();
        active = asked || moved ? now : active;
        uint64_t eighth = (now - active) / 8;
        backoff = eighth > MAX_BACKOFF   ? MAX_BACKOFF
                  : attended             ? SHORT_BACKOFF + eighth
                  : now - active < EAGER ? 0
                                         : eighth;
    }
    return unused;
}

int weft_progress_start(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sem_init(&bell, 0, 0);
    running = 1;
    if (pthread_create(&thread, NULL, drive, NULL) != 0)
        running = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (running)
        pthread_setname_np(thread, "weft-portals");
    return running;
}

void weft_progress_stop(void)
{
    running = 0;
    sem_post(&bell);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    weft_lock();
}

void weft_portals_arm(int fd)
{
    weft_lock();
    armed_fd = fd;
    relied_on = 1;
    wake_thread();
    weft_leave(0);
}

void PtlAbort(void)
{
    if (weft_enter()) {
        weft_portals.aborted = weft_portals.changed = 1;
        weft_leave(0);
    }
}

int PtlAtomicSync(void)
{
    return LOCKED(PTL_OK);
}
