package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// The ranks prepare an exchange round a ring once, and start it in every step.
func ExamplePersistent() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		out, in := make([]int, 1), make([]int, 1)
		recv, errIn := mpi.RecvInit(world, in, mpi.View{}, previous, 0)
		send, errOut := mpi.SendInit(world, out, mpi.View{}, next, 0)
		if err := errors.Join(errIn, errOut); err != nil {
			return err
		}
		for range 3 {
			out[0] = in[0] + 1
			requests, err := mpi.StartAll(recv, send)
			if err != nil {
				return err
			}
			if err := mpi.WaitAll(ctx, requests...); err != nil {
				return err
			}
		}
		fmt.Println("rank", world.Rank(), "has counted to", in[0])
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has counted to 3
	// rank 1 has counted to 3
}

// The ranks iterate until the sum of their residuals is small.
func ExampleComm_CollectiveInit() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		residual, total := []float64{1}, []float64{1}
		sum, err := world.CollectiveInit(func() (*mpi.Request, error) {
			return mpi.Iallreduce(world, total, residual, mpi.Sum)
		})
		if err != nil {
			return err
		}
		for total[0] > 0.1 {
			residual[0] /= 2
			r, err := sum.Start()
			if err != nil {
				return err
			}
			if _, err := r.Wait(ctx); err != nil {
				return err
			}
		}
		fmt.Println("rank", world.Rank(), "ends at", total[0])
		return sum.Close()
	})
	// On two ranks, it prints:
	// rank 0 ends at 0.0625
	// rank 1 ends at 0.0625
}

// Each rank sends a buffer to the next in a ring. Each part of it is filled and sent by its own goroutine.
func ExamplePsendInit() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const parts, length = 3, 2
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		out, in := make([]int, parts*length), make([]int, parts*length)
		recv, errIn := mpi.PrecvInit(world, in, parts, previous, 0)
		send, errOut := mpi.PsendInit(world, out, parts, next, 0)
		if err := errors.Join(errIn, errOut); err != nil {
			return err
		}
		requests, err := mpi.StartAll(recv, send)
		if err != nil {
			return err
		}
		marked := make(chan error, parts)
		for part := range parts {
			go func() {
				for i := range length {
					out[part*length+i] = 10*world.Rank() + part
				}
				marked <- send.Ready(part)
			}()
		}
		for range parts {
			if err := <-marked; err != nil {
				return err
			}
		}
		if err := mpi.WaitAll(ctx, requests...); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "got", in)
		return errors.Join(recv.Close(), send.Close())
	})
	// On two ranks, it prints:
	// rank 0 got [10 10 11 11 12 12]
	// rank 1 got [0 0 1 1 2 2]
}
