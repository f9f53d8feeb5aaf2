package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// Every other rank sends a slice to rank 0.
func ExampleSend() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const tag = 0
		if world.Rank() > 0 {
			return mpi.Send(world, []int32{1, 2, 3}, 0, tag)
		}
		buf := make([]int32, 3)
		for source := 1; source < world.Size(); source++ {
			if _, err := mpi.Recv(ctx, world, buf, source, tag); err != nil {
				return err
			}
			fmt.Println("rank", source, "has sent", buf)
		}
		return nil
	})
	// On two ranks, it prints:
	// rank 1 has sent [1 2 3]
}

// Rank 0 takes the messages in the order in which they arrive, and gives up after a minute.
func ExampleRecv() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const tag = 0
		if world.Rank() > 0 {
			return mpi.Send(world, []float64{1, 2, 3}, 0, tag)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		buf := make([]float64, 10) // a message may be shorter than the buffer
		for range world.Size() - 1 {
			status, err := mpi.Recv(ctx, world, buf, mpi.AnySource, tag)
			if err != nil {
				return err
			}
			fmt.Println("rank", status.Source, "has sent", buf[:status.Count])
		}
		return nil
	})
	// On two ranks, it prints:
	// rank 1 has sent [1 2 3]
}

// Each rank passes its number to the next in a ring. If all of them called Send first, they could deadlock.
func ExampleSendrecv() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		out, in := []int{world.Rank()}, make([]int, 1)
		if _, err := mpi.Sendrecv(ctx, world, out, next, 0, in, previous, 0); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "got", in)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 got [1]
	// rank 1 got [0]
}

// Rank 0 finds out how long each message is, and then makes a buffer for it.
func ExampleProbe() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(world, make([]float64, 100*world.Rank()), 0, 0)
		}
		for range world.Size() - 1 {
			status, err := mpi.Probe[float64](ctx, world, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			buf := make([]float64, status.Count)
			if _, err := mpi.Recv(ctx, world, buf, status.Source, status.Tag); err != nil {
				return err
			}
			fmt.Println("rank", status.Source, "has sent", len(buf), "numbers")
		}
		return nil
	})
	// On two ranks, it prints:
	// rank 1 has sent 100 numbers
}

// Rank 0 receives messages whose lengths it does not know, into one buffer that grows as needed.
func ExampleRecvAppend() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(world, fmt.Appendf(nil, "hello from rank %d", world.Rank()), 0, 0)
		}
		var buf []byte
		for range world.Size() - 1 {
			var err error
			if buf, _, err = mpi.RecvAppend(ctx, world, buf[:0], mpi.AnySource, 0); err != nil {
				return err
			}
			fmt.Println(string(buf))
		}
		return nil
	})
	// On two ranks, it prints:
	// hello from rank 1
}

// Each rank passes a number to the next in a ring, and may compute while that is on its way.
func ExampleRequest() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		out, in := []int{world.Rank()}, make([]int, 1)
		received, errIn := mpi.Irecv(world, in, previous, 0)
		sent, errOut := mpi.Isend(world, out, next, 0)
		if err := errors.Join(errIn, errOut); err != nil {
			return err
		}
		// Until WaitAll returns, the program must not use in or write to out.
		if err := mpi.WaitAll(ctx, received, sent); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "got", in)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 got [1]
	// rank 1 got [0]
}

// Rank 0 starts a receive from each other rank, and handles whichever completes first.
func ExampleWaitAny() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(world, []int{10 * world.Rank()}, 0, 0)
		}
		results := make([]int, world.Size())
		requests := make([]*mpi.Request, world.Size()) // a nil request is ignored
		for rank := 1; rank < world.Size(); rank++ {
			var err error
			if requests[rank], err = mpi.Irecv(world, results[rank:rank+1], rank, 0); err != nil {
				return err
			}
		}
		for {
			rank, _, err := mpi.WaitAny(ctx, requests)
			if err != nil || rank == mpi.Undefined {
				return err
			}
			fmt.Println("rank", rank, "has answered", results[rank])
		}
	})
	// On two ranks, it prints:
	// rank 1 has answered 10
}

// Each rank has a block of a matrix, and sends its last column to the ghost column of the rank on its right.
func ExampleView() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const rows, columns = 2, 3
		line, err := world.Cartesian([]int{world.Size()}, nil, false)
		if err != nil {
			return err
		}
		left, right, err := line.CartShift(0, 1)
		if err != nil {
			return err
		}
		block := slices.Repeat([]int{line.Rank()}, rows*columns)
		last, ghost := mpi.Strided(columns-1, rows, 1, columns), mpi.Strided(0, rows, 1, columns)
		if _, err := mpi.SendrecvView(ctx, line, block, last, right, 0, ghost, left, 0); err != nil {
			return err
		}
		fmt.Println("rank", line.Rank(), "has", block)
		return line.Close()
	})
	// On two ranks, it prints:
	// rank 0 has [0 0 0 0 0 0]
	// rank 1 has [0 1 1 0 1 1]
}
