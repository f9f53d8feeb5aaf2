/* Part of template.h: point-to-point messages and requests. No call here waits for another rank. */

static weft_result envelope(const Status *status)
{
    int bytes;
    TRY(MPI_Get_count(status, MPI_BYTE, &bytes));
    Count total = bytes;
    if (bytes == MPI_UNDEFINED)
        TRY(MPI_Get_elements_x(status, MPI_BYTE, &total));
    return (weft_result){
        .flag = WEFT_DONE, .source = status->MPI_SOURCE, .tag = status->MPI_TAG, .value = total};
}

/* The result of a request that has ended. Only a receive has a status worth reading. */
static weft_result outcome(int err, const Status *status, int receive)
{
    weft_result result = {.err = err};
    int cancelled = 0;
    if (receive && err) {
        result.source = status->MPI_SOURCE;
        result.tag = status->MPI_TAG;
    } else if (receive && !(result.err = MPI_Test_cancelled(status, &cancelled)) && !cancelled) {
        result = envelope(status);
    }
    result.flag = cancelled ? WEFT_CANCELLED : WEFT_DONE;
    return result;
}

static weft_result call_test(weft_handle handle, int receive, int tries)
{
    Request request = in(handle);
    Status status = {0};
    while (tries-- > 0) {
        int done, err = MPI_Test(&request, &done, &status);
        if (err || done)
            return outcome(err, &status, receive);
    }
    return plain(0);
}

static weft_result call_isend(char *buf, int64_t count, weft_handle type, int dest, int tag, weft_handle comm)
{
    Span span;
    Request request;
    Status status;
    int done;
    TRY(span_open(&span, count, type));
    TRY(span_close(&span, MPI_Isend(buf, span.count, span.type, dest, tag, in(comm), &request)));
    TRY(MPI_Test(&request, &done, &status));
    return done ? plain(0) : made(0, &request);
}

static weft_result call_irecv(char *buf, int64_t count, weft_handle type, int source, int tag,
                              weft_handle comm)
{
    Span span;
    Request request;
    TRY(span_open(&span, count, type));
    int err = MPI_Irecv(buf, span.count, span.type, source == WEFT_ANY ? MPI_ANY_SOURCE : source,
                        tag == WEFT_ANY ? MPI_ANY_TAG : tag, in(comm), &request);
    return made(span_close(&span, err), &request);
}

static weft_result call_improbe(weft_handle comm)
{
    int found;
    Message message;
    Status status;
    TRY(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, in(comm), &found, &message, &status));
    if (!found)
        return plain(0);
    weft_result result = envelope(&status);
    result.handle = (weft_handle)message;
    return result;
}

static weft_result call_imrecv(char *buf, int64_t count, weft_handle type, weft_handle handle)
{
    Span span;
    Request request;
    Message message = in(handle);
    TRY(span_open(&span, count, type));
    return made(span_close(&span, MPI_Imrecv(buf, span.count, span.type, &message, &request)), &request);
}

static weft_result call_testsome(const weft_handle *handles, const char *receive, int n, weft_result *results)
{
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
    int done = 0, class = 0, err = MPI_Testsome(n, requests, &done, indices, statuses);
    if (err && (MPI_Error_class(err, &class) || class != MPI_ERR_IN_STATUS))
        return plain(err);
    for (int i = 0; i < done; i++) {
        results[i] = outcome(err ? statuses[i].MPI_ERROR : 0, &statuses[i], receive[indices[i]]);
        results[i].handle = indices[i];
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
