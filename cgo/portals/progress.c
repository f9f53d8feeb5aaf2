/* The lock, and who drives the network: a caller that waits, for a short while, and otherwise the library's
 * own thread. Providers are polled, so that thread naps for an eighth of the time since anything happened. */
#define _GNU_SOURCE
#include "internal.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>

/* In nanoseconds. */
enum {
    SPIN = 300000,       /* how long a caller polls after anything has happened */
    YIELD_EVERY = 10000, /* meanwhile */
    EAGER = 100000,      /* how long the thread does */
    SHORT_NAP = 200000,
    MAX_NAP = 2000000
};

struct weft_portals weft_portals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER, bell = PTHREAD_COND_INITIALIZER;
static _Atomic int wanted; /* by callers that have not got the lock yet */
static pthread_t thread;
static int running, sleepers, hurried, armed_fd = -1;
static uint64_t polls, nap;

uint64_t weft_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (uint64_t)1000000000 + now.tv_nsec;
}

static void sleep_until(pthread_cond_t *cond, uint64_t time)
{
    pthread_cond_clockwait(cond, &lock, CLOCK_MONOTONIC,
                           &(struct timespec){time / 1000000000, time % 1000000000});
}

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

static void hurry(void)
{
    hurried = 1;
    if (nap > SHORT_NAP) {
        nap = 0;
        pthread_cond_signal(&bell);
    }
}

int weft_leave(int result)
{
    settle();
    if (weft_portals.open && !list_empty(&weft_portals.link.busy))
        hurry();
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
    polls++;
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
        polls++;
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
            const uint64_t most = now + (running && pending > 0 ? 1000000000 : MAX_NAP);
            hurry();
            sleepers++;
            sleep_until(&news, deadline < most ? deadline : most);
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
    pthread_mutex_lock(&lock);
    for (uint64_t seen = polls, active = weft_now(); running; seen = polls) {
        if (nap) {
            sleep_until(&bell, weft_now() + nap);
        } else {
            pthread_mutex_unlock(&lock);
            sched_yield();
            pthread_mutex_lock(&lock);
        }
        /* While callers poll, this keeps out of their way, and only sees to what they leave behind. */
        int attended = polls != seen && !sleepers && armed_fd < 0, moved = running && turn();
        uint64_t now = weft_now();
        if (hurried || (moved && !attended))
            active = now;
        hurried = 0;
        nap = (now - active) / 8 < MAX_NAP ? (now - active) / 8 : MAX_NAP;
        if (attended && nap < SHORT_NAP)
            nap = SHORT_NAP;
        else if (now - active < EAGER)
            nap = 0;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

int weft_progress_start(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    running = pthread_create(&thread, NULL, drive, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (running)
        pthread_setname_np(thread, "weft-portals");
    return running;
}

void weft_progress_stop(void)
{
    running = 0;
    pthread_cond_signal(&bell);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    weft_lock();
}

void weft_portals_arm(int fd)
{
    weft_lock();
    armed_fd = fd;
    hurry();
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
