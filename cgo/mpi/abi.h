/* The facts that the three ABIs fix: types, constants and the functions that Weft calls. Define WEFT_ABI
 * before including it. tests/peers/abi.c holds every line against the installed mpi.h of each. */
#ifndef WEFT_ABI_H
#define WEFT_ABI_H

#include "optional.h"
#include <stddef.h>
#include <stdint.h>

#define WEFT_ABI_MPICH 1
#define WEFT_ABI_OPENMPI 2
#define WEFT_ABI_STANDARD 3

#if WEFT_ABI == WEFT_ABI_MPICH
#define ABI_PICK(mpich, openmpi, standard) mpich
typedef int abi_handle;
typedef struct {
    int hidden[2];
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
} abi_status;
#elif WEFT_ABI == WEFT_ABI_OPENMPI
#define ABI_PICK(mpich, openmpi, standard) openmpi
typedef void *abi_handle;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int hidden;
    size_t hidden_count;
} abi_status;
#elif WEFT_ABI == WEFT_ABI_STANDARD
#define ABI_PICK(mpich, openmpi, standard) standard
typedef void *abi_handle;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int hidden[5];
} abi_status;
#else
#error "WEFT_ABI names no ABI"
#endif

/* clang-format off */

/* X(name, MPICH's value, Open MPI's value, the standard value) */
#define ABI_INTEGERS(X) \
    X(ANY_SOURCE,        -2,         -1,     -1) \
    X(ANY_TAG,           -1,         -1,     -2) \
    X(UNDEFINED,         -32766,     -32766, -32766) \
    X(PROC_NULL,         -1,         -2,     -3) \
    X(ROOT,              -3,         -4,     -4) \
    X(IDENT,             0,          0,      201) \
    X(CONGRUENT,         1,          1,      202) \
    X(SIMILAR,           2,          2,      203) \
    X(CART,              2,          1,      211) \
    X(DIST_GRAPH,        3,          3,      213) \
    X(MAX_INFO_KEY,      255,        36,     256) \
    X(MAX_INFO_VAL,      1024,       256,    1024) \
    X(IN_PLACE,          -1,         1,      1) \
    X(TAG_UB,            0x64400001, 0,      501) \
    X(COMM_TYPE_SHARED,  1,          0,      221) \
    X(THREAD_FUNNELED,   1,          1,      1024) \
    X(THREAD_SERIALIZED, 2,          2,      2048) \
    X(THREAD_MULTIPLE,   3,          3,      4096) \
    X(WIN_MODEL,         0x66000009, 11,     605) \
    X(WIN_UNIFIED,       2,          0,      321) \
    X(MODE_CREATE,       1,          1,      2) \
    X(MODE_RDONLY,       2,          2,      16) \
    X(MODE_WRONLY,       4,          4,      256) \
    X(MODE_RDWR,         8,          8,      32) \
    X(MODE_EXCL,         64,         64,     8) \
    X(MODE_APPEND,       128,        128,    1) \
    X(SEEK_SET,          600,        600,    403) \
    X(SEEK_CUR,          602,        602,    401) \
    X(SEEK_END,          604,        604,    402) \
    X(LOCK_EXCLUSIVE,    234,        1,      301) \
    X(LOCK_SHARED,       235,        2,      302) \
    X(MODE_NOCHECK,      1024,       1,      1024) \
    X(MODE_NOSTORE,      2048,       8,      8192) \
    X(MODE_NOPUT,        4096,       4,      4096) \
    X(MODE_NOPRECEDE,    8192,       2,      2048) \
    X(MODE_NOSUCCEED,    16384,      16,     16384)

