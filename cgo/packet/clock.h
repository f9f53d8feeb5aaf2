/* The clock of the drivers that run in real time. */
#ifndef WEFT_CLOCK_H
#define WEFT_CLOCK_H

#include "weft_driver.h"
#include <time.h>

static inline uint64_t clock_ms(weft_driver *d)
{
    (void)d;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif
