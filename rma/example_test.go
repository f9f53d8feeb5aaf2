package rma_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Every rank takes tickets from a counter on rank 0.
func ExampleAtomic() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int64](world, 1)
		if err != nil {
			return err
		}
		counter, err := rma.Atomics(w)
		if err != nil {
			return err
		}
		ticket, err := counter.Add(0, 0, 1)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has ticket", ticket)
		return w.Close()
	})
}

// Each rank writes its number into the next one's memory.
func ExampleWindow() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int](world, 1)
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
}
