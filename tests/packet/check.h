/* What the C tests share. */
#ifndef WEFT_CHECK_H
#define WEFT_CHECK_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft_port.h>

/* Printed with a failure. */
extern long check_seed;

#define EQUAL(got, want)                                                                                     \
    do {                                                                                                     \
        long long g = (got), w = (want);                                                                     \
        if (g != w) {                                                                                        \
            fprintf(stderr, "%s:%d: seed %ld: %s is %lld, want %lld\n", __FILE__, __LINE__, check_seed,      \
                    #got, g, w);                                                                             \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)
#define CHECK(condition) EQUAL(!!(condition), 1)

/* A payload that differs by id, and from byte to byte. */
static inline char *fill(char *buf, size_t length, uint64_t id)
{
    for (size_t i = 0; i < length; i++)
        buf[i] = (char)((id + 1) * 31 + i + (i >> 8) * 7);
    return buf;
}

static inline int holds(const char *buf, size_t length, uint64_t id)
{
    for (size_t i = 0; i < length; i++) {
        if (buf[i] != (char)((id + 1) * 31 + i + (i >> 8) * 7))
            return 0;
    }
    return 1;
}

#endif
