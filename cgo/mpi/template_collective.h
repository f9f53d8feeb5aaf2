/* Part of template.h: collectives. */

static weft_result call_barrier(weft_handle comm)
{
    return plain(MPI_Barrier(in(comm)));
}

static weft_result call_bcast(char *buf, int64_t count, weft_handle type, int root, weft_handle comm)
{
    Span span;
    TRY(span_open(&span, count, type));
    return plain(span_close(&span, MPI_Bcast(buf, span.count, span.type, root, in(comm))));
}

static weft_result call_allreduce(char *dst, char *src, int count, weft_handle type, weft_handle op,
                                  weft_handle comm)
{
    return plain(MPI_Allreduce(src ? src : (char *)MPI_IN_PLACE, dst, count, in(type), in(op), in(comm)));
}

static weft_result call_reduce_local(char *dst, char *src, int count, weft_handle type, weft_handle op)
{
    return plain(MPI_Reduce_local(src, dst, count, in(type), in(op)));
}

static weft_result call_ibarrier(weft_handle comm)
{
    Request request;
    return made(MPI_Ibarrier(in(comm), &request), &request);
}

static weft_result call_iallgather(char *dst, char *src, int bytes, weft_handle comm)
{
    Request request;
    return made(MPI_Iallgather(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, in(comm), &request), &request);
}

static weft_result call_ialltoall(char *dst, char *src, int bytes, weft_handle comm)
{
    Request request;
    return made(MPI_Ialltoall(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, in(comm), &request), &request);
}
