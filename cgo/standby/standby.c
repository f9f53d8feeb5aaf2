/* The thread of standby.h. It owns no memory. */
#define _GNU_SOURCE
#include "standby.h"
#include <signal.h>
#include <time.h>

/* In microseconds. Go's poller comes at least every 2 ms unless it is kept waiting. */
enum { MIN_PAUSE = 20, MAX_PAUSE = 10000, ABSENT_AFTER = 8000, EAGER_AFTER = 100 };

/* A wake-up counts as data that moved so long ago. Shorter pauses would take the core from the caller. */
enum { URGED_AGE = 1000 };

uint64_t weft_standby_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int is_absent(weft_duty *duty, uint64_t now)
{
    uint64_t polls = __atomic_load_n(duty->polls, __ATOMIC_RELAXED);
    if (polls != duty->seen) {
        duty->seen = polls;
        duty->seen_at = now;
    }
    return now - duty->seen_at >= (duty->eager ? EAGER_AFTER : ABSENT_AFTER);
}

/* Like Go's poller, it pauses for an eighth of the time since data last moved. */
static void *run(void *argument)
{
    weft_standby *s = argument;
    uint64_t moved_at = 0;
    pthread_mutex_lock(&s->lock);
    while (s->duties) {
        uint64_t now = weft_standby_now();
        if (__atomic_exchange_n(&s->urged, 0, __ATOMIC_RELAXED))
            moved_at = now - URGED_AGE;
        for (weft_duty *duty = s->duties; duty; duty = duty->next) {
            if (duty->turn(duty, is_absent(duty, now)))
                moved_at = now;
        }
        uint64_t pause = MIN_PAUSE + (now - moved_at) / 8;
        uint64_t end = weft_standby_now() + (pause < MAX_PAUSE ? pause : MAX_PAUSE);
        pthread_cond_timedwait(&s->woken, &s->lock, &(struct timespec){end / 1000000, end % 1000000 * 1000});
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static int start(weft_standby *s)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&s->woken, &monotonic);
    pthread_condattr_destroy(&monotonic);

    /* The thread inherits this mask, so the program's signals go to threads that expect them. */
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int err = pthread_create(&s->thread, NULL, run, s);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (err)
        pthread_cond_destroy(&s->woken);
    else
        pthread_setname_np(s->thread, "weft-standby");
    return err;
}

int weft_standby_add(weft_standby *s, weft_duty *duty)
{
    pthread_mutex_lock(&s->life);
    pthread_mutex_lock(&s->lock);
    int err = s->duties ? 0 : start(s);
    if (!err) {
        duty->seen_at = weft_standby_now();
        duty->next = s->duties;
        s->duties = duty;
    }
    pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&s->life);
    return err;
}

void weft_standby_remove(weft_standby *s, weft_duty *duty)
{
    pthread_mutex_lock(&s->life);
    pthread_mutex_lock(&s->lock);
    int running = s->duties != NULL;
    for (weft_duty **at = &s->duties; *at;) {
        if (!duty || *at == duty)
            *at = (*at)->next;
        else
            at = &(*at)->next;
    }
    int ending = running && !s->duties;
    pthread_mutex_unlock(&s->lock);
    if (ending) {
        pthread_cond_signal(&s->woken);
        pthread_join(s->thread, NULL);
        pthread_cond_destroy(&s->woken);
    }
    pthread_mutex_unlock(&s->life);
}

/* It takes no lock, since a turn may be long. A signal that comes during one is lost, and then costs a pause.
 */
void weft_standby_wake(weft_standby *s)
{
    if (!__atomic_exchange_n(&s->urged, 1, __ATOMIC_RELAXED))
        pthread_cond_signal(&s->woken);
}

void weft_standby_sync(weft_standby *s)
{
    pthread_mutex_lock(&s->lock);
    pthread_mutex_unlock(&s->lock);
}
