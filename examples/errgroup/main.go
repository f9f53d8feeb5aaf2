// Command errgroup shows how to send from a goroutine of an errgroup. Rank 0 sends several blocks at once, and rank 1
// receives them in turn:
//
//	mpirun -n 2 errgroup          # succeeds
//	mpirun -n 2 errgroup -fail    # the first block cannot be made, and the job ends with that error
//
// With mpi.Send in place of this file's send, the second command would hang. Rank 1 waits for the first block, so the
// other blocks' sends wait for rank 1, and group.Wait holds back the error until they have returned.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/weft-hpc/weft/mpi"
)

const blocks, length = 4, 1 << 20

var fail = flag.Bool("fail", false, "fail to make the first block")

// send stops waiting when ctx ends, which mpi.Send cannot do. MPI cannot withdraw the message, so it may still be
// delivered, and buf must not be written again after an error.
func send(ctx context.Context, c *mpi.Comm, buf []float64, dest, tag int) error {
	request, err := mpi.Isend(c, buf, dest, tag)
	if err != nil {
		return err
	}
	_, err = request.Wait(ctx)
	return err
}

func produce(ctx context.Context, world *mpi.Comm) error {
	group, ctx := errgroup.WithContext(ctx) // the first error ends ctx, and so the other goroutines' waits
	for tag := range blocks {
		group.Go(func() error {
			if *fail && tag == 0 {
				return errors.New("the input of block 0 is damaged")
			}
			return send(ctx, world, make([]float64, length), 1, tag)
		})
	}
	return group.Wait() // mpi.Run prints an error and aborts the job, which ends rank 1's wait too
}

func consume(ctx context.Context, world *mpi.Comm) error {
	buf := make([]float64, length)
	for tag := range blocks {
		if _, err := mpi.Recv(ctx, world, buf, 0, tag); err != nil {
			return err
		}
	}
	fmt.Println("received", blocks, "blocks")
	return nil
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		switch {
		case world.Size() != 2:
			return fmt.Errorf("this example needs 2 ranks, and has %d", world.Size())
		case world.Rank() == 0:
			return produce(ctx, world)
		}
		return consume(ctx, world)
	})
}
