package libmpi

// #include "weft_mpi.h"
import "C"

// PMIxJobSize returns the number of ranks that a PMIx launcher has started, or 0 if there is no answer.
func PMIxJobSize() int { return int(C.weft_pmix_job_size()) }

// PMIxSign publishes that this rank runs Weft, through the PMIx library that the shared object at path uses. It
// reports whether it has.
func PMIxSign(path string) bool {
	var why text
	return C.weft_pmix_sign(C.weft_open_library(cString(path), 0, &why[0])) != 0
}

// PMIxHasSigned reports whether a rank had called PMIxSign before its MPI_Init.
func PMIxHasSigned(rank int) bool { return C.weft_pmix_has_signed(C.int(rank)) != 0 }

// PMIxLeave gives up the hold on PMIx that PMIxSign has taken.
func PMIxLeave() { C.weft_pmix_leave() }

// Parameter returns where Open MPI keeps one of its parameters, or nil if the library has no such parameter.
func Parameter[T bool | uint32](name string) *T { return (*T)(C.weft_openmpi_parameter(cString(name))) }
