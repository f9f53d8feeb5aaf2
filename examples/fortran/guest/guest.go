// Command guest is a library for a Fortran program, built as a c-archive. Fortran's handles are integers, so it
// needs no MPI header.
package main

import "C"

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// GoSortRanks sets sorted to a communicator of the same ranks, in order of load. It returns 0 on success.
//
//export GoSortRanks
func GoSortRanks(comm C.int, load C.double, sorted *C.int) C.int {
	handle, err := sortRanks(int32(comm), float64(load))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	*sorted = C.int(handle)
	return 0
}

func sortRanks(handle int32, load float64) (int32, error) {
	c, err := mpi.FromFortran(handle) // the first call joins the host's MPI
	if err != nil {
		return 0, err
	}
	loads := make([]float64, c.Size())
	if err := mpi.Allgather(c, loads, []float64{load}); err != nil {
		return 0, err
	}
	slices.Sort(loads)
	sorted, err := c.Split(0, slices.Index(loads, load))
	if err := errors.Join(err, c.Close()); err != nil {
		return 0, err
	}
	return mpi.ToFortran(sorted)
}

func main() {}
