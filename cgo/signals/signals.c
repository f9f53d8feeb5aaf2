/* Keeps the process's signal handlers across calls in which MPI, libfabric and their transports install their
 * own. Theirs would turn a nil dereference into a crash, and many lack the SA_ONSTACK that Go needs. */
#define _GNU_SOURCE
#include "weft_signals.h"
#include <dlfcn.h>
#include <pthread.h>

void weft_signals_save(struct weft_signals *saved)
{
    for (int sig = 1; sig < 32; sig++)
        sigaction(sig, NULL, &saved->actions[sig]);

    /* Go preempts with SIGURG and profiles with SIGPROF. Start-up code does not always retry a call that
     * one interrupts, and the threads that it starts inherit this mask. */
    sigset_t noisy;
    sigemptyset(&noisy);
    sigaddset(&noisy, SIGURG);
    sigaddset(&noisy, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &noisy, &saved->mask);
}

/* Whether a handler belongs to another object than this one, which holds the Go runtime. What os/signal
 * has changed in the meantime must stay. */
static int foreign(void (*handler)(int))
{
    Dl_info ours, theirs;
    if (handler == SIG_IGN)
        return 0;
    if (handler == SIG_DFL || !dladdr((void *)handler, &theirs) || !dladdr((void *)foreign, &ours))
        return 1;
    return theirs.dli_fbase != ours.dli_fbase;
}

void weft_signals_restore(const struct weft_signals *saved)
{
    for (int sig = 1; sig < 32; sig++) {
        struct sigaction now;
        if (sigaction(sig, NULL, &now) == 0 && now.sa_handler != saved->actions[sig].sa_handler &&
            foreign(now.sa_handler))
            sigaction(sig, &saved->actions[sig], NULL);
    }
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
}
