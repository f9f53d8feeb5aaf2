/* The steps of protecting the heap that package internal/heap cannot take in Go. */
#ifndef WEFT_PROBE_H
#define WEFT_PROBE_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Makes madvise and prctl fail on the calling thread alone, for good, as if the kernel lacked them. Returns
 * 0, or 1 with errno set. */
int weft_refuse_advice(void);

/* Reads a byte of the heap that belongs to no object any more. */
int weft_peek(uintptr_t address);

/* Whether UCX's memory hooks are in the process. */
int weft_has_ucx(void);

#pragma GCC visibility pop

#endif
