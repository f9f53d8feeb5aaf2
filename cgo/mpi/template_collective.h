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

/* One side of MPI_Alltoallw, whose counts and displacements are ints. */
typedef struct {
    char *base;
    int *counts, *displacements;
    Type *types;
} Blocks;

/* A block that is too long, or too far from the lowest, gets a datatype that says where it is. */
static int blocks_open(Blocks *b, const int64_t *list, int n)
{
    for (int i = 0; i < n; i++)
        b->types[i] = MPI_BYTE;
    for (int i = 0, found = 0; i < n; i++) {
        if (list[2 * i + 1] && (!found++ || list[2 * i] < (intptr_t)b->base))
            b->base = (char *)(intptr_t)list[2 * i];
    }
    for (int i = 0; i < n; i++) {
        int64_t bytes = list[2 * i + 1];
        Aint offset = bytes ? list[2 * i] - (intptr_t)b->base : 0;
        if (offset + bytes <= INT_MAX) {
            b->counts[i] = (int)bytes;
            b->displacements[i] = (int)offset;
            continue;
        }
        Type block;
        b->counts[i] = 1;
        int err = contiguous(bytes, MPI_BYTE, &block);
        if (err)
            return err;
        err = MPI_Type_create_struct(1, &b->counts[i], &offset, &block, &b->types[i]);
        MPI_Type_free(&block);
        if (err || (err = MPI_Type_commit(&b->types[i])))
            return err;
    }
    return 0;
}

static weft_result call_exchange(const int64_t *dst, const int64_t *src, int n, weft_handle comm)
{
    char nowhere[2];
    Type *types = calloc(2 * (size_t)n, sizeof(Type) + 2 * sizeof(int));
    TRY(types ? 0 : WEFT_ENOMEM);
    int *ints = (int *)(types + 2 * n);
    Blocks to = {nowhere, ints, ints + n, types}, from = {nowhere + 1, ints + 2 * n, ints + 3 * n, types + n};
    int err;
    if (!(err = blocks_open(&to, dst, n)) && !(err = blocks_open(&from, src, n)))
        err = MPI_Alltoallw(from.base, from.counts, from.displacements, from.types, to.base, to.counts,
                            to.displacements, to.types, in(comm));
    for (int i = 0; i < 2 * n; i++) {
        if (types[i] && types[i] != MPI_BYTE)
            MPI_Type_free(&types[i]);
    }
    free(types);
    return plain(err);
}

static weft_result call_reduce_local(char *dst, char *src, int count, weft_handle type, weft_handle op)
{
    return plain(MPI_Reduce_local(src, dst, count, in(type), in(op)));
}
