/* Makes any MPI library aware of the stand-in GPU, when it is preloaded. Every argument of an MPI function is
 * an integer or a pointer, so one wrapper serves for all: it shifts those that point to the GPU. The GPU's
 * first word counts the calls that have had one, other than those with which a rank could copy to itself. */
#define _GNU_SOURCE
#define WEFT_ABI WEFT_ABI_MPICH
#include "abi.h"
#include "gpu.h"
#include <dlfcn.h>
#include <string.h>

#define EACH(X) X(a), X(b), X(c), X(d), X(e), X(f), X(g), X(h), X(i), X(j), X(k), X(l), X(m)
#define PARAMETER(x) uintptr_t x
#define SHIFTED(x) (on_gpu(x) ? x + GPU_SHIFT : x)

#define X(name, parameters)                                                                                  \
    int MPI_##name(EACH (PARAMETER))                                                                         \
    {                                                                                                        \
        static int (*_Atomic real)(EACH (PARAMETER));                                                        \
        if (!real)                                                                                           \
            real = dlsym(RTLD_DEFAULT, "PMPI_" #name);                                                       \
        if (on_gpu(a) && strcmp(#name, "Isend") != 0 && strcmp(#name, "Irecv") != 0)                         \
            ++*(_Atomic long *)(GPU_BASE + GPU_SHIFT);                                                       \
        return real(EACH (SHIFTED));                                                                         \
    }
ABI_FUNCTIONS(X)

int MPIX_Query_cuda_support(void)
{
    return 1;
}

int MPIX_Query_rocm_support(void)
{
    return 1;
}
