/* Real pins on the pages of a buffer, as an adapter's driver takes when the buffer is registered. A pipe
 * holds them, which needs no privilege. If the process then releases a page, the pin keeps the old one, and
 * the two can be told apart by their bytes. */
#ifndef STANDIN_PINS_H
#define STANDIN_PINS_H

#include <stddef.h>

enum { MAX_PINS = 16 }; /* a longer buffer is sampled */

typedef struct {
    int pipe, count;
    const char *at[MAX_PINS];
    size_t width;
} Pins;

/* Returns 0, or -EFAULT if the buffer is not writable, and then holds nothing. */
int pins_take(Pins *, const void *buf, size_t length);

/* Whether a pinned page within a range is no longer the one that the process has at its address. */
int pins_stale(const Pins *, const void *buf, size_t length);

void pins_drop(Pins *);

/* Reports a broken rule, or a fault of the stand-in itself, and ends the process. */
_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
