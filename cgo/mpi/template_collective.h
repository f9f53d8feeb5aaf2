/* Part of template.h: collectives. The caller keeps a non-blocking one's lists in place too. */

static weft_result call_collective(int kind, char *dst, int dst_count, const int *dst_list,
                                   weft_handle dst_type, char *src, int src_count, const int *src_list,
                                   weft_handle src_type, weft_handle op, int root, weft_handle handle,
                                   int wants_request)
{
    Comm comm = in(handle);
    Request request = 0;
    dst = dst ? dst : (char *)MPI_IN_PLACE;
    src = src ? src : (char *)MPI_IN_PLACE;
    root = root == WEFT_ROOT ? MPI_ROOT : root == WEFT_PROC_NULL ? MPI_PROC_NULL : root;

#define SEND src, src_count, in(src_type)
#define RECV dst, dst_count, in(dst_type)
#define SENDV src, src_list, src_list + src_count, in(src_type)
#define RECVV dst, dst_list, dst_list + dst_count, in(dst_type)
#define REDUCE src, RECV, in(op)
#define CASE(kind, name, nonblocking, ...)                                                                   \
    case WEFT_##kind:                                                                                        \
        if (wants_request == WEFT_PERSISTENT) {                                                              \
            NEED(name##_init);                                                                               \
            return made(MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), &request);                  \
        }                                                                                                    \
        return made(wants_request ? MPI_##nonblocking(__VA_ARGS__, &request) : MPI_##name(__VA_ARGS__),      \
                    &request);
    switch ((enum weft_collective)kind) {
        CASE(BARRIER, Barrier, Ibarrier, comm)
        CASE(BCAST, Bcast, Ibcast, RECV, root, comm)
        CASE(GATHER, Gather, Igather, SEND, RECV, root, comm)
        CASE(GATHERV, Gatherv, Igatherv, SEND, RECVV, root, comm)
        CASE(SCATTER, Scatter, Iscatter, SEND, RECV, root, comm)
        CASE(SCATTERV, Scatterv, Iscatterv, SENDV, RECV, root, comm)
        CASE(ALLGATHER, Allgather, Iallgather, SEND, RECV, comm)
        CASE(ALLGATHERV, Allgatherv, Iallgatherv, SEND, RECVV, comm)
        CASE(ALLTOALL, Alltoall, Ialltoall, SEND, RECV, comm)
        CASE(ALLTOALLV, Alltoallv, Ialltoallv, SENDV, RECVV, comm)
        CASE(NEIGHBOR_ALLGATHER, Neighbor_allgather, Ineighbor_allgather, SEND, RECV, comm)
        CASE(NEIGHBOR_ALLGATHERV, Neighbor_allgatherv, Ineighbor_allgatherv, SEND, RECVV, comm)
        CASE(NEIGHBOR_ALLTOALL, Neighbor_alltoall, Ineighbor_alltoall, SEND, RECV, comm)
        CASE(NEIGHBOR_ALLTOALLV, Neighbor_alltoallv, Ineighbor_alltoallv, SENDV, RECVV, comm)
        CASE(REDUCE, Reduce, Ireduce, REDUCE, root, comm)
        CASE(ALLREDUCE, Allreduce, Iallreduce, REDUCE, comm)
        CASE(SCAN, Scan, Iscan, REDUCE, comm)
        CASE(EXSCAN, Exscan, Iexscan, REDUCE, comm)
        CASE(REDUCE_SCATTER, Reduce_scatter_block, Ireduce_scatter_block, REDUCE, comm)
        CASE(REDUCE_SCATTERV, Reduce_scatter, Ireduce_scatter, src, dst, dst_list, in(dst_type), in(op), comm)
    }
#undef CASE
#undef REDUCE
#undef RECVV
#undef SENDV
#undef RECV
#undef SEND
    return plain(WEFT_EHANDLE);
}

/* One side of an all-to-all that has a datatype for each block, in the forms that MPI takes. */
typedef struct {
    Type *types;
    Aint *displacements;
    Count *counts;
} Typed;

static Typed typed(int n, const int *list, weft_handle *handles, int room)
{
    Typed t = {(Type *)(handles + room), (Aint *)(handles + 2 * room), (Count *)(handles + 3 * room)};
    for (int i = 0; i < room; i++)
        t.types[i] = in(handles[i]);
    for (int i = 0; i < n; i++) {
        t.counts[i] = list[i];
        t.displacements[i] = list[n + i];
    }
    return t;
}

static weft_result call_alltoallw(int neighbors, char *dst, int ins, const int *dst_list,
                                  weft_handle *dst_types, int dst_room, char *src, int outs,
                                  const int *src_list, weft_handle *src_types, int src_room, weft_handle comm,
                                  int wants_request)
{
    Typed to = typed(ins, dst_list, dst_types, dst_room), from = typed(outs, src_list, src_types, src_room);
    Request request = 0;
#define CALL(name, nonblocking, persistent, ...)                                                             \
    do {                                                                                                     \
        if (wants_request == WEFT_PERSISTENT) {                                                              \
            NEED(persistent);                                                                                \
            return made(MPI_##persistent(__VA_ARGS__, MPI_INFO_NULL, &request), &request);                   \
        }                                                                                                    \
        return made(wants_request ? MPI_##nonblocking(__VA_ARGS__, &request) : MPI_##name(__VA_ARGS__),      \
                    &request);                                                                               \
    } while (0)
    if (!neighbors)
        CALL(Alltoallw, Ialltoallw, Alltoallw_init, src, src_list, src_list + outs, from.types, dst, dst_list,
             dst_list + ins, to.types, in(comm));
    if (MPI_Neighbor_alltoallw_c) /* which gets round the fault SwapsDegrees */
        CALL(Neighbor_alltoallw_c, Ineighbor_alltoallw_c, Neighbor_alltoallw_init_c, src, from.counts,
             from.displacements, from.types, dst, to.counts, to.displacements, to.types, in(comm));
    CALL(Neighbor_alltoallw, Ineighbor_alltoallw, Neighbor_alltoallw_init, src, src_list, from.displacements,
         from.types, dst, dst_list, to.displacements, to.types, in(comm));
#undef CALL
}

static weft_result call_reduce_local(char *dst, char *src, int count, weft_handle type, weft_handle op)
{
    return plain(MPI_Reduce_local(src, dst, count, in(type), in(op)));
}
