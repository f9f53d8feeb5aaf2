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

__attribute__((always_inline)) static inline void reduce(int kernel, char *out, const char *left,
                                                         const char *right, size_t bytes)
{
    switch (kernel) {
        WEFT_KERNELS(KERNEL)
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
