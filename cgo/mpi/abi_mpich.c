/* The template, compiled for MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share. */
#define WEFT_ABI WEFT_ABI_MPICH
#define WEFT_ABI_NAME weft_mpi_mpich
#include "template.h"
