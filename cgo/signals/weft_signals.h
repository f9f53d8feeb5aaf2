/* Libraries install signal handlers when they load, start, and open components. Between these two calls
 * they may, and afterwards the process has its own again. */
#ifndef WEFT_SIGNALS_H
#define WEFT_SIGNALS_H

#include <signal.h>

struct weft_signals {
    struct sigaction actions[32];
    sigset_t mask;
};

#pragma GCC visibility push(hidden)
void weft_signals_save(struct weft_signals *saved);
void weft_signals_restore(const struct weft_signals *saved);
#pragma GCC visibility pop

#endif
