/* The state that every other file uses, and the clock. */
#include "internal.h"
#include <time.h>

struct weft_portals weft_portals;

uint64_t weft_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (uint64_t)1000000000 + now.tv_nsec;
}
