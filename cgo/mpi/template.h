/* The calls of weft_mpi.h, written once and compiled for each ABI. This file binds the library's symbols
 * and builds the table; the template_*.h files hold the calls. */
#include "abi.h"
#include "internal.h"
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef abi_handle Comm, Group, Type, Op, Request, Message, Win, Info, Errhandler, Session;
typedef abi_status Status;
typedef void *File;
typedef intptr_t Aint;
typedef int64_t Offset, Count;

#define X(name, mpich, openmpi, standard) MPI_##name = ABI_PICK(mpich, openmpi, standard),
enum { ABI_INTEGERS(X) ABI_ERROR_CLASSES(X) };
#undef X

#define X(name, mpich, openmpi, standard) static abi_handle MPI_##name;
ABI_HANDLES(X)
#undef X

#define X(name, parameters) static int(*MPI_##name) parameters;
ABI_FUNCTIONS(X)
ABI_OPTIONAL_FUNCTIONS(X)
#undef X

static const int *unweighted;
static int (*comm_to_int)(Comm);
static Comm (*comm_from_int)(int);

static const char *bind_library(void *library)
{
#define X(name, mpich, openmpi, standard)                                                                    \
    if (!(MPI_##name = (abi_handle)ABI_PICK(mpich, weft_mpi_symbol(library, #openmpi), standard)))           \
        return #openmpi;
    ABI_HANDLES(X)
#undef X
#define X(name, parameters)                                                                                  \
    if (!(MPI_##name = (int(*) parameters)weft_mpi_symbol(library, "MPI_" #name)))                           \
        return "MPI_" #name;
    ABI_FUNCTIONS(X)
#undef X
#define X(name, parameters)                                                                                  \
    if (!(MPI_##name = (int(*) parameters)weft_mpi_symbol(library, "MPI_" #name)))                           \
        MPI_##name = (int(*) parameters)weft_mpi_symbol(library, "MPIX_" #name);
    ABI_OPTIONAL_FUNCTIONS(X)
#undef X
#if WEFT_ABI == WEFT_ABI_MPICH
    int *const *variable = weft_mpi_symbol(library, "MPI_UNWEIGHTED");
    unweighted = variable ? *variable : NULL;
#else
    unweighted = (const int *)ABI_UNWEIGHTED;
    if (!(comm_to_int = (int (*)(Comm))weft_mpi_symbol(library, ABI_COMM_TO_INT)))
        return ABI_COMM_TO_INT;
    if (!(comm_from_int = (Comm(*)(int))weft_mpi_symbol(library, ABI_COMM_FROM_INT)))
        return ABI_COMM_FROM_INT;
#endif
    return NULL;
}

static inline abi_handle in(weft_handle handle)
{
    return (abi_handle)handle;
}

static inline weft_result plain(int err)
{
    return (weft_result){.err = err};
}

/* Takes the handle by address, so that it is read after the call that sets it. */
static inline weft_result made(int err, const abi_handle *handle)
{
    return (weft_result){.err = err, .handle = err ? 0 : (weft_handle)*handle};
}

/* Returns from the calling function if an MPI call fails. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        int failed = (call);                                                                                 \
        if (failed)                                                                                          \
            return plain(failed);                                                                            \
    } while (0)

/* Returns from the calling function if the library lacks an optional function. */
#define NEED(name) TRY(MPI_##name ? 0 : WEFT_EMISSING)

static weft_result call_defines(const char *wanted)
{
#define X(name, parameters)                                                                                  \
    if (strcmp(wanted, #name) == 0)                                                                          \
        return (weft_result){.flag = MPI_##name != NULL};
    ABI_OPTIONAL_FUNCTIONS(X)
#undef X
    return plain(0);
}

/* clang-format off */
#include "template_job.h"
#include "template_info.h"
#include "template_comm.h"
#include "template_topology.h"
#include "template_type.h"
#include "template_message.h"
#include "template_collective.h"
#include "template_window.h"
#include "template_file.h"
#include "template_process.h"
#include "template_persistent.h"
#include "template_failure.h"
/* clang-format on */

#define X(name, parameters, arguments) .name = call_##name,
const struct weft_mpi_abi WEFT_ABI_NAME = {bind_library, on_main_thread, {WEFT_MPI_CALLS(X)}};
#undef X
