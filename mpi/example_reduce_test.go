package mpi_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// Rank 0 finds the greatest value, and the rank that has it.
func ExampleReduce() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		mine := []mpi.Loc[float64]{{Value: 1.5 * float64(world.Rank()), Index: int32(world.Rank())}}
		greatest := make([]mpi.Loc[float64], 1)
		if err := mpi.Reduce(world, greatest, mine, mpi.MaxLoc, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("rank", greatest[0].Index, "has", greatest[0].Value)
		}
		return nil
	})
	// On two ranks, it prints:
	// rank 1 has 1.5
}

// The ranks add up their histograms. The call works in place, because dst and src are the same slice.
func ExampleAllreduce() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		histogram := make([]int, 4)
		histogram[world.Rank()%4]++
		if err := mpi.Allreduce(world, histogram, histogram, mpi.Sum); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", histogram)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has [1 1 0 0]
	// rank 1 has [1 1 0 0]
}

// The ranks have different numbers of items, and give them consecutive numbers.
func ExampleScan() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		count, end := []int{5 + world.Rank()}, make([]int, 1)
		if err := mpi.Scan(world, end, count, mpi.Sum); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has items", end[0]-count[0], "to", end[0]-1)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has items 0 to 4
	// rank 1 has items 5 to 10
}

func ExampleIallreduce() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		local, total := []float64{0.25}, make([]float64, 1)
		r, err := mpi.Iallreduce(world, total, local, mpi.Sum)
		if err != nil {
			return err
		}
		// The program can compute here, as long as it leaves local and total alone.
		if _, err := r.Wait(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", total[0])
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has 0.5
	// rank 1 has 0.5
}

// The reduction finds the shortest interval that contains every rank's interval.
func ExampleNewOp() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		type interval struct{ Low, High int }
		hull := mpi.NewOp(func(dst, src []interval) {
			for i := range dst {
				dst[i] = interval{min(dst[i].Low, src[i].Low), max(dst[i].High, src[i].High)}
			}
		}, true)
		all, err := mpi.AllreduceOne(world, interval{world.Rank(), world.Rank() + 1}, hull)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", all)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has {0 2}
	// rank 1 has {0 2}
}
