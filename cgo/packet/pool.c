/* The pool of pool.h. A slab starts with a pointer to the next, and so does a free block. */
#include "pool.h"
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum { SMALLEST = 64, SLAB = 64 << 10, SLAB_HEADER = 64 };

static int order(size_t size)
{
    return 64 - __builtin_clzll((size < SMALLEST ? SMALLEST : size) - 1);
}

void *weft_pool_take(Pool *pool, size_t size)
{
    void **free = &pool->free[order(size)];
    if (!*free) {
        size_t block = (size_t)1 << order(size), bytes = block < SLAB ? SLAB : block;
        char *slab = aligned_alloc(SLAB_HEADER, SLAB_HEADER + bytes);
        if (!slab)
            return NULL;
        *(void **)slab = pool->slabs;
        pool->slabs = slab;
        for (; bytes > 0; bytes -= block)
            weft_pool_give(pool, slab + SLAB_HEADER + bytes - block, block);
    }
    void *block = *free;
    ASAN_UNPOISON_MEMORY_REGION(block, size < sizeof block ? sizeof block : size);
    *free = *(void **)block;
    return block;
}

void weft_pool_give(Pool *pool, void *block, size_t size)
{
    *(void **)block = pool->free[order(size)];
    pool->free[order(size)] = block;
    ASAN_POISON_MEMORY_REGION(block, (size_t)1 << order(size));
}

void weft_pool_free(Pool *pool)
{
    for (void *slab = pool->slabs, *next; slab; slab = next) {
        next = *(void **)slab;
        free(slab);
    }
    *pool = (Pool){0};
}
