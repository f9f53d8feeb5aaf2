//go:build mpicc

// Command caller is a Go program that hands a communicator to a C library.
package main

/*
#include <mpi.h>

// What a library such as PETSc or HDF5 would offer.
static int library_sum(MPI_Comm comm, int *value) {
	return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, comm);
}
*/
import "C"

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

func main() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		handle, err := mpi.ToC[C.MPI_Comm](half)
		if err != nil {
			return err
		}
		sum := C.int(world.Rank())
		if code := C.library_sum(handle, &sum); code != C.MPI_SUCCESS {
			return fmt.Errorf("the library failed with MPI error %d", code)
		}
		fmt.Printf("rank %d: its half adds up to %d\n", world.Rank(), sum)
		return half.Close()
	})
}
