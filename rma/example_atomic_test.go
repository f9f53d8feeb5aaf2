package rma_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Every rank takes a ticket from a counter on rank 0.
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
		fmt.Println("one rank has ticket", ticket)
		return w.Close()
	})
	// On two ranks, it prints:
	// one rank has ticket 0
	// one rank has ticket 1
}

// The ranks race to claim a slot of a table on rank 0, and exactly one of them wins.
func ExampleFieldAtomics() {
	type slot struct {
		Weight float64
		Owner  int64 // 0 while the slot is free
	}
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[slot](world, 8)
		if err != nil {
			return err
		}
		owners, err := rma.FieldAtomics(w, func(s *slot) *int64 { return &s.Owner })
		if err != nil {
			return err
		}
		const target, index = 0, 5
		old, err := owners.CompareAndSwap(target, index, 0, int64(world.Rank()+1))
		if err != nil {
			return err
		}
		fmt.Println("claimed:", old == 0)
		return w.Close()
	})
	// On two ranks, it prints:
	// claimed: true
	// claimed: false
}

// Every rank reserves ten places in a list, by adding to its length on rank 0.
func ExampleWindow_FetchAndOp() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int64](world, 1)
		if err != nil {
			return err
		}
		var first, places int64 = 0, 10
		// first is set only once Unlock has completed the access.
		if err := errors.Join(w.LockShared(ctx, 0), w.FetchAndOp(&first, &places, 0, 0, mpi.Sum), w.Unlock(0)); err != nil {
			return err
		}
		fmt.Println("one rank has the places from", first)
		return w.Close()
	})
	// On two ranks, it prints:
	// one rank has the places from 0
	// one rank has the places from 10
}
