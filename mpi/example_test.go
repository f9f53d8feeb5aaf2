package mpi_test

import (
	"context"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// Each rank passes its number to the next, and gives up after a minute.
func Example() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		sent, err := mpi.Isend(world, []int{world.Rank()}, (world.Rank()+1)%world.Size(), 0)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		buf := make([]int, 1)
		status, err := mpi.Recv(ctx, world, buf, mpi.AnySource, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "got", buf[0], "from rank", status.Source)
		_, err = sent.Wait(ctx)
		return err
	})
	// On two ranks, it prints:
	// rank 0 got 1 from rank 1
	// rank 1 got 0 from rank 0
}
