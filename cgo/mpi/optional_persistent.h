/* Part of optional.h: persistent collectives and partitioned messages. */

/* What the call "collective" returns: nothing, a request in progress, or one for "start". */
enum weft_form { WEFT_BLOCKING, WEFT_NONBLOCKING, WEFT_PERSISTENT };

/* clang-format off */
#define ABI_PERSISTENT_FUNCTIONS(X) \
    X(Start, (Request *))

#define ABI_INIT(X, name, ...) X(name##_init, (__VA_ARGS__, Info, Request *))

#define ABI_PERSISTENT_FUNCTIONS_4(X) \
    ABI_INIT(X, Barrier, Comm) \
    ABI_INIT(X, Bcast, ABI_RECV, int, Comm) \
    ABI_INIT(X, Gather, ABI_SEND, ABI_RECV, int, Comm) \
    ABI_INIT(X, Gatherv, ABI_SEND, ABI_RECVV, int, Comm) \
    ABI_INIT(X, Scatter, ABI_SEND, ABI_RECV, int, Comm) \
    ABI_INIT(X, Scatterv, ABI_SENDV, ABI_RECV, int, Comm) \
    ABI_INIT(X, Allgather, ABI_SEND, ABI_RECV, Comm) \
    ABI_INIT(X, Allgatherv, ABI_SEND, ABI_RECVV, Comm) \
    ABI_INIT(X, Alltoall, ABI_SEND, ABI_RECV, Comm) \
    ABI_INIT(X, Alltoallv, ABI_SENDV, ABI_RECVV, Comm) \
    ABI_INIT(X, Alltoallw, const void *, const int *, const int *, const Type *, \
             void *, const int *, const int *, const Type *, Comm) \
    ABI_INIT(X, Neighbor_allgather, ABI_SEND, ABI_RECV, Comm) \
    ABI_INIT(X, Neighbor_allgatherv, ABI_SEND, ABI_RECVV, Comm) \
    ABI_INIT(X, Neighbor_alltoall, ABI_SEND, ABI_RECV, Comm) \
    ABI_INIT(X, Neighbor_alltoallv, ABI_SENDV, ABI_RECVV, Comm) \
    ABI_INIT(X, Neighbor_alltoallw, const void *, const int *, const Aint *, const Type *, \
             void *, const int *, const Aint *, const Type *, Comm) \
    ABI_INIT(X, Reduce, ABI_REDUCE, int, Comm) \
    ABI_INIT(X, Allreduce, ABI_REDUCE, Comm) \
    ABI_INIT(X, Scan, ABI_REDUCE, Comm) \
    ABI_INIT(X, Exscan, ABI_REDUCE, Comm) \
    ABI_INIT(X, Reduce_scatter_block, ABI_REDUCE, Comm) \
    ABI_INIT(X, Reduce_scatter, const void *, void *, const int *, Type, Op, Comm) \
    ABI_INIT(X, Psend, const void *, int, Count, Type, int, int, Comm) \
    ABI_INIT(X, Precv, void *, int, Count, Type, int, int, Comm) \
    X(Pready, (int, Request)) \
    X(Parrived, (Request, int, int *))

#define WEFT_PERSISTENT_CALLS(X) \
    /* Starts a persistent request, and goes on as "test" does. */ \
    X(start, (weft_handle request, int tries, const int32_t *stop), (request, tries, stop)) \
    /* Each part has count values of the type. handle: a persistent request. */ \
    X(partitioned, (int receive, char *buf, int parts, int64_t count, weft_handle type, int peer, int tag, \
                    weft_handle comm), \
      (receive, buf, parts, count, type, peer, tag, comm)) \
    X(part_ready, (weft_handle request, int part), (request, part)) \
    /* flag: whether it has. */ \
    X(part_arrived, (weft_handle request, int part), (request, part))
/* clang-format on */
