/* Holds cgo/mpi/abi.h against a library's own mpi.h. It exits with 0 only if every constant, function type
 * and struct layout agrees. */
#include <mpi.h>
#include <stdio.h>
#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>
#endif

#if defined(MPI_ABI_VERSION)
#define WEFT_ABI WEFT_ABI_STANDARD
#elif defined(OPEN_MPI)
#define WEFT_ABI WEFT_ABI_OPENMPI
#else
#define WEFT_ABI WEFT_ABI_MPICH
#endif
#include "abi.h"

typedef MPI_Comm Comm;
typedef MPI_Group Group;
typedef MPI_Datatype Type;
typedef MPI_Op Op;
typedef MPI_Request Request;
typedef MPI_Message Message;
typedef MPI_Win Win;
typedef MPI_Info Info;
typedef MPI_Errhandler Errhandler;
typedef MPI_Status Status;
typedef MPI_File File;
typedef MPI_Aint Aint;
typedef MPI_Offset Offset;
typedef MPI_Count Count;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
typedef MPI_Session Session;
#endif

static int checked, wrong;

static void same(const char *what, intptr_t theirs, intptr_t ours)
{
    checked++;
    if (theirs != ours) {
        wrong++;
        printf("%s is %#lx, and Weft has %#lx\n", what, (long)theirs, (long)ours);
    }
}

#define SAME(theirs, ours) same(#theirs, (intptr_t)(theirs), (intptr_t)(ours));

int main(void)
{
#define X(name, mpich, openmpi, standard) SAME(MPI_##name, ABI_PICK(mpich, openmpi, standard))
    ABI_INTEGERS(X)
    ABI_ERROR_CLASSES(X)
#undef X
#define X(name, mpich, openmpi, standard) SAME(MPI_##name, (abi_handle)ABI_PICK(mpich, &openmpi, standard))
    ABI_HANDLES(X)
#undef X
#define X(name, parameters) SAME(__builtin_types_compatible_p(__typeof__(&MPI_##name), int(*) parameters), 1)
    ABI_FUNCTIONS(X)
    ABI_OPTIONAL_FUNCTIONS_3(X)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    ABI_OPTIONAL_FUNCTIONS_4(X)
#endif
#if MPI_VERSION >= 4
    ABI_LARGE_FUNCTIONS(X)
#endif
#undef X
#if OMPI_MAJOR_VERSION >= 5
#define X(name, parameters) SAME(__builtin_types_compatible_p(__typeof__(&MPIX_##name), int(*) parameters), 1)
    ABI_FAILURE_FUNCTIONS(X)
#undef X
    SAME(MPI_FT, ABI_FT)
    SAME(MPI_ERR_PROC_FAILED, ABI_ERR_PROC_FAILED)
    SAME(MPI_ERR_PROC_FAILED_PENDING, ABI_ERR_PROC_FAILED_PENDING)
    SAME(MPI_ERR_REVOKED, ABI_ERR_REVOKED)
#endif
#if WEFT_ABI != WEFT_ABI_MPICH
    SAME(MPI_UNWEIGHTED, ABI_UNWEIGHTED)
#endif

    const size_t handles[] = {sizeof(Comm), sizeof(Group),   sizeof(Type),
                              sizeof(Op),   sizeof(Request), sizeof(Message),
                              sizeof(Win),  sizeof(Info),    sizeof(Errhandler)};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++)
        SAME(handles[i], sizeof(abi_handle))
    SAME(sizeof(Aint), sizeof(intptr_t))
    SAME(sizeof(File), sizeof(void *))
    SAME(sizeof(Offset), sizeof(int64_t))
    SAME(sizeof(Count), sizeof(int64_t))
    SAME(sizeof(Status), sizeof(abi_status))
    SAME(_Alignof(Status), _Alignof(abi_status))
    SAME(offsetof(Status, MPI_SOURCE), offsetof(abi_status, MPI_SOURCE))
    SAME(offsetof(Status, MPI_TAG), offsetof(abi_status, MPI_TAG))
    SAME(offsetof(Status, MPI_ERROR), offsetof(abi_status, MPI_ERROR))
    SAME(MPI_MAX_LIBRARY_VERSION_STRING <= 8192 && MPI_MAX_ERROR_STRING <= 8192 &&
             MPI_MAX_PROCESSOR_NAME <= 8192,
         1)
    SAME(MPI_MAX_OBJECT_NAME > 63, 1)

    printf("ABI %d: %d facts, %d wrong\n", WEFT_ABI, checked, wrong);
    return wrong != 0;
}
