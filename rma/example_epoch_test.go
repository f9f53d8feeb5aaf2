package rma_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// A value travels once around the ring, one step in each epoch. Each fence ends one epoch and opens the next.
func ExampleWindow_Fence() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int](world, 2)
		if err != nil {
			return err
		}
		next, value := (world.Rank()+1)%world.Size(), []int{world.Rank()}
		if err := w.Fence(rma.NoPrecede); err != nil {
			return err
		}
		for step := range world.Size() {
			slot := step % 2 // so that the next Put does not overwrite what its target is still reading
			if err := errors.Join(w.Put(value, next, slot), w.Fence()); err != nil {
				return err
			}
			value[0] = w.Local()[slot]
		}
		fmt.Println("rank", world.Rank(), "has", value[0], "back")
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 has 0 back
	// rank 1 has 1 back
}

// Each rank synchronises only with its neighbours in a ring. It lets the previous rank write to it, and writes to the
// next.
func ExampleWindow_Post() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int](world, 1)
		if err != nil {
			return err
		}
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		if err := w.Post([]int{previous}); err != nil {
			return err
		}
		if err := errors.Join(w.Start([]int{next}), w.Put([]int{world.Rank()}, next, 0), w.Complete()); err != nil {
			return err
		}
		if err := w.Wait(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "follows rank", w.Local()[0])
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 follows rank 1
	// rank 1 follows rank 0
}

// Each rank reads, changes and writes back a number on rank 0, under an exclusive lock.
func ExampleWindow_Lock() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int](world, 1)
		if err != nil {
			return err
		}
		n := []int{0}
		// The Flush completes the Get, so n can be read while the lock is still held.
		if err := errors.Join(w.Lock(ctx, 0), w.Get(n, 0, 0), w.Flush(0)); err != nil {
			return err
		}
		n[0] = 2*n[0] + 1
		if err := errors.Join(w.Put(n, 0, 0), w.Unlock(0)); err != nil {
			return err
		}
		fmt.Println("the number is now", n[0])
		return w.Close()
	})
	// On two ranks, it prints:
	// the number is now 1
	// the number is now 3
}

// Each rank starts to read from all ranks, and waits for the requests without ending the epoch.
func ExampleWindow_Rget() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		w, err := rma.Create(world, []int{10 * world.Rank(), 0})
		if err != nil {
			return err
		}
		if err := w.LockAll(); err != nil {
			return err
		}
		all, requests := make([]int, world.Size()), make([]*mpi.Request, world.Size())
		for rank := range all {
			if requests[rank], err = w.Rget(all[rank:rank+1], rank, 0); err != nil {
				return err
			}
		}
		if err := errors.Join(mpi.WaitAll(ctx, requests...), w.UnlockAll()); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has read", all)
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 has read [0 10]
	// rank 1 has read [0 10]
}
