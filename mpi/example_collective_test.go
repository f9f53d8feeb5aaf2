package mpi_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

func ExampleBcast() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		coefficients := make([]float64, 3) // it has the same length on every rank
		if world.Rank() == 0 {
			copy(coefficients, []float64{0.25, 0.5, 0.25})
		}
		if err := mpi.Bcast(world, coefficients, 0); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", coefficients)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [0.25 0.5 0.25]
	// rank 1 has [0.25 0.5 0.25]
}

func ExampleGather() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		mine := []int{world.Rank(), 10 * world.Rank()}
		var all []int // only the root needs it
		if world.Rank() == 0 {
			all = make([]int, len(mine)*world.Size())
		}
		if err := mpi.Gather(world, all, mine, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return nil
	})
	// On two ranks, it prints:
	// [0 0 1 10]
}

// Rank i contributes i+1 elements.
func ExampleGatherv() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		mine := slices.Repeat([]int{world.Rank()}, world.Rank()+1)
		var all []int
		var blocks mpi.Blocks // with no offsets, the blocks lie end to end
		if world.Rank() == 0 {
			for rank := range world.Size() {
				blocks.Counts = append(blocks.Counts, rank+1)
			}
			all = make([]int, world.Size()*(world.Size()+1)/2)
		}
		if err := mpi.Gatherv(world, all, blocks, mine, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return nil
	})
	// On two ranks, it prints:
	// [0 1 1]
}

// Rank 0 gives two numbers to each rank.
func ExampleScatter() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		var all []int // only the root needs it
		if world.Rank() == 0 {
			for i := range 2 * world.Size() {
				all = append(all, i*i)
			}
		}
		mine := make([]int, 2)
		if err := mpi.Scatter(world, mine, all, 0); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", mine)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [0 1]
	// rank 1 has [4 9]
}

// The call works in place, because src is this rank's own block of dst.
func ExampleAllgather() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		all := make([]int, world.Size())
		mine := all[world.Rank():][:1]
		mine[0] = 100 + world.Rank()
		if err := mpi.Allgather(world, all, mine); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", all)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [100 101]
	// rank 1 has [100 101]
}

// Each rank has one row of a square matrix, and ends up with one column.
func ExampleAlltoall() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		row, column := make([]int, world.Size()), make([]int, world.Size())
		for j := range row {
			row[j] = 10*world.Rank() + j
		}
		if err := mpi.Alltoall(world, column, row); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", column)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [0 10]
	// rank 1 has [1 11]
}

// Each rank sends j+1 copies of its own number to rank j.
func ExampleAlltoallv() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		me, size := world.Rank(), world.Size()
		from, to := mpi.Blocks{Counts: make([]int, size)}, mpi.Blocks{Counts: make([]int, size)}
		for j := range size {
			from.Counts[j], to.Counts[j] = j+1, me+1
		}
		src, dst := slices.Repeat([]int{me}, size*(size+1)/2), make([]int, size*(me+1))
		if err := mpi.Alltoallv(world, dst, to, src, from); err != nil {
			return err
		}
		fmt.Println("rank", me, "has", dst)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [0 1]
	// rank 1 has [0 0 1 1]
}

// Each key goes to the rank that owns it. No rank has to know how many keys it will get.
func ExampleAlltoallSlices() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		buckets := make([][]int, world.Size())
		for _, key := range []int{1, 2, 3} {
			key += 10 * world.Rank()
			owner := key % world.Size()
			buckets[owner] = append(buckets[owner], key)
		}
		received, err := mpi.AlltoallSlices(world, buckets)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", received)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [[2] [12]]
	// rank 1 has [[1 3] [11 13]]
}
