/* Part of template.h: point-to-point messages and requests. Only take may wait for another rank. */

/* Set by call_tolerant. */
static int outlives_ranks;

/* A value of receive, for a request that may have been cancelled. Only those given to testsome may. */
enum { WEFT_CANCELLING = 2 };

static inline weft_result envelope(const Status *status, int receive)
{
    int bytes, cancelled = 0, err = MPI_Get_count(status, MPI_BYTE, &bytes);
    Count total = bytes;
    if (!err && bytes == MPI_UNDEFINED)
        err = MPI_Get_elements_x(status, MPI_BYTE, &total);
    if (!err && receive == WEFT_CANCELLING)
        err = MPI_Test_cancelled(status, &cancelled);
    return (weft_result){err, 1,   status->MPI_SOURCE, status->MPI_TAG, cancelled ? WEFT_CANCELLED : total,
                         0,   NULL};
}

/* The result of a request that has ended. Only a receive has a status worth reading. */
static inline weft_result outcome(int err, const Status *status, int receive)
{
    if (receive && !err)
        return envelope(status, receive);
    return (weft_result){.err = err, .flag = 1, .source = status->MPI_SOURCE, .tag = status->MPI_TAG};
}

static inline int stopped(const int32_t *stop)
{
    return __atomic_load_n(stop, __ATOMIC_RELAXED) != 0;
}

static inline weft_result call_test(weft_handle handle, int receive, int tries, const int32_t *stop)
{
    Request request = in(handle);
    Status status = {0};
    while (tries-- > 0) {
        int done, err = MPI_Test(&request, &done, &status);
        if (err || done)
            return outcome(err, &status, receive);
        if (stopped(stop))
            break;
    }
    return plain(0);
}

static inline weft_result test_new(Request request, int receive, int tries, const int32_t *stop)
{
    weft_result result = call_test((weft_handle)request, receive, tries, stop);
    result.handle = result.flag ? 0 : (weft_handle)request;
    return result;
}

static inline int source_of(int source)
{
    return source == WEFT_ANY ? MPI_ANY_SOURCE : source;
}

static inline int tag_of(int tag)
{
    return tag == WEFT_ANY ? MPI_ANY_TAG : tag;
}

static weft_result call_isend(char *buf, int64_t count, weft_handle type, int dest, int tag, weft_handle comm,
                              int synchronous, int tries, const int32_t *stop)
{
    Span span;
    Request request;
    int found;
    Status status;
    if (outlives_ranks) /* unlike a short send, a probe fails for a dead rank or a revoked communicator */
        TRY(MPI_Iprobe(dest, 32767, in(comm), &found, &status));
    TRY(span_open(&span, count, type));
    TRY(span_close(&span, (synchronous ? MPI_Issend : MPI_Isend)(buf, span.count, span.type, dest, tag,
                                                                 in(comm), &request)));
    return test_new(request, 0, tries, stop);
}

static weft_result call_irecv(char *buf, int64_t count, weft_handle type, int source, int tag,
                              weft_handle comm, int tries, const int32_t *stop)
{
    Span span;
    Request request;
    TRY(span_open(&span, count, type));
    TRY(span_close(
        &span, MPI_Irecv(buf, span.count, span.type, source_of(source), tag_of(tag), in(comm), &request)));
    return test_new(request, 1, tries, stop);
}

static weft_result call_imrecv(char *buf, int64_t count, weft_handle type, weft_handle handle, int tries,
                               const int32_t *stop)
{
    Span span;
    Request request;
    Message message = in(handle);
    TRY(span_open(&span, count, type));
    TRY(span_close(&span, MPI_Imrecv(buf, span.count, span.type, &message, &request)));
    return test_new(request, 1, tries, stop);
}

static weft_result call_improbe(int source, int tag, weft_handle comm, int tries, const int32_t *stop)
{
    int found;
    Message message;
    Status status;
    do
        TRY(MPI_Improbe(source_of(source), tag_of(tag), in(comm), &found, &message, &status));
    while (!found && --tries > 0 && !stopped(stop));
    if (!found)
        return plain(0);
    weft_result result = envelope(&status, 1);
    result.handle = (weft_handle)message;
    return result;
}

static weft_result call_take(char *buf, int bytes, weft_handle handle, int source, int tag, weft_handle comm)
{
    weft_result result = {.flag = 1, .source = source, .tag = tag, .value = bytes, .handle = handle};
    if (!handle)
        result = call_improbe(source, tag, comm, 1, NULL);
    if (!result.handle || result.value > bytes) {
        result.flag = 0;
        return result;
    }
    Status status;
    Message message = in(result.handle);
    result.err = MPI_Mrecv(buf, (int)result.value, MPI_BYTE, &message, &status);
    result.handle = 0;
    return result;
}

static weft_result call_iprobe(int source, int tag, weft_handle comm)
{
    int found;
    Status status;
    TRY(MPI_Iprobe(source_of(source), tag_of(tag), in(comm), &found, &status));
    return found ? envelope(&status, 1) : plain(0);
}

static weft_result call_testsome(const weft_handle *handles, const char *receive, int n, char *out)
{
    weft_result *results = (weft_result *)out;
    /* Scratch for the three arrays, kept between calls. */
    static char *scratch;
    static int room;
    if (n > room) {
        free(scratch);
        scratch = calloc(2 * (size_t)n, sizeof(Status) + sizeof(Request) + sizeof(int));
        room = scratch ? 2 * n : 0;
        TRY(scratch ? 0 : WEFT_ENOMEM);
    }
    Status *statuses = (Status *)scratch;
    Request *requests = (Request *)(statuses + room);
    int *indices = (int *)(requests + room);

    for (int i = 0; i < n; i++)
        requests[i] = in(handles[i]);
    int done = 0, class = 0, failure = 0, err = MPI_Testsome(n, requests, &done, indices, statuses);
    if (err && (MPI_Error_class(err, &class) || (class != MPI_ERR_IN_STATUS && !disrupted(class))))
        return plain(err);
    for (int i = 0; i < done; i++) {
        results[i] =
            outcome(err ? statuses[i].MPI_ERROR : 0, &statuses[i], receive[indices[i]] ? WEFT_CANCELLING : 0);
        results[i].handle = indices[i];
        requests[indices[i]] = in(handles[indices[i]]);
        failure = failure ? failure : results[i].err;
    }
    /* When Open MPI reports a failure, it also frees the requests that have failed since it looked. */
    for (int i = 0; i < n && failure; i++) {
        if (requests[i] != in(handles[i]))
            results[done++] = (weft_result){.err = failure, .flag = 1, .handle = i};
    }
    return (weft_result){.value = done > 0 ? done : 0};
}

static weft_result call_cancel(weft_handle handle)
{
    Request request = in(handle);
    return plain(MPI_Cancel(&request));
}

static weft_result call_request_free(weft_handle handle)
{
    Request request = in(handle);
    return plain(MPI_Request_free(&request));
}