/* The error classes of MPI 3.1, in the same form. */
#define ABI_ERROR_CLASSES(X) \
    X(ERR_BUFFER, 1, 1, 1) X(ERR_COUNT, 2, 2, 2) X(ERR_TYPE, 3, 3, 3) X(ERR_TAG, 4, 4, 4) \
    X(ERR_COMM, 5, 5, 5) X(ERR_RANK, 6, 6, 6) X(ERR_REQUEST, 19, 7, 7) X(ERR_ROOT, 7, 8, 8) \
    X(ERR_GROUP, 8, 9, 9) X(ERR_OP, 9, 10, 10) X(ERR_TOPOLOGY, 10, 11, 11) X(ERR_DIMS, 11, 12, 12) \
    X(ERR_ARG, 12, 13, 13) X(ERR_UNKNOWN, 13, 14, 14) X(ERR_TRUNCATE, 14, 15, 15) \
    X(ERR_OTHER, 15, 16, 16) X(ERR_INTERN, 16, 17, 17) X(ERR_IN_STATUS, 17, 18, 19) \
    X(ERR_PENDING, 18, 19, 18) X(ERR_ACCESS, 20, 20, 20) X(ERR_AMODE, 21, 21, 21) \
    X(ERR_ASSERT, 53, 22, 22) X(ERR_BAD_FILE, 22, 23, 23) X(ERR_BASE, 46, 24, 24) \
    X(ERR_CONVERSION, 23, 25, 25) X(ERR_DISP, 52, 26, 26) X(ERR_DUP_DATAREP, 24, 27, 27) \
    X(ERR_FILE_EXISTS, 25, 28, 28) X(ERR_FILE_IN_USE, 26, 29, 29) X(ERR_FILE, 27, 30, 30) \
    X(ERR_INFO_KEY, 29, 31, 31) X(ERR_INFO_NOKEY, 31, 32, 32) X(ERR_INFO_VALUE, 30, 33, 33) \
    X(ERR_INFO, 28, 34, 34) X(ERR_IO, 32, 35, 35) X(ERR_KEYVAL, 48, 36, 36) X(ERR_LOCKTYPE, 47, 37, 37) \
    X(ERR_NAME, 33, 38, 38) X(ERR_NO_MEM, 34, 39, 39) X(ERR_NOT_SAME, 35, 40, 40) \
    X(ERR_NO_SPACE, 36, 41, 41) X(ERR_NO_SUCH_FILE, 37, 42, 42) X(ERR_PORT, 38, 43, 43) \
    X(ERR_QUOTA, 39, 44, 44) X(ERR_READ_ONLY, 40, 45, 45) X(ERR_RMA_ATTACH, 56, 69, 46) \
    X(ERR_RMA_CONFLICT, 49, 46, 47) X(ERR_RMA_FLAVOR, 58, 70, 57) X(ERR_RMA_RANGE, 55, 68, 48) \
    X(ERR_RMA_SHARED, 57, 71, 49) X(ERR_RMA_SYNC, 50, 47, 50) X(ERR_SERVICE, 41, 48, 51) \
    X(ERR_SIZE, 51, 49, 52) X(ERR_SPAWN, 42, 50, 53) X(ERR_UNSUPPORTED_DATAREP, 43, 51, 54) \
    X(ERR_UNSUPPORTED_OPERATION, 44, 52, 55) X(ERR_WIN, 45, 53, 56)

/* X(name, MPICH's value, the symbol whose address is Open MPI's value, the standard value) */
#define ABI_HANDLES(X) \
    X(COMM_NULL,        0x04000000, ompi_mpi_comm_null,        0x100) \
    X(COMM_WORLD,       0x44000000, ompi_mpi_comm_world,       0x101) \
    X(COMM_SELF,        0x44000001, ompi_mpi_comm_self,        0x102) \
    X(GROUP_EMPTY,      0x48000000, ompi_mpi_group_empty,      0x109) \
    X(INFO_NULL,        0x1c000000, ompi_mpi_info_null,        0x130) \
    X(ERRORS_RETURN,    0x54000001, ompi_mpi_errors_return,    0x143) \
    X(BYTE,             0x4c00010d, ompi_mpi_byte,             0x247) \
    X(C_BOOL,           0x4c00013f, ompi_mpi_c_bool,           0x238) \
    X(INT8_T,           0x4c000137, ompi_mpi_int8_t,           0x240) \
    X(INT16_T,          0x4c000238, ompi_mpi_int16_t,          0x248) \
    X(INT32_T,          0x4c000439, ompi_mpi_int32_t,          0x250) \
    X(INT64_T,          0x4c00083a, ompi_mpi_int64_t,          0x258) \
    X(UINT8_T,          0x4c00013b, ompi_mpi_uint8_t,          0x241) \
    X(UINT16_T,         0x4c00023c, ompi_mpi_uint16_t,         0x249) \
    X(UINT32_T,         0x4c00043d, ompi_mpi_uint32_t,         0x251) \
    X(UINT64_T,         0x4c00083e, ompi_mpi_uint64_t,         0x259) \
    X(FLOAT,            0x4c00040a, ompi_mpi_float,            0x210) \
    X(DOUBLE,           0x4c00080b, ompi_mpi_double,           0x214) \
    X(C_FLOAT_COMPLEX,  0x4c000840, ompi_mpi_c_float_complex,  0x212) \
    X(C_DOUBLE_COMPLEX, 0x4c001041, ompi_mpi_c_double_complex, 0x216) \
    X(SHORT_INT,        0x8c000003, ompi_mpi_short_int,        0x22c) \
    X(2INT,             0x4c000816, ompi_mpi_2int,             0x22b) \
    X(LONG_INT,         0x8c000002, ompi_mpi_long_int,         0x22a) \
    X(FLOAT_INT,        0x8c000000, ompi_mpi_float_int,        0x228) \
    X(DOUBLE_INT,       0x8c000001, ompi_mpi_double_int,       0x229) \
    X(MINLOC,           0x5800000b, ompi_mpi_op_minloc,        0x38) \
    X(MAXLOC,           0x5800000c, ompi_mpi_op_maxloc,        0x39) \
    X(MAX,              0x58000001, ompi_mpi_op_max,           0x23) \
    X(MIN,              0x58000002, ompi_mpi_op_min,           0x22) \
    X(SUM,              0x58000003, ompi_mpi_op_sum,           0x21) \
    X(PROD,             0x58000004, ompi_mpi_op_prod,          0x24) \
    X(LAND,             0x58000005, ompi_mpi_op_land,          0x30) \
    X(BAND,             0x58000006, ompi_mpi_op_band,          0x28) \
    X(LOR,              0x58000007, ompi_mpi_op_lor,           0x31) \
    X(BOR,              0x58000008, ompi_mpi_op_bor,           0x29) \
    X(LXOR,             0x58000009, ompi_mpi_op_lxor,          0x32) \
    X(BXOR,             0x5800000a, ompi_mpi_op_bxor,          0x2a) \
    X(REPLACE,          0x5800000d, ompi_mpi_op_replace,       0x3c) \
    X(NO_OP,            0x5800000e, ompi_mpi_op_no_op,         0x3d)

