package ofi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

// The accesses of a software window go over libfabric. Given to rma.NewMesh, the same option carries the channels
// between hosts.
func ExampleTransport() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		fabric := rma.Over(ofi.Transport())
		w, err := rma.Allocate[int](world, 1, rma.Software(fabric))
		if err != nil {
			return err
		}
		next := (world.Rank() + 1) % world.Size()
		if err := errors.Join(w.Fence(), w.Put([]int{world.Rank()}, next, 0), w.Fence()); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "follows rank", w.Local()[0])
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 follows rank 1
	// rank 1 follows rank 0
}
