package mpi_test

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// The ranks write their parts of one array side by side, and then each reads the whole array.
func ExampleFile() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		f, err := mpi.OpenFile(world, "result", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, nil)
		if err != nil {
			return err
		}
		part := slices.Repeat([]int32{int32(world.Rank())}, 3)
		if _, err := mpi.WriteAtAll(f, part, mpi.View{}, int64(world.Rank()*len(part))); err != nil {
			return err
		}
		if err := f.Close(); err != nil {
			return err
		}

		if f, err = mpi.OpenFile(world, "result", os.O_RDONLY, nil); err != nil {
			return err
		}
		whole := make([]int32, len(part)*world.Size())
		if _, err := mpi.ReadAtAll(f, whole, mpi.View{}, 0); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has read", whole)
		return f.Close() // Close is collective, so it is not deferred
	})
	// On two ranks, it prints:
	// rank 0 has read [0 0 0 1 1 1]
	// rank 1 has read [0 0 0 1 1 1]
}