/* MPI_UNWEIGHTED. MPICH keeps its value in a variable of that name. */
#define ABI_UNWEIGHTED ABI_PICK(0, 2, 10)

/* A blocking collective, and the non-blocking one that takes a request after the same parameters. */
#define ABI_COLLECTIVE(X, name, nonblocking, ...) \
    X(name, (__VA_ARGS__)) X(nonblocking, (__VA_ARGS__, Request *))
#define ABI_SEND const void *, int, Type
#define ABI_RECV void *, int, Type
#define ABI_SENDV const void *, const int *, const int *, Type
#define ABI_RECVV void *, const int *, const int *, Type
#define ABI_REDUCE const void *, void *, int, Type, Op

/* X(name, parameters), in the types that the includer defines: Comm, Group, Type, Op, Request, Message,
 * Win, Info, Errhandler, File, Status, Aint, Offset and Count. All are in MPI 3.1, and all return int. */
#define ABI_FUNCTIONS(X) \
    X(Get_version, (int *, int *)) \
    X(Get_library_version, (char *, int *)) \
    X(Get_processor_name, (char *, int *)) \
    X(Error_class, (int, int *)) \
    X(Error_string, (int, char *, int *)) \
    X(Initialized, (int *)) \
    X(Finalized, (int *)) \
    X(Init_thread, (int *, char ***, int, int *)) \
    X(Query_thread, (int *)) \
    X(Is_thread_main, (int *)) \
    X(Finalize, (void)) \
    X(Abort, (Comm, int)) \
    X(Comm_create_keyval, (int (*)(Comm, int, void *, void *, void *, int *), \
                           int (*)(Comm, int, void *, void *), int *, void *)) \
    X(Comm_free_keyval, (int *)) \
    X(Comm_set_attr, (Comm, int, void *)) \
    X(Comm_get_attr, (Comm, int, void *, int *)) \
    X(Comm_set_errhandler, (Comm, Errhandler)) \
    X(Comm_rank, (Comm, int *)) \
    X(Comm_size, (Comm, int *)) \
    X(Comm_group, (Comm, Group *)) \
    X(Comm_dup, (Comm, Comm *)) \
    X(Comm_split, (Comm, int, int, Comm *)) \
    X(Comm_split_type, (Comm, int, int, Info, Comm *)) \
    X(Comm_create, (Comm, Group, Comm *)) \
    X(Comm_create_group, (Comm, Group, int, Comm *)) \
    X(Comm_free, (Comm *)) \
    X(Comm_compare, (Comm, Comm, int *)) \
    X(Comm_set_name, (Comm, const char *)) \
    X(Comm_get_name, (Comm, char *, int *)) \
    X(Comm_set_info, (Comm, Info)) \
    X(Comm_get_info, (Comm, Info *)) \
    X(Comm_test_inter, (Comm, int *)) \
    X(Comm_remote_size, (Comm, int *)) \
    X(Comm_remote_group, (Comm, Group *)) \
    X(Intercomm_create, (Comm, int, Comm, int, int, Comm *)) \
    X(Intercomm_merge, (Comm, int, Comm *)) \
    X(Info_create, (Info *)) \
    X(Info_set, (Info, const char *, const char *)) \
    X(Info_get, (Info, const char *, int, char *, int *)) \
    X(Info_get_nkeys, (Info, int *)) \
    X(Info_get_nthkey, (Info, int, char *)) \
    X(Info_free, (Info *)) \
    X(Topo_test, (Comm, int *)) \
    X(Dims_create, (int, int, int *)) \
    X(Cart_create, (Comm, int, const int *, const int *, int, Comm *)) \
    X(Cart_sub, (Comm, const int *, Comm *)) \
    X(Cartdim_get, (Comm, int *)) \
    X(Cart_get, (Comm, int, int *, int *, int *)) \
    X(Dist_graph_create, (Comm, int, const int *, const int *, const int *, const int *, Info, int, Comm *)) \
    X(Dist_graph_create_adjacent, (Comm, int, const int *, const int *, int, const int *, const int *, \
                                   Info, int, Comm *)) \
    X(Dist_graph_neighbors_count, (Comm, int *, int *, int *)) \
    X(Dist_graph_neighbors, (Comm, int, int *, int *, int, int *, int *)) \
    X(Group_size, (Group, int *)) \
    X(Group_incl, (Group, int, const int *, Group *)) \
    X(Group_translate_ranks, (Group, int, const int *, Group, int *)) \
    X(Group_free, (Group *)) \
    X(Type_contiguous, (int, Type, Type *)) \
    X(Type_create_struct, (int, const int *, const Aint *, const Type *, Type *)) \
    X(Type_create_hvector, (int, int, Aint, Type, Type *)) \
    X(Type_create_hindexed, (int, const int *, const Aint *, Type, Type *)) \
    X(Type_create_resized, (Type, Aint, Aint, Type *)) \
    X(Type_get_extent, (Type, Aint *, Aint *)) \
    X(Type_commit, (Type *)) \
    X(Type_free, (Type *)) \
    X(Op_create, (void (*)(void *, void *, int *, Type *), int, Op *)) \
    X(Op_free, (Op *)) \
    X(Isend, (const void *, int, Type, int, int, Comm, Request *)) \
    X(Issend, (const void *, int, Type, int, int, Comm, Request *)) \
    X(Iprobe, (int, int, Comm, int *, Status *)) \
    X(Irecv, (void *, int, Type, int, int, Comm, Request *)) \
    X(Improbe, (int, int, Comm, int *, Message *, Status *)) \
    X(Mrecv, (void *, int, Type, Message *, Status *)) \
    X(Imrecv, (void *, int, Type, Message *, Request *)) \
    X(Test, (Request *, int *, Status *)) \
    X(Testsome, (int, Request *, int *, int *, Status *)) \
    X(Test_cancelled, (const Status *, int *)) \
    X(Get_count, (const Status *, Type, int *)) \
    X(Get_elements_x, (const Status *, Type, Count *)) \
    X(Cancel, (Request *)) \
    X(Request_free, (Request *)) \
    X(Reduce_local, (ABI_REDUCE)) \
    ABI_COLLECTIVE(X, Barrier, Ibarrier, Comm) \
    ABI_COLLECTIVE(X, Bcast, Ibcast, ABI_RECV, int, Comm) \
    ABI_COLLECTIVE(X, Gather, Igather, ABI_SEND, ABI_RECV, int, Comm) \
    ABI_COLLECTIVE(X, Gatherv, Igatherv, ABI_SEND, ABI_RECVV, int, Comm) \
    ABI_COLLECTIVE(X, Scatter, Iscatter, ABI_SEND, ABI_RECV, int, Comm) \
    ABI_COLLECTIVE(X, Scatterv, Iscatterv, ABI_SENDV, ABI_RECV, int, Comm) \
    ABI_COLLECTIVE(X, Allgather, Iallgather, ABI_SEND, ABI_RECV, Comm) \
    ABI_COLLECTIVE(X, Allgatherv, Iallgatherv, ABI_SEND, ABI_RECVV, Comm) \
    ABI_COLLECTIVE(X, Alltoall, Ialltoall, ABI_SEND, ABI_RECV, Comm) \
    ABI_COLLECTIVE(X, Alltoallv, Ialltoallv, ABI_SENDV, ABI_RECVV, Comm) \
    ABI_COLLECTIVE(X, Neighbor_allgather, Ineighbor_allgather, ABI_SEND, ABI_RECV, Comm) \
    ABI_COLLECTIVE(X, Neighbor_allgatherv, Ineighbor_allgatherv, ABI_SEND, ABI_RECVV, Comm) \
    ABI_COLLECTIVE(X, Neighbor_alltoall, Ineighbor_alltoall, ABI_SEND, ABI_RECV, Comm) \
    ABI_COLLECTIVE(X, Neighbor_alltoallv, Ineighbor_alltoallv, ABI_SENDV, ABI_RECVV, Comm) \
    ABI_COLLECTIVE(X, Reduce, Ireduce, ABI_REDUCE, int, Comm) \
    ABI_COLLECTIVE(X, Allreduce, Iallreduce, ABI_REDUCE, Comm) \
    ABI_COLLECTIVE(X, Scan, Iscan, ABI_REDUCE, Comm) \
    ABI_COLLECTIVE(X, Exscan, Iexscan, ABI_REDUCE, Comm) \
    ABI_COLLECTIVE(X, Reduce_scatter_block, Ireduce_scatter_block, ABI_REDUCE, Comm) \
    ABI_COLLECTIVE(X, Reduce_scatter, Ireduce_scatter, const void *, void *, const int *, Type, Op, Comm) \
    ABI_COLLECTIVE(X, Alltoallw, Ialltoallw, const void *, const int *, const int *, const Type *, \
                   void *, const int *, const int *, const Type *, Comm) \
    ABI_COLLECTIVE(X, Neighbor_alltoallw, Ineighbor_alltoallw, const void *, const int *, const Aint *, \
                   const Type *, void *, const int *, const Aint *, const Type *, Comm) \
    X(Win_create, (void *, Aint, int, Info, Comm, Win *)) \
    X(Win_allocate, (Aint, int, Info, Comm, void *, Win *)) \
    X(Win_allocate_shared, (Aint, int, Info, Comm, void *, Win *)) \
    X(Win_create_dynamic, (Info, Comm, Win *)) \
    X(Win_shared_query, (Win, int, Aint *, int *, void *)) \
    X(Win_attach, (Win, void *, Aint)) \
    X(Win_detach, (Win, const void *)) \
    X(Win_set_errhandler, (Win, Errhandler)) \
    X(Win_get_attr, (Win, int, void *, int *)) \
    X(Win_set_name, (Win, const char *)) \
    X(Win_free, (Win *)) \
    X(Win_fence, (int, Win)) \
    X(Win_post, (Group, int, Win)) \
    X(Win_start, (Group, int, Win)) \
    X(Win_complete, (Win)) \
    X(Win_test, (Win, int *)) \
    X(Win_lock, (int, int, int, Win)) \
    X(Win_unlock, (int, Win)) \
    X(Win_lock_all, (int, Win)) \
    X(Win_unlock_all, (Win)) \
    X(Win_flush, (int, Win)) \
    X(Win_flush_local, (int, Win)) \
    X(Win_flush_all, (Win)) \
    X(Win_flush_local_all, (Win)) \
    X(Win_sync, (Win)) \
    X(Put, (const void *, int, Type, int, Aint, int, Type, Win)) \
    X(Rput, (const void *, int, Type, int, Aint, int, Type, Win, Request *)) \
    X(Get, (void *, int, Type, int, Aint, int, Type, Win)) \
    X(Rget, (void *, int, Type, int, Aint, int, Type, Win, Request *)) \
    X(Accumulate, (const void *, int, Type, int, Aint, int, Type, Op, Win)) \
    X(Raccumulate, (const void *, int, Type, int, Aint, int, Type, Op, Win, Request *)) \
    X(Get_accumulate, (const void *, int, Type, void *, int, Type, int, Aint, int, Type, Op, Win)) \
    X(Rget_accumulate, (const void *, int, Type, void *, int, Type, int, Aint, int, Type, Op, Win, Request *)) \
    X(Fetch_and_op, (const void *, void *, Type, int, Aint, Op, Win)) \
    X(Compare_and_swap, (const void *, const void *, void *, Type, int, Aint, Win))

/* Where Fortran's handles are not C's: the functions that take a Comm to an int, and back. */
#define ABI_COMM_TO_INT ABI_PICK(NULL, "MPI_Comm_c2f", "MPI_Comm_toint")
#define ABI_COMM_FROM_INT ABI_PICK(NULL, "MPI_Comm_f2c", "MPI_Comm_fromint")

/* clang-format on */
#endif
