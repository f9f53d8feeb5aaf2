/* Reductions with vector instructions. The caller owns the buffers, which need no alignment. */
#ifndef WEFT_VECTOR_H
#define WEFT_VECTOR_H

#include <stddef.h>

#pragma GCC visibility push(hidden)

#define WEFT_KERNELS(X)                                                                                      \
    X(ADD_8, uint8_t, +)                                                                                     \
    X(ADD_16, uint16_t, +)                                                                                   \
    X(ADD_32, uint32_t, +)                                                                                   \
    X(ADD_64, uint64_t, +)                                                                                   \
    X(ADD_FLOAT, float, +)                                                                                   \
    X(ADD_DOUBLE, double, +)                                                                                 \
    X(MULTIPLY_FLOAT, float, *)                                                                              \
    X(MULTIPLY_DOUBLE, double, *)                                                                            \
    X(AND, uint64_t, &)                                                                                      \
    X(OR, uint64_t, |)                                                                                       \
    X(XOR, uint64_t, ^)

/* These give what Go's min and max do: a NaN wins, and -0 is less than 0. The last argument joins equal
 * values. */
#define WEFT_EXTREMES(X)                                                                                     \
    X(MIN_FLOAT, float, <, |)                                                                                \
    X(MIN_DOUBLE, double, <, |)                                                                              \
    X(MAX_FLOAT, float, >, &)                                                                                \
    X(MAX_DOUBLE, double, >, &)

#define WEFT_NAME(name, ...) WEFT_VECTOR_##name,
enum { WEFT_KERNELS(WEFT_NAME) WEFT_EXTREMES(WEFT_NAME) };
#undef WEFT_NAME

enum { WEFT_VECTOR_BYTES = 32 };

/* Sets out to left combined with right, either of which it may be. bytes is a multiple of WEFT_VECTOR_BYTES.
 */
void weft_vector_reduce(int kernel, char *out, const char *left, const char *right, size_t bytes);

#pragma GCC visibility pop

#endif
