/* Part of template.h: windows. The library owns the memory of allocated and shared ones. */

static weft_result call_win_new(int flavor, char *mem, int64_t lead, int64_t bytes, int unit,
                                weft_handle hints, weft_handle comm)
{
    Win win;
    Info info = info_or_null(hints);
    int err;
    char *base = NULL;
    struct weft_signals signals; /* the first window opens components, and their transports */
    weft_signals_save(&signals);
    if (flavor == WEFT_CREATE)
        err = MPI_Win_create(bytes ? mem - lead : NULL, bytes, unit, info, in(comm), &win);
    else if (flavor == WEFT_ALLOCATE)
        err = MPI_Win_allocate(bytes, unit, info, in(comm), &base, &win);
    else if (flavor == WEFT_SHARED)
        err = MPI_Win_allocate_shared(bytes, unit, info, in(comm), &base, &win);
    else
        err = MPI_Win_create_dynamic(info, in(comm), &win);
    weft_signals_restore(&signals);
    TRY(err);
    TRY(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    int *model, found;
    TRY(MPI_Win_get_attr(win, MPI_WIN_MODEL, &model, &found));
    return (weft_result){
        .flag = found && *model == MPI_WIN_UNIFIED, .handle = (weft_handle)win, .base = bytes ? base : NULL};
}

static weft_result call_win_free(weft_handle handle)
{
    Win win = in(handle);
    return plain(MPI_Win_free(&win));
}

static weft_result call_win_shared(weft_handle win, int rank)
{
    Aint bytes;
    int unit;
    char *base;
    TRY(MPI_Win_shared_query(in(win), rank, &bytes, &unit, &base));
    return (weft_result){.base = bytes ? base : NULL};
}

static weft_result call_win_attach(weft_handle win, char *base, int64_t bytes)
{
    return plain(MPI_Win_attach(in(win), base, bytes));
}

static weft_result call_win_detach(weft_handle win, char *base)
{
    return plain(MPI_Win_detach(in(win), base));
}

static weft_result call_win_set_name(weft_handle win, const char *name)
{
    return plain(MPI_Win_set_name(in(win), name));
}

static int modes(int asserts)
{
    return (asserts & WEFT_NOCHECK ? MPI_MODE_NOCHECK : 0) | (asserts & WEFT_NOSTORE ? MPI_MODE_NOSTORE : 0) |
           (asserts & WEFT_NOPUT ? MPI_MODE_NOPUT : 0) | (asserts & WEFT_NOPRECEDE ? MPI_MODE_NOPRECEDE : 0) |
           (asserts & WEFT_NOSUCCEED ? MPI_MODE_NOSUCCEED : 0);
}

static weft_result call_win_sync(weft_handle handle, int kind, int target, weft_handle group, int asserts)
{
    Win win = in(handle);
    switch ((enum weft_sync)kind) {
    case WEFT_FENCE:
        return plain(MPI_Win_fence(modes(asserts), win));
    case WEFT_POST:
        return plain(MPI_Win_post(in(group), modes(asserts), win));
    case WEFT_START:
        return plain(MPI_Win_start(in(group), modes(asserts), win));
    case WEFT_COMPLETE:
        return plain(MPI_Win_complete(win));
    case WEFT_LOCK_EXCLUSIVE:
        return plain(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, modes(asserts), win));
    case WEFT_LOCK_SHARED:
        return plain(MPI_Win_lock(MPI_LOCK_SHARED, target, modes(asserts), win));
    case WEFT_UNLOCK:
        return plain(MPI_Win_unlock(target, win));
    case WEFT_LOCK_ALL:
        return plain(MPI_Win_lock_all(modes(asserts), win));
    case WEFT_UNLOCK_ALL:
        return plain(MPI_Win_unlock_all(win));
    case WEFT_FLUSH:
        return plain(MPI_Win_flush(target, win));
    case WEFT_FLUSH_LOCAL:
        return plain(MPI_Win_flush_local(target, win));
    case WEFT_FLUSH_ALL:
        return plain(MPI_Win_flush_all(win));
    case WEFT_FLUSH_LOCAL_ALL:
        return plain(MPI_Win_flush_local_all(win));
    case WEFT_SYNC:
        break;
    }
    return plain(MPI_Win_sync(win));
}

static weft_result call_win_test(weft_handle win, int tries, const int32_t *stop)
{
    int ended;
    do
        TRY(MPI_Win_test(in(win), &ended));
    while (!ended && --tries > 0 && !stopped(stop));
    return (weft_result){.flag = ended};
}

static weft_result call_win_access(weft_handle handle, int kind, char *src, char *dst, char *compare,
                                   int64_t count, weft_handle type, weft_handle local, weft_handle remote,
                                   int target, int64_t disp, weft_handle operation, int wants_request)
{
    Span span;
    TRY(span_open(&span, count, type));
    Win win = in(handle);
    Op op = in(operation);
    Type t = local ? in(local) : span.type, there = remote ? in(remote) : span.type;
    Request request = 0;
    int n = local ? 1 : span.count, m = remote ? 1 : span.count, err;

/* Calls MPI_name, or its request form. */
#define ACCESS(name, request_name, ...)                                                                      \
    (wants_request ? MPI_##request_name(__VA_ARGS__, win, &request) : MPI_##name(__VA_ARGS__, win))
    if (kind == WEFT_PUT)
        err = ACCESS(Put, Rput, src, n, t, target, disp, m, there);
    else if (kind == WEFT_GET)
        err = ACCESS(Get, Rget, dst, n, t, target, disp, m, there);
    else if (kind == WEFT_ACCUMULATE)
        err = ACCESS(Accumulate, Raccumulate, src, n, t, target, disp, m, there, op);
    else if (kind == WEFT_GET_ACCUMULATE)
        err = ACCESS(Get_accumulate, Rget_accumulate, src, n, t, dst, n, t, target, disp, m, there, op);
    else if (kind == WEFT_FETCH_AND_OP)
        err = MPI_Fetch_and_op(src, dst, t, target, disp, op, win);
    else
        err = MPI_Compare_and_swap(src, compare, dst, t, target, disp, win);
#undef ACCESS
    return made(span_close(&span, err), &request);
}

static weft_result call_win_deliver(weft_handle win, weft_handle group, char *src, int64_t count,
                                    weft_handle type, int target)
{
    TRY(MPI_Win_start(in(group), 0, in(win)));
    int err =
        count ? call_win_access(win, WEFT_PUT, src, NULL, NULL, count, type, 0, 0, target, 0, 0, 0).err : 0;
    TRY(MPI_Win_complete(in(win)));
    return plain(err);
}
