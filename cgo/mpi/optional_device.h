/* Part of optional.h: how a library says that it takes a GPU's memory. */

/* clang-format off */
/* Open MPI has the first two, and MPICH the first and the last. */
#define ABI_DEVICE_FUNCTIONS(X) \
    X(Query_cuda_support, (void)) \
    X(Query_rocm_support, (void)) \
    X(Query_hip_support, (void))

#define WEFT_DEVICE_CALLS(X) \
    /* source, tag: whether the library takes CUDA's memory, and ROCm's. */ \
    X(devices, (void), ())
/* clang-format on */
