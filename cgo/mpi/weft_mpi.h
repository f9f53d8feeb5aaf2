/* One interface to any MPI library. Handles are words, and constants are Weft's own, whatever the ABI.
 * The caller owns every buffer, and keeps it in place until the operation that uses it has completed. */
#ifndef WEFT_MPI_H
#define WEFT_MPI_H

#include "optional.h"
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

/* Open MPI lets out some of its internal codes, which are small and negative. */
enum { WEFT_ETHREAD = -10000, WEFT_ENOMEM, WEFT_EHANDLE, WEFT_ENOFILES, WEFT_EMISSING };
enum { WEFT_ANY = -1, WEFT_PROC_NULL = -2, WEFT_ROOT = -3 };
enum { WEFT_UNEQUAL, WEFT_SIMILAR, WEFT_CONGRUENT, WEFT_IDENTICAL };
enum { WEFT_NO_TOPOLOGY, WEFT_CARTESIAN, WEFT_GRAPH };
enum { WEFT_READ = 1, WEFT_WRITE = 2, WEFT_CREATE_FILE = 4, WEFT_EXCLUSIVE = 8 };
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

enum weft_collective {
    WEFT_BARRIER,
    WEFT_BCAST,
    WEFT_GATHER,
    WEFT_GATHERV,
    WEFT_SCATTER,
    WEFT_SCATTERV,
    WEFT_ALLGATHER,
    WEFT_ALLGATHERV,
    WEFT_ALLTOALL,
    WEFT_ALLTOALLV,
    WEFT_NEIGHBOR_ALLGATHER,
    WEFT_NEIGHBOR_ALLGATHERV,
    WEFT_NEIGHBOR_ALLTOALL,
    WEFT_NEIGHBOR_ALLTOALLV,
    WEFT_REDUCE,
    WEFT_ALLREDUCE,
    WEFT_SCAN,
    WEFT_EXSCAN,
    WEFT_REDUCE_SCATTER,
    WEFT_REDUCE_SCATTERV
};

/* Calls back into Go. */
typedef void weft_reduce_fn(char *in, char *inout, int count, weft_handle type);
typedef void weft_notify_fn(void);

