/* The template, compiled for Open MPI's ABI. */
#define WEFT_ABI WEFT_ABI_OPENMPI
#define WEFT_ABI_NAME weft_mpi_openmpi
#include "template.h"
