/* The template, compiled for the standard ABI of MPI 5. */
#define WEFT_ABI WEFT_ABI_STANDARD
#define WEFT_ABI_NAME weft_mpi_standard
#include "template.h"