/* X(name, parameters, arguments). A count is in units of the datatype, and may exceed an int's range. */
/* clang-format off */
#define WEFT_MPI_CALLS(X) \
    WEFT_OPTIONAL_CALLS(X) \
    /* flag: whether the library has the optional function of this name, less its MPI_ prefix. */ \
    X(defines, (const char *name), (name)) \
    /* handle: the predefined one that has this name, less its MPI_ prefix. */ \
    X(predefined, (const char *name), (name)) \
    /* source, tag: the version and subversion of the standard. value: the bytes in a handle. */ \
    X(version, (char *text), (text)) \
    X(processor_name, (char *text), (text)) \
    /* base: the name of the code's class. */ \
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
    /* source: this process's rank. value: the size. tag: the remote size, or 0. */ \
    X(comm_shape, (weft_handle comm), (comm)) \
    /* Fills ranks with the world rank of each of the n members of one group, or a negative number. */ \
    X(comm_members, (weft_handle comm, int remote, int *ranks, int n), (comm, remote, ranks, n)) \
    /* value: WEFT_UNEQUAL to WEFT_IDENTICAL. */ \
    X(comm_compare, (weft_handle a, weft_handle b), (a, b)) \
    X(comm_name, (weft_handle comm, char *text), (comm, text)) \
    X(comm_set_name, (weft_handle comm, const char *name), (comm, name)) \
    /* handle: a new info. */ \
    X(comm_info, (weft_handle comm), (comm)) \
    X(comm_set_info, (weft_handle comm, weft_handle info), (comm, info)) \
    /* handle: the communicator that other code knows by this C or Fortran value. */ \
    X(comm_import, (weft_handle value, int fortran), (value, fortran)) \
    /* value: Fortran's handle. */ \
    X(comm_fortran, (weft_handle comm), (comm)) \
    /* handle: the new communicator, whose errors return. */ \
    X(comm_dup, (weft_handle comm), (comm)) \
    X(comm_split, (weft_handle comm, int color, int key), (comm, color, key)) \
    X(comm_split_host, (weft_handle comm), (comm)) \
    /* With a tag of WEFT_ANY all of comm takes part, and otherwise only the group. */ \
    X(comm_create, (weft_handle comm, weft_handle group, int tag), (comm, group, tag)) \
    X(intercomm_create, (weft_handle local, int leader, weft_handle bridge, int remote_leader, int tag), \
      (local, leader, bridge, remote_leader, tag)) \
    X(intercomm_merge, (weft_handle comm, int high), (comm, high)) \
    X(cart_create, (weft_handle comm, int n, const int *dims, const int *periodic, int reorder), \
      (comm, n, dims, periodic, reorder)) \
    X(cart_sub, (weft_handle comm, const int *keep), (comm, keep)) \
    /* If adjacent, the two lists are this rank's neighbours. Otherwise they pair up as edges. \
     * weights, unless it is null, has those of the sources and then, if adjacent, those of the dests. */ \
    X(graph_create, (weft_handle comm, int adjacent, int ins, const int *sources, int outs, const int *dests, \
                     const int *weights, int reorder), \
      (comm, adjacent, ins, sources, outs, dests, weights, reorder)) \
    X(comm_free, (weft_handle comm), (comm)) \
    X(dims_create, (int size, int n, int *dims), (size, n, dims)) \
    /* flag: the kind of topology. source, tag: the lengths of the two lists that topology_lists fills, which \
     * are the dimensions and their periodicity, or the sources and destinations. value: whether a graph has \
     * weights. third has room for both lists, and gets the coordinates or the weights. */ \
    X(topology, (weft_handle comm), (comm)) \
    X(topology_lists, (weft_handle comm, int kind, int m, int *first, int n, int *second, int *third), \
      (comm, kind, m, first, n, second, third)) \
    /* handle: a new info. source, tag: the longest key and value that it takes. */ \
    X(info_new, (void), ()) \
    X(info_set, (weft_handle info, const char *key, const char *value), (info, key, value)) \
    /* flag: whether it has that many entries. */ \
    X(info_entry, (weft_handle info, int index, char *key, char *value), (info, index, key, value)) \
    X(info_free, (weft_handle info), (info)) \
    /* handle: a new group. */ \
    X(comm_group, (weft_handle comm), (comm)) \
    X(group_include, (weft_handle group, const int *ranks, int n), (group, ranks, n)) \
    X(group_free, (weft_handle group), (group)) \
    /* handle: a new datatype of count units. Each of n repeats is a count, a stride, a group and a gap, as in \
     * layout.Repeat. An extent other than 0 replaces its own. Distances are in bytes. */ \
    X(type_new, (int64_t count, weft_handle type, const int64_t *repeats, int n, int64_t extent), \
      (count, type, repeats, n, extent)) \
    /* handle: a new datatype of n blocks of a derived one, which it frees. extent is as for type_new. */ \
    X(type_listed, (weft_handle type, const int64_t *starts, const int *lengths, int n, int64_t extent), \
      (type, starts, lengths, n, extent)) \
    /* handle: a new datatype of count units, and then one byte at the displacement spare. */ \
    X(type_guarded, (int64_t count, weft_handle type, int64_t spare), (count, type, spare)) \
    X(type_free, (weft_handle type), (type)) \
    /* handle: an operation that calls reduce, which is the same for all of them. */ \
    X(op_new, (weft_reduce_fn *reduce, int commutes), (reduce, commutes)) \
    X(op_free, (weft_handle op), (op)) \
    /* These start a request and test it, as test does. If it is still pending, they return it in handle. */ \
    X(isend, (char *buf, int64_t count, weft_handle type, int dest, int tag, weft_handle comm, \
              int synchronous, int tries, const int32_t *stop), \
      (buf, count, type, dest, tag, comm, synchronous, tries, stop)) \
    X(irecv, (char *buf, int64_t count, weft_handle type, int source, int tag, weft_handle comm, \
              int tries, const int32_t *stop), \
      (buf, count, type, source, tag, comm, tries, stop)) \
    X(imrecv, (char *buf, int64_t count, weft_handle type, weft_handle message, \
               int tries, const int32_t *stop), \
      (buf, count, type, message, tries, stop)) \
    /* Probes as often as test tests. handle: the message, if any. source, tag, value: its envelope and bytes. */ \
    X(improbe, (int source, int tag, weft_handle comm, int tries, const int32_t *stop), \
      (source, tag, comm, tries, stop)) \
    /* Receives a message that has been probed, or if that is null one that a single improbe finds. \
     * flag: whether it has. handle: the message, if it is longer than bytes. source, tag, value: as for improbe. */ \
    X(take, (char *buf, int bytes, weft_handle message, int source, int tag, weft_handle comm), \
      (buf, bytes, message, source, tag, comm)) \
    /* Leaves the message where it is. flag: whether there is one. source, tag, value: as for improbe. */ \
    X(iprobe, (int source, int tag, weft_handle comm), (source, tag, comm)) \
    /* Tests a request up to tries times, and no more once *stop is not 0. \
     * flag: whether it has ended. For a receive also source, tag, and its bytes in value. */ \
    X(test, (weft_handle request, int receive, int tries, const int32_t *stop), \
      (request, receive, tries, stop)) \
    /* value: how many completed. Each has a result as from test, whose handle is its index in requests. \
     * A cancelled receive must be tested here, and has the value WEFT_CANCELLED. One thread at a time may \
     * call it. */ \
    X(testsome, (const weft_handle *requests, const char *receive, int n, char *results), \
      (requests, receive, n, results)) \
    X(cancel, (weft_handle request), (request)) \
    X(request_free, (weft_handle request), (request)) \
    /* In place when a buffer is null. A side that has a list holds count blocks, whose counts and then \
     * displacements the list gives. Bcast uses dst, and reductions use its count and datatype. \
     * handle: the request, if one was asked for. */ \
    X(collective, (int kind, char *dst, int dst_count, const int *dst_list, weft_handle dst_type, \
                   char *src, int src_count, const int *src_list, weft_handle src_type, \
                   weft_handle op, int root, weft_handle comm, int request), \
      (kind, dst, dst_count, dst_list, dst_type, src, src_count, src_list, src_type, op, root, comm, request)) \
    /* An all-to-all with a datatype for each block. The lists are as for collective, with displacements in \
     * bytes. Each side has room datatypes, at least one for each block, and then three times as many words for \
     * this call to use. handle: as for collective. */ \
    X(alltoallw, (int neighbors, char *dst, int ins, const int *dst_list, weft_handle *dst_types, int dst_room, \
                  char *src, int outs, const int *src_list, weft_handle *src_types, int src_room, \
                  weft_handle comm, int request), \
      (neighbors, dst, ins, dst_list, dst_types, dst_room, src, outs, src_list, src_types, src_room, comm, \
       request)) \
    X(reduce_local, (char *dst, char *src, int count, weft_handle type, weft_handle op), \
      (dst, src, count, type, op)) \
    /* handle: the window, whose errors return. base: its memory here, if MPI allocated it. With WEFT_CREATE \
     * it starts lead bytes before mem. flag: whether its memory model is the unified one. */ \
    X(win_new, (int flavor, char *mem, int64_t lead, int64_t bytes, int unit, weft_handle info, \
                weft_handle comm), \
      (flavor, mem, lead, bytes, unit, info, comm)) \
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
    /* A datatype in local or remote, if not null, stands for the count units on that side. \
     * handle: the request, if one was asked for. */ \
    X(win_access, (weft_handle win, int kind, char *src, char *dst, char *compare, int64_t count, \
                   weft_handle type, weft_handle local, weft_handle remote, int target, int64_t disp, \
                   weft_handle op, int request), \
      (win, kind, src, dst, compare, count, type, local, remote, target, disp, op, request))
