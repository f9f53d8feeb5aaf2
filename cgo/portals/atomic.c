/* The atomic operations on each datatype. They are atomic because the library's lock is held, and so not
 * against the program's own accesses. */
#include "internal.h"
#include <complex.h>
#include <string.h>

/* Integers add and multiply as a wide unsigned type, which wraps. */
// clang-format off
#define TYPES(X) \
    X(INT8_T, int8_t, INTEGER) X(UINT8_T, uint8_t, INTEGER) X(INT16_T, int16_t, INTEGER) \
    X(UINT16_T, uint16_t, INTEGER) X(INT32_T, int32_t, INTEGER) X(UINT32_T, uint32_t, INTEGER) \
    X(INT64_T, int64_t, INTEGER) X(UINT64_T, uint64_t, INTEGER) \
    X(FLOAT, float, REAL) X(DOUBLE, double, REAL) X(LONG_DOUBLE, long double, REAL) \
    X(FLOAT_COMPLEX, float complex, COMPLEX) X(DOUBLE_COMPLEX, double complex, COMPLEX) \
    X(LONG_DOUBLE_COMPLEX, long double complex, COMPLEX)

/* Each operation gives the new value from the target's t, the source's s and the operand o. */
#define NUMERIC(X, wide) \
    X(SUM, wide t + s) X(DIFF, wide t - s) X(PROD, wide t * s) \
    X(SWAP, s) X(CSWAP, o == t ? s : t) X(CSWAP_NE, o != t ? s : t)
#define ORDERED(X) \
    X(MIN, s < t ? s : t) X(MAX, s > t ? s : t) \
    X(CSWAP_LE, o <= t ? s : t) X(CSWAP_LT, o < t ? s : t) X(CSWAP_GE, o >= t ? s : t) X(CSWAP_GT, o > t ? s : t)
#define BITWISE(X) \
    X(LOR, t || s) X(LAND, t && s) X(LXOR, !t != !s) X(BOR, t | s) X(BAND, t & s) X(BXOR, t ^ s) \
    X(MSWAP, (s & o) | (t & ~o))
// clang-format on

#define COMPLEX(X) NUMERIC(X, )
#define REAL(X) NUMERIC(X, ) ORDERED(X)
#define INTEGER(X) NUMERIC(X, (uint64_t)) ORDERED(X) BITWISE(X)

size_t weft_atomic_size(int verb, int operation, int datatype)
{
#define HAS(op, value) | 1u << PTL_##op
#define DESCRIBE(name, type, family) [PTL_##name] = {sizeof(type), 0 family(HAS)},
    static const struct {
        size_t size;
        unsigned operations;
    } types[] = {TYPES(DESCRIBE)};
    if (datatype >= PTL_DATATYPE_LAST || operation >= PTL_OP_LAST ||
        (verb == PTL_EVENT_ATOMIC && operation >= PTL_SWAP && operation <= PTL_MSWAP))
        return 0;
    return types[datatype].operations >> operation & 1 ? types[datatype].size : 0;
}

int weft_atomic_has_operand(int operation)
{
    return operation >= PTL_CSWAP && operation <= PTL_MSWAP;
}

#define COMPUTE(op, value)                                                                                   \
    case PTL_##op:                                                                                           \
        t = (value);                                                                                         \
        break;
#define APPLY(name, type, family)                                                                            \
    case PTL_##name:                                                                                         \
        for (size_t at = 0; at < bytes; at += sizeof(type)) {                                                \
            type t, s, o = 0;                                                                                \
            memcpy(&t, target + at, sizeof t);                                                               \
            memcpy(&s, source + at, sizeof s);                                                               \
            if (weft_atomic_has_operand(operation))                                                          \
                memcpy(&o, operand, sizeof o);                                                               \
            switch (operation) {                                                                             \
                family(COMPUTE)                                                                              \
            }                                                                                                \
            memcpy(target + at, &t, sizeof t);                                                               \
        }                                                                                                    \
        break;

void weft_atomic_apply(int operation, int datatype, char *target, const char *source, const char *operand,
                       size_t bytes)
{
    switch (datatype) {
        TYPES(APPLY)
    }
}
