/* One interface to any MPI library. Handles are words, and constants are Weft's own, whatever the ABI.
 * The caller owns every buffer, and keeps it in place until the operation that uses it has completed. */
#ifndef WEFT_MPI_H
#define WEFT_MPI_H

#include <stddef.h>
#include <stdint.h>

/* An MPI handle of any kind. A null handle is 0. */
typedef uintptr_t weft_handle;

/* What every call returns. Each call's comment names the fields that it sets besides err. */
typedef struct {
    int err; /* 0, an MPI error code, or one of the negative codes below */
    int flag;
    int source;
    int tag;
    int64_t value;
    weft_handle handle;
    char *base;
} weft_result;

enum { WEFT_ETHREAD = -1, WEFT_ENOMEM = -2 };
enum { WEFT_ANY = -1 };
enum { WEFT_CANCELLED = -1 };
enum { WEFT_SINGLE, WEFT_FUNNELED, WEFT_SERIALIZED, WEFT_MULTIPLE };
enum { WEFT_FRESH, WEFT_RUNNING, WEFT_FINALIZED };
enum { WEFT_CREATE, WEFT_ALLOCATE, WEFT_SHARED, WEFT_DYNAMIC };
enum { WEFT_PUT, WEFT_GET, WEFT_ACCUMULATE, WEFT_GET_ACCUMULATE, WEFT_FETCH_AND_OP, WEFT_COMPARE_AND_SWAP };
enum { WEFT_NOCHECK = 1, WEFT_NOSTORE = 2, WEFT_NOPUT = 4, WEFT_NOPRECEDE = 8, WEFT_NOSUCCEED = 16 };
enum { WEFT_MAX_TEXT = 8192 }; /* the size of every buffer that a call fills with text */

enum weft_sync {
    WEFT_FENCE,
    WEFT_POST,
    WEFT_START,
    WEFT_COMPLETE,
    WEFT_LOCK_EXCLUSIVE,
    WEFT_LOCK_SHARED,
    WEFT_UNLOCK,
    WEFT_LOCK_ALL,
    WEFT_UNLOCK_ALL,
    WEFT_FLUSH,
    WEFT_FLUSH_LOCAL,
    WEFT_FLUSH_ALL,
    WEFT_FLUSH_LOCAL_ALL,
    WEFT_SYNC
};

/* Calls back into Go. */
typedef void weft_reduce_fn(char *in, char *inout, int count, weft_handle type);
typedef void weft_notify_fn(void);