/* clang-format on */

struct weft_mpi_calls {
#define X(name, parameters, arguments) weft_result(*name) parameters;
    WEFT_MPI_CALLS(X)
#undef X
};

/* The path of the MPI library that the process has already, even if it was loaded with RTLD_LOCAL, or null.
 */
const char *weft_mpi_resident(void);

/* Loads the MPI library at path. Returns 0, or -1 with the reason in why. The weft_mpi_NAME calls may be made
 * once it has succeeded. */
int weft_mpi_load(const char *path, char *why);

/* Opens any library, and keeps the process's signal handlers. Returns null with the reason in why. */
void *weft_open_library(const char *path, int global, char *why);

/* Whether the library that was loaded has Open MPI's own ABI. */
int weft_mpi_has_openmpi_abi(void);

/* The number of ranks that a PMIx launcher has started, or 0 if there is no answer. */
int weft_pmix_job_size(void);

/* Finds the PMIx library that a loaded object uses, and publishes that this rank runs Weft. Returns whether
 * it has. MPI_Init passes that on to the other ranks. It knows the insides of Open MPI 4 and 5.0 only. */
int weft_pmix_sign(void *object);

/* Whether a rank has published that it runs Weft. It may be called after MPI_Init, until weft_pmix_leave. */
int weft_pmix_has_signed(int rank);
void weft_pmix_leave(void);

/* Where Open MPI keeps the value of one of its parameters, or null. */
void *weft_openmpi_parameter(const char *name);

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
