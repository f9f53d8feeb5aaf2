package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A program that cannot give its main function to Run calls Init and Finalize itself. A rank that fails calls Abort
// instead of Finalize, which would wait for the other ranks.
func ExampleInit() {
	fail := func(err error) {
		fmt.Fprintln(os.Stderr, err)
		mpi.Abort(1)
	}
	world, err := mpi.Init()
	if err != nil {
		fail(err)
	}
	fmt.Println("rank", world.Rank(), "of", world.Size())
	if err := mpi.Finalize(); err != nil {
		fail(err)
	}
	// On two ranks, it prints:
	// rank 0 of 2
	// rank 1 of 2
}

// Direct mode needs only the option. The calls stay the same.
func ExampleDirect() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		n, err := mpi.AllreduceOne(world, 1, mpi.Sum) // within a host, this uses Weft's shared memory
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has counted", n)
		return nil
	}, mpi.Direct())
	// On two ranks, it prints:
	// rank 0 has counted 2
	// rank 1 has counted 2
}

// Each rank names itself as the root. In check mode that is an error, whose text shows both calls.
func ExampleCheck() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		err := mpi.Bcast(world, make([]int, 1), world.Rank())
		if errors.Is(err, mpi.ErrMismatch) {
			fmt.Println("rank", world.Rank(), "has found the mistake")
			return nil
		}
		return err
	}, mpi.Check())
	// On two ranks, it prints:
	// rank 0 has found the mistake
	// rank 1 has found the mistake
}

// If any rank gets SIGTERM or SIGUSR2, all ranks leave the loop at the same step, and can save their state.
func ExampleStopOn() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		step := 0
		for ; step < 100; step++ {
			stop, err := mpi.ShouldStop(world)
			if err != nil {
				return err
			}
			if stop {
				break
			}
			// Compute one step here.
		}
		fmt.Println("rank", world.Rank(), "saves step", step)
		return nil
	}, mpi.StopOn())
	// On two ranks, it prints:
	// rank 0 saves step 100
	// rank 1 saves step 100
}

// Each rank computes on its share of the host's cores. Meanwhile the main goroutine exchanges a message, and the spare
// processor lets it run as soon as that arrives.
func ExampleSpareProcessor() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const n = 1_000_000
		workers, sums := mpi.Workers(), make(chan int, mpi.Workers())
		for w := range workers {
			go func() {
				sum := 0
				for i := w; i < n; i += workers {
					sum += i
				}
				sums <- sum
			}()
		}
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		halo := []int{world.Rank()}
		if _, err := mpi.SendrecvReplace(ctx, world, halo, mpi.View{}, next, 0, previous, 0); err != nil {
			return err
		}
		total := 0
		for range workers {
			total += <-sums
		}
		fmt.Println("rank", world.Rank(), "got", halo, "and has computed", total)
		return nil
	}, mpi.ShareCores(), mpi.SpareProcessor())
	// On two ranks, it prints:
	// rank 0 got [1] and has computed 499999500000
	// rank 1 got [0] and has computed 499999500000
}

// Each rank writes a line such as this to standard error:
//
//	time=2026-01-02T15:04:05.000Z level=INFO msg=converged rank=1 steps=42
func ExampleLogger() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		log := mpi.Logger(world)
		log.Info("converged", "steps", 42)
		return nil
	})
}

func ExamplePrintfInOrder() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		return mpi.PrintfInOrder(world, "rank %d of %d", world.Rank(), world.Size())
	})
	// On two ranks, it prints:
	// rank 0 of 2
	// rank 1 of 2
}

// A program tests for a cause with errors.Is, and gets the details with errors.As.
func ExampleError() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(ctx, world, make([]int, 1), 0, 0) // no rank sends anything
		var details *mpi.Error
		if errors.Is(err, context.DeadlineExceeded) && errors.As(err, &details) {
			fmt.Println("on rank", details.Rank, details.Op, "has given up on rank", details.Peer)
			return nil
		}
		return err
	})
	// On two ranks, it prints:
	// on rank 0 Recv has given up on rank 0
	// on rank 1 Recv has given up on rank 0
}
