/* The facts that the three ABIs fix: types, constants and the functions that Weft calls. Define WEFT_ABI
 * before including it. tests/peers/abi.c holds every line against the installed mpi.h of each. */
#ifndef WEFT_ABI_H
#define WEFT_ABI_H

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
    X(IN_PLACE,          -1,         1,      1) \
    X(TAG_UB,            0x64400001, 0,      501) \
    X(COMM_TYPE_SHARED,  1,          0,      221) \
    X(THREAD_FUNNELED,   1,          1,      1024) \
    X(THREAD_SERIALIZED, 2,          2,      2048) \
    X(THREAD_MULTIPLE,   3,          3,      4096) \
    X(ERR_TRUNCATE,      14,         15,     15) \
    X(ERR_IN_STATUS,     17,         18,     19) \
    X(LOCK_EXCLUSIVE,    234,        1,      301) \
    X(LOCK_SHARED,       235,        2,      302) \
    X(MODE_NOCHECK,      1024,       1,      1024) \
    X(MODE_NOSTORE,      2048,       8,      8192) \
    X(MODE_NOPUT,        4096,       4,      4096) \
    X(MODE_NOPRECEDE,    8192,       2,      2048) \
    X(MODE_NOSUCCEED,    16384,      16,     16384)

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

/* X(name, parameters), in the types that the includer defines: Comm, Group, Type, Op, Request, Message,
 * Win, Info, Errhandler, Status, Aint and Count. All are in MPI 3.1, and all return int. */
#define ABI_FUNCTIONS(X) \
    X(Get_library_version, (char *, int *)) \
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
    X(Comm_free, (Comm *)) \
    X(Group_incl, (Group, int, const int *, Group *)) \
    X(Group_translate_ranks, (Group, int, const int *, Group, int *)) \
    X(Group_free, (Group *)) \
    X(Type_contiguous, (int, Type, Type *)) \
    X(Type_create_struct, (int, const int *, const Aint *, const Type *, Type *)) \
    X(Type_get_extent, (Type, Aint *, Aint *)) \
    X(Type_commit, (Type *)) \
    X(Type_free, (Type *)) \
    X(Op_create, (void (*)(void *, void *, int *, Type *), int, Op *)) \
    X(Op_free, (Op *)) \
    X(Isend, (const void *, int, Type, int, int, Comm, Request *)) \
    X(Irecv, (void *, int, Type, int, int, Comm, Request *)) \
    X(Improbe, (int, int, Comm, int *, Message *, Status *)) \
    X(Imrecv, (void *, int, Type, Message *, Request *)) \
    X(Test, (Request *, int *, Status *)) \
    X(Testsome, (int, Request *, int *, int *, Status *)) \
    X(Test_cancelled, (const Status *, int *)) \
    X(Get_count, (const Status *, Type, int *)) \
    X(Get_elements_x, (const Status *, Type, Count *)) \
    X(Cancel, (Request *)) \
    X(Request_free, (Request *)) \
    X(Barrier, (Comm)) \
    X(Bcast, (void *, int, Type, int, Comm)) \
    X(Allreduce, (const void *, void *, int, Type, Op, Comm)) \
    X(Reduce_local, (const void *, void *, int, Type, Op)) \
    X(Ibarrier, (Comm, Request *)) \
    X(Iallgather, (const void *, int, Type, void *, int, Type, Comm, Request *)) \
    X(Ialltoall, (const void *, int, Type, void *, int, Type, Comm, Request *)) \
    X(Win_create, (void *, Aint, int, Info, Comm, Win *)) \
    X(Win_allocate, (Aint, int, Info, Comm, void *, Win *)) \
    X(Win_allocate_shared, (Aint, int, Info, Comm, void *, Win *)) \
    X(Win_create_dynamic, (Info, Comm, Win *)) \
    X(Win_shared_query, (Win, int, Aint *, int *, void *)) \
    X(Win_attach, (Win, void *, Aint)) \
    X(Win_detach, (Win, const void *)) \
    X(Win_set_errhandler, (Win, Errhandler)) \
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

/* clang-format on */
#endif
