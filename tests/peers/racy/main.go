// Command racy uses buffers that requests own, for the race detector to report. Only waitsFirst is correct.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func main() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		peer := 1 - world.Rank()
		return errors.Join(waitsFirst(ctx, world, peer), readsBeforeWait(ctx, world, peer), writesWhileSending(ctx, world, peer), readsDuringReduction(ctx, world))
	})
}

func waitsFirst(ctx context.Context, c *mpi.Comm, peer int) error {
	out, in := make([]int, 4), make([]int, 4)
	received := check.Must(mpi.IrecvView(c, in, mpi.Strided(0, 2, 1, 2), peer, 0))
	sent := check.Must(mpi.Isend(c, out[:2], peer, 0))
	in[1], out[2] = out[0], out[1] // these are not written or sent
	<-received.Done()
	in[0]++
	err := mpi.WaitAll(ctx, sent)
	out[0]++
	return err
}

func readsBeforeWait(ctx context.Context, c *mpi.Comm, peer int) error {
	in := make([]int, 1)
	received := check.Must(mpi.Irecv(c, in, peer, 0))
	err := errors.Join(mpi.Send(c, []int{1}, peer, 0), c.Barrier())
	fmt.Println(in[0])
	return errors.Join(err, mpi.WaitAll(ctx, received))
}

func writesWhileSending(ctx context.Context, c *mpi.Comm, peer int) error {
	out := make([]int, 1)
	sent := check.Must(mpi.Isend(c, out, peer, 0))
	out[0]++
	return errors.Join(check.Err(mpi.Recv(ctx, c, []int{0}, peer, 0)), mpi.WaitAll(ctx, sent))
}

func readsDuringReduction(ctx context.Context, c *mpi.Comm) error {
	sum := make([]int, 1)
	reduced := check.Must(mpi.Iallreduce(c, sum, []int{1}, mpi.Sum))
	fmt.Println(sum[0])
	return mpi.WaitAll(ctx, reduced)
}
