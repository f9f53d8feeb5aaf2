/* What the loader and the three compilations of the template share. */
#ifndef WEFT_MPI_INTERNAL_H
#define WEFT_MPI_INTERNAL_H

#include "../signals/weft_signals.h"
#include <stddef.h>
#include <stdint.h>

/* None of it is for other programs, so a Go library built as a shared object exports none. */
#pragma GCC visibility push(hidden)
#include "weft_mpi.h"

struct weft_mpi_abi {
    /* Looks up the library's functions and handles. Returns the name of one that it lacks, or null. */
    const char *(*bind)(void *library);
    int (*on_main_thread)(void);
    struct weft_mpi_calls calls;
};

extern const struct weft_mpi_abi weft_mpi_mpich, weft_mpi_openmpi, weft_mpi_standard;

/* The ABI of the library that was loaded. */
extern const struct weft_mpi_abi *weft_mpi_abi;

/* Finds a symbol as the library's own code would see it. */
void *weft_mpi_symbol(void *library, const char *name);

/* Does, after MPI_Finalize, what the library and preloaded tools have put off until exit. */
void weft_mpi_run_exit_handlers(void);

#pragma GCC visibility pop

#endif
