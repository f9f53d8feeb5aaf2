/* The parts of MPI that a library may lack. Each has a header with its functions, as abi.h lists them, and
 * its calls, as weft_mpi.h does. A function that the library has under neither MPI_ nor MPIX_ is null. */
#ifndef WEFT_OPTIONAL_H
#define WEFT_OPTIONAL_H

#include "optional_device.h"
#include "optional_failure.h"
#include "optional_file.h"
#include "optional_persistent.h"
#include "optional_process.h"
#include "optional_type.h"

/* By where they are declared: in MPI 3.1, in MPI 4.0, or as an extension. */
#define ABI_OPTIONAL_FUNCTIONS_3(X) ABI_FILE_FUNCTIONS(X) ABI_PROCESS_FUNCTIONS(X) ABI_PERSISTENT_FUNCTIONS(X)
#define ABI_OPTIONAL_FUNCTIONS_4(X) ABI_PROCESS_FUNCTIONS_4(X) ABI_PERSISTENT_FUNCTIONS_4(X)
#define ABI_OPTIONAL_FUNCTIONS(X)                                                                            \
    ABI_OPTIONAL_FUNCTIONS_3(X)                                                                              \
    ABI_OPTIONAL_FUNCTIONS_4(X) ABI_LARGE_FUNCTIONS(X) ABI_FAILURE_FUNCTIONS(X) ABI_DEVICE_FUNCTIONS(X)

#define WEFT_OPTIONAL_CALLS(X)                                                                               \
    WEFT_FILE_CALLS(X)                                                                                       \
    WEFT_PROCESS_CALLS(X) WEFT_PERSISTENT_CALLS(X) WEFT_FAILURE_CALLS(X) WEFT_DEVICE_CALLS(X)

#endif
