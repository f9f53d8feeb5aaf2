/* The weft_mpi_NAME calls: each goes to the loaded ABI's table, within the rules of the thread level. */
#define _GNU_SOURCE
#include "internal.h"
#include <pthread.h>

static _Atomic int level = WEFT_MULTIPLE;

/* Lets one thread into the library at a time below MPI_THREAD_MULTIPLE. Callbacks may come back in. */
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void weft_mpi_restrict(int granted)
{
    level = granted;
}

#define X(name, parameters, arguments)                                                                       \
    weft_result weft_mpi_##name parameters                                                                   \
    {                                                                                                        \
        if (level == WEFT_MULTIPLE)                                                                          \
            return weft_mpi_abi->calls.name arguments;                                                       \
        if (level < WEFT_SERIALIZED && !weft_mpi_abi->on_main_thread())                                      \
            return (weft_result){.err = WEFT_ETHREAD};                                                       \
        pthread_mutex_lock(&turn);                                                                           \
        weft_result result = weft_mpi_abi->calls.name arguments;                                             \
        pthread_mutex_unlock(&turn);                                                                         \
        return result;                                                                                       \
    }
WEFT_MPI_CALLS(X)
