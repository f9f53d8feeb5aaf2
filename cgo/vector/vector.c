/* The kernels, in the compiler's portable vectors. On amd64 they are compiled again for AVX2. */
#include "weft_vector.h"
#include <stdint.h>

#define KERNEL(name, type, op)                                                                               \
    case WEFT_VECTOR_##name:                                                                                 \
        for (size_t i = 0; i < bytes; i += WEFT_VECTOR_BYTES) {                                              \
            typedef type Vector __attribute__((vector_size(WEFT_VECTOR_BYTES), aligned(1), may_alias));      \
            *(Vector *)(out + i) = *(const Vector *)(left + i) op * (const Vector *)(right + i);             \
        }                                                                                                    \
        break;

/* Where either value is a NaN, no comparison holds, and the bits of both together are a NaN too. */
#define EXTREME(name, type, beats, tie)                                                                      \
    case WEFT_VECTOR_##name:                                                                                 \
        for (size_t i = 0; i < bytes; i += WEFT_VECTOR_BYTES) {                                              \
            typedef type Vector __attribute__((vector_size(WEFT_VECTOR_BYTES), aligned(1), may_alias));      \
            Vector a = *(const Vector *)(left + i), b = *(const Vector *)(right + i);                        \
            Bits x = (Bits)a, y = (Bits)b, equal = (Bits)(a == b);                                           \
            Bits winner = (x & ~(Bits)(b beats a)) | (y & ~(Bits)(a beats b));                               \
            *(Vector *)(out + i) = (Vector)((winner & ~equal) | ((x tie y)&equal));                          \
        }                                                                                                    \
        break;

typedef uint64_t Bits __attribute__((vector_size(WEFT_VECTOR_BYTES)));

__attribute__((always_inline)) static inline void reduce(int kernel, char *out, const char *left,
                                                         const char *right, size_t bytes)
{
    switch (kernel) {
        WEFT_KERNELS(KERNEL)
        WEFT_EXTREMES(EXTREME)
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void reduce_avx2(int kernel, char *out, const char *left,
                                                        const char *right, size_t bytes)
{
    reduce(kernel, out, left, right, bytes);
}
#endif

void weft_vector_reduce(int kernel, char *out, const char *left, const char *right, size_t bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        reduce_avx2(kernel, out, left, right, bytes);
        return;
    }
#endif
    reduce(kernel, out, left, right, bytes);
}
