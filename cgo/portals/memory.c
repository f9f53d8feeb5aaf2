/* The caller's memory, in one piece or as a vector. */
#define _GNU_SOURCE
#include "internal.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A length from which memory cannot all exist, and stands for the address space. */
static const ptl_size_t WIDE = (ptl_size_t)1 << 46;

int weft_memory_open(Memory *m, Interface *ni, void *start, ptl_size_t length, unsigned options)
{
    *m = (Memory){.start = start, .length = length};
    if (!(options & PTL_IOVEC))
        return !start && length && length < WIDE ? PTL_ARG_INVALID : PTL_OK;
    if (length > (ptl_size_t)ni->limits.max_iovecs || (length && !start))
        return PTL_ARG_INVALID;
    const ptl_iovec_t *vector = start;
    *m = (Memory){.count = length};
    for (size_t i = 0; i < m->count; i++) {
        if (vector[i].iov_len >= WIDE || (vector[i].iov_len && !vector[i].iov_base))
            return PTL_ARG_INVALID;
        m->length += vector[i].iov_len;
    }
    if (m->count && !(m->vector = malloc(m->count * sizeof *vector)))
        return PTL_NO_SPACE;
    if (m->count)
        memcpy(m->vector, vector, m->count * sizeof *vector);
    return PTL_OK;
}

/* Returns the segment that holds an offset, or the last, and makes the offset relative to it. */
static const ptl_iovec_t *segment_at(const Memory *m, ptl_size_t *offset)
{
    const ptl_iovec_t *v = m->vector;
    for (; v < m->vector + m->count - 1 && *offset >= v->iov_len; v++)
        *offset -= v->iov_len;
    return v;
}

char *weft_memory_at(const Memory *m, ptl_size_t offset, size_t n, int *together)
{
    const ptl_iovec_t *v = m->vector ? segment_at(m, &offset) : NULL;
    *together = !v || offset + n <= v->iov_len;
    return (char *)((uintptr_t)(v ? v->iov_base : m->start) + offset);
}

void weft_memory_copy(const Memory *m, ptl_size_t offset, char *buf, size_t n, int into_memory)
{
    const ptl_iovec_t whole = {m->start, m->length}, *v = m->vector ? segment_at(m, &offset) : &whole;
    for (; n > 0; v++, offset = 0) {
        size_t part = v->iov_len - offset < n ? v->iov_len - offset : n;
        char *at = (char *)((uintptr_t)v->iov_base + offset);
        if (part)
            memcpy(into_memory ? at : buf, into_memory ? buf : at, part);
        buf += part;
        n -= part;
    }
}

int weft_memory_reachable(const Memory *m, ptl_size_t offset, size_t n, int writing)
{
    enum { POPULATE_READ = 22, POPULATE_WRITE };
    if (m->length < WIDE || !n)
        return 1;
    uintptr_t at = (uintptr_t)m->start + offset, slop = at % getpagesize();
    if (madvise((void *)(at - slop), n + slop, writing ? POPULATE_WRITE : POPULATE_READ) == 0)
        return 1;
    /* Before Linux 5.14, this can tell only whether it is mapped. */
    return madvise(NULL, 0, POPULATE_READ) != 0 && msync((void *)(at - slop), n + slop, MS_ASYNC) == 0;
}
