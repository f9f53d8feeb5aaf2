package rma_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Each rank writes its number into the next one's memory, between two fences.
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
	// On two ranks, it prints:
	// rank 0 follows rank 1
	// rank 1 follows rank 0
}

// Each rank exposes a slice of its own, and reads the next rank's.
func ExampleCreate() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		mine, theirs := []float64{float64(world.Rank()), 0.5}, make([]float64, 2)
		w, err := rma.Create(world, mine)
		if err != nil {
			return err
		}
		next := (world.Rank() + 1) % world.Size()
		if err := errors.Join(w.Fence(), w.Get(theirs, next, 0), w.Fence()); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has read", theirs)
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 has read [1 0.5]
	// rank 1 has read [0 0.5]
}

// Each rank writes a column of a matrix on rank 0, which has two rows.
func ExampleWindow_PutView() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		const rows = 2
		w, err := rma.Allocate[int](world, rows*world.Size())
		if err != nil {
			return err
		}
		src := []int{world.Rank() + 1, world.Rank() + 11}
		all, column := mpi.Strided(0, 1, rows, rows), mpi.Strided(world.Rank(), rows, 1, world.Size())
		if err := errors.Join(w.Fence(), w.PutView(src, all, 0, 0, column), w.Fence()); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Close()
	})
	// On two ranks, it prints:
	// [1 2 11 12]
}

// Every rank adds to a histogram on rank 0.
func ExampleWindow_Accumulate() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int64](world, 3)
		if err != nil {
			return err
		}
		counts := []int64{1, int64(world.Rank()), 5}
		if err := errors.Join(w.Fence(), w.Accumulate(counts, 0, 0, mpi.Sum), w.Fence()); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Close()
	})
	// On two ranks, it prints:
	// [2 1 10]
}

// Each rank attaches memory after the window has been made, and tells the others its offset.
func ExampleCreateDynamic() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.CreateDynamic[int](world)
		if err != nil {
			return err
		}
		offset, err := w.Attach([]int{100 + world.Rank()})
		if err != nil {
			return err
		}
		offsets := make([]int, world.Size())
		if err := mpi.Allgather(world, offsets, []int{offset}); err != nil {
			return err
		}
		next, got := (world.Rank()+1)%world.Size(), []int{0}
		if err := errors.Join(w.Fence(), w.Get(got, next, offsets[next]), w.Fence(), w.Detach(offset)); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has read", got)
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 has read [101]
	// rank 1 has read [100]
}

// The first rank of each host fills in a table, which the host's other ranks read with ordinary loads.
func ExampleAllocateShared() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		host, err := world.SplitShared()
		if err != nil {
			return err
		}
		length := 0
		if host.Rank() == 0 {
			length = 4
		}
		w, err := rma.AllocateShared[int](host, length)
		if err != nil {
			return err
		}
		for i := range w.Local() {
			w.Local()[i] = i * i
		}
		// The fence orders those stores before the other ranks' loads.
		if err := w.Fence(); err != nil {
			return err
		}
		table, err := w.Shared(0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "sees", table)
		return w.Close()
	})
	// On two ranks, it prints:
	// rank 0 sees [0 1 4 9]
	// rank 1 sees [0 1 4 9]
}

// A software window is used as any other, but does not depend on the MPI library's one-sided calls.
func ExampleSoftware() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		w, err := rma.Allocate[int](world, world.Size(), rma.Software())
		if err != nil {
			return err
		}
		if err := errors.Join(w.Fence(), w.Put([]int{world.Rank() + 1}, 0, world.Rank()), w.Fence()); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Close()
	})
	// On two ranks, it prints:
	// [1 2]
}