/* X(name, parameters, arguments). A count is in units of the datatype, and may exceed an int's range. */
/* clang-format off */
#define WEFT_MPI_CALLS(X) \
    /* handle: the predefined one that has this name, less its MPI_ prefix. */ \
    X(predefined, (const char *name), (name)) \
    X(version, (char *text), (text)) \
    /* flag: whether the code means truncation. */ \
    X(error_text, (int code, char *text), (code, text)) \
    /* value: WEFT_FRESH, WEFT_RUNNING or WEFT_FINALIZED. */ \
    X(phase, (void), ()) \
    X(init, (void), ()) \
    /* value: the thread level. */ \
    X(thread_level, (void), ()) \
    X(on_finalize, (weft_notify_fn *notify), (notify)) \
    X(finalize, (void), ()) \
    X(abort, (int code), (code)) \
    /* value: the greatest tag. */ \
    X(max_tag, (void), ()) \
    /* source: this process's rank. value: the size. */ \
    X(comm_shape, (weft_handle comm), (comm)) \
    /* Fills ranks with the world rank of each member. */ \
    X(comm_members, (weft_handle comm, int *ranks), (comm, ranks)) \
    /* handle: the new communicator, whose errors return. */ \
    X(comm_dup, (weft_handle comm), (comm)) \
    X(comm_split, (weft_handle comm, int color, int key), (comm, color, key)) \
    X(comm_split_host, (weft_handle comm), (comm)) \
    X(comm_create, (weft_handle comm, weft_handle group), (comm, group)) \
    X(comm_free, (weft_handle comm), (comm)) \
    /* handle: a new group. */ \
    X(comm_group, (weft_handle comm), (comm)) \
    X(group_include, (weft_handle group, const int *ranks, int n), (group, ranks, n)) \
    X(group_free, (weft_handle group), (group)) \
    /* handle: a new datatype of count units. */ \
    X(type_new, (int64_t count, weft_handle type), (count, type)) \
    /* handle: a new datatype of that many bytes, and then the first again. */ \
    X(type_fenced, (int64_t bytes), (bytes)) \
    X(type_free, (weft_handle type), (type)) \
    /* handle: an operation that calls reduce, which is the same for all of them. */ \
    X(op_new, (weft_reduce_fn *reduce, int commutes), (reduce, commutes)) \
    X(op_free, (weft_handle op), (op)) \
    /* These start a request and test it, as test does. If it is still pending, they call keep, unless that \
     * is null, and return it in handle. */ \
    X(isend, (char *buf, int64_t count, weft_handle type, int dest, int tag, weft_handle comm, \
              weft_notify_fn *keep, int tries, const int32_t *stop), \
      (buf, count, type, dest, tag, comm, keep, tries, stop)) \
    X(irecv, (char *buf, int64_t count, weft_handle type, int source, int tag, weft_handle comm, \
              weft_notify_fn *keep, int tries, const int32_t *stop), \
      (buf, count, type, source, tag, comm, keep, tries, stop)) \
    X(imrecv, (char *buf, int64_t count, weft_handle type, weft_handle message, \
               weft_notify_fn *keep, int tries, const int32_t *stop), \
      (buf, count, type, message, keep, tries, stop)) \
    /* Probes as often as test tests. handle: the message, if any. source, tag, value: its envelope and bytes. */ \
    X(improbe, (int source, int tag, weft_handle comm, int tries, const int32_t *stop), \
      (source, tag, comm, tries, stop)) \
    /* Tests a request up to tries times, and no more once *stop is not 0. \
     * flag: whether it has ended. For a receive also source, tag, and its bytes in value. */ \
    X(test, (weft_handle request, int receive, int tries, const int32_t *stop), \
      (request, receive, tries, stop)) \
    /* value: how many completed. Each has a result as from test, whose handle is its index in requests. \
     * A cancelled receive must be tested here, and has the value WEFT_CANCELLED. One thread at a time may \
     * call it. */ \
    X(testsome, (const weft_handle *requests, const char *receive, int n, weft_result *results), \
      (requests, receive, n, results)) \
    X(cancel, (weft_handle request), (request)) \
    X(request_free, (weft_handle request), (request)) \
    X(barrier, (weft_handle comm), (comm)) \
    X(bcast, (char *buf, int64_t count, weft_handle type, int root, weft_handle comm), \
      (buf, count, type, root, comm)) \
    /* In place when src is null. */ \
    X(allreduce, (char *dst, char *src, int count, weft_handle type, weft_handle op, weft_handle comm), \
      (dst, src, count, type, op, comm)) \
    X(reduce_local, (char *dst, char *src, int count, weft_handle type, weft_handle op), \
      (dst, src, count, type, op)) \
    /* handle: the request. */ \
    X(ibarrier, (weft_handle comm), (comm)) \
    X(iallgather, (char *dst, char *src, int bytes, weft_handle comm), (dst, src, bytes, comm)) \
    X(ialltoall, (char *dst, char *src, int bytes, weft_handle comm), (dst, src, bytes, comm)) \
    /* handle: the window, whose errors return. base: its memory here, if MPI allocated it. With WEFT_CREATE \
     * it starts lead bytes before mem. */ \
    X(win_new, (int flavor, char *mem, int64_t lead, int64_t bytes, int unit, weft_handle comm), \
      (flavor, mem, lead, bytes, unit, comm)) \
    X(win_free, (weft_handle win), (win)) \
    /* base: the memory of that rank. */ \
    X(win_shared, (weft_handle win, int rank), (win, rank)) \
    X(win_attach, (weft_handle win, char *base, int64_t bytes), (win, base, bytes)) \
    X(win_detach, (weft_handle win, char *base), (win, base)) \
    X(win_set_name, (weft_handle win, const char *name), (win, name)) \
    /* Tests an exposure epoch, as test does a request. flag: whether it has ended. */ \
    X(win_test, (weft_handle win, int tries, const int32_t *stop), (win, tries, stop)) \
    /* Start, a put at displacement 0, and complete. */ \
    X(win_deliver, (weft_handle win, weft_handle group, char *src, int64_t count, weft_handle type, int target), \
      (win, group, src, count, type, target)) \
    X(win_sync, (weft_handle win, int kind, int target, weft_handle group, int asserts), \
      (win, kind, target, group, asserts)) \
    /* handle: the request, if one was asked for. */ \
    X(win_access, (weft_handle win, int kind, char *src, char *dst, char *compare, int64_t count, \
                   weft_handle type, int target, int64_t disp, weft_handle op, int request), \
      (win, kind, src, dst, compare, count, type, target, disp, op, request))
/* clang-format on */

struct weft_mpi_calls {
#define X(name, parameters, arguments) weft_result(*name) parameters;
    WEFT_MPI_CALLS(X)
#undef X
};

/* Loads the library at path, or finds one in the process when path is null. Returns 0, or -1 with the
 * reason in why. The weft_mpi_NAME calls may be made once it has succeeded. */
int weft_mpi_load(const char *path, char *why);

/* The path of the library that was loaded. */
const char *weft_mpi_path(void);

/* Whether process_vm_readv is allowed, which libraries use for long messages and containers may forbid. */
int weft_can_read_processes(void);

/* Below MPI_THREAD_MULTIPLE, makes every later call keep to the rules of that level. */
void weft_mpi_restrict(int level);

#define X(name, parameters, arguments) weft_result weft_mpi_##name parameters;
WEFT_MPI_CALLS(X)
#undef X

#endif
