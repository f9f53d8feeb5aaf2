/* Part of optional.h: the functions with large counts that Weft calls. Open MPI 5 has none of them. */

/* clang-format off */
#define ABI_NEAR_LARGE const void *, const Count *, const Aint *, const Type *, \
                       void *, const Count *, const Aint *, const Type *, Comm

#define ABI_LARGE_FUNCTIONS(X) \
    X(Neighbor_alltoallw_c, (ABI_NEAR_LARGE)) \
    X(Ineighbor_alltoallw_c, (ABI_NEAR_LARGE, Request *)) \
    X(Neighbor_alltoallw_init_c, (ABI_NEAR_LARGE, Info, Request *))
/* clang-format on */
