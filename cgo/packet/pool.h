/* Blocks of memory that are kept for reuse, so that a steady stream of messages calls no malloc. The pool
 * owns them all, and frees them together. */
#ifndef WEFT_POOL_H
#define WEFT_POOL_H

#include <stddef.h>

#pragma GCC visibility push(hidden)

/* The zero value is an empty pool. */
typedef struct {
    void *free[32]; /* for each power of two */
    void *slabs;
} Pool;

/* Returns null if there is no memory. */
void *weft_pool_take(Pool *, size_t size);
void weft_pool_give(Pool *, void *block, size_t size);
void weft_pool_free(Pool *);

#pragma GCC visibility pop

#endif
