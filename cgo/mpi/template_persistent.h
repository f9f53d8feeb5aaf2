/* Part of template.h: persistent collectives and partitioned messages. The caller keeps their buffers and
 * lists in place until it frees the request. */

static weft_result call_start(weft_handle handle, int tries, const int32_t *stop)
{
    Request request = in(handle);
    NEED(Start);
    TRY(MPI_Start(&request));
    return call_test(handle, 0, tries, stop);
}

static weft_result call_partitioned(int receive, char *buf, int parts, int64_t count, weft_handle type,
                                    int peer, int tag, weft_handle comm)
{
    Request request;
    NEED(Psend_init);
    if (receive)
        return made(MPI_Precv_init(buf, parts, count, in(type), peer, tag, in(comm), MPI_INFO_NULL, &request),
                    &request);
    return made(MPI_Psend_init(buf, parts, count, in(type), peer, tag, in(comm), MPI_INFO_NULL, &request),
                &request);
}

static weft_result call_part_ready(weft_handle request, int part)
{
    return plain(MPI_Pready(part, in(request)));
}

static weft_result call_part_arrived(weft_handle request, int part)
{
    int arrived;
    TRY(MPI_Parrived(in(request), part, &arrived));
    return (weft_result){.flag = arrived};
}
