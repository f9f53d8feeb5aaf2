package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// The even ranks and the odd ones each get a communicator.
func ExampleComm_Split() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "is rank", half.Rank(), "of its half")
		return half.Close()
	})
	// On two ranks, it prints:
	// rank 0 is rank 0 of its half
	// rank 1 is rank 0 of its half
}

// All ranks but rank 0 get a communicator.
func ExampleGroup() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		everyone, err := world.Group()
		if err != nil {
			return err
		}
		others, err := everyone.Exclude(0)
		if err != nil {
			return err
		}
		workers, err := world.Create(others)
		if workers == nil { // this rank is not in the group, or the call has failed
			return err
		}
		fmt.Println("rank", world.Rank(), "is worker", workers.Rank())
		return workers.Close()
	})
	// On two ranks, it prints:
	// rank 1 is worker 0
}

// The ranks form a grid of two dimensions, whose sizes the library chooses.
func ExampleComm_Cartesian() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		grid, err := world.Cartesian([]int{0, 0}, []bool{true, true}, true)
		if err != nil {
			return err
		}
		dims, _, errDims := grid.CartDims()
		coords, errCoords := grid.CartCoords(grid.Rank())
		if err := errors.Join(errDims, errCoords); err != nil {
			return err
		}
		fmt.Println("rank", grid.Rank(), "is at", coords, "in a grid of", dims)
		return grid.Close()
	})
	// On two ranks, it prints:
	// rank 0 is at [0 0] in a grid of [2 1]
	// rank 1 is at [1 0] in a grid of [2 1]
}

// The ranks form a line, and exchange their edge cells with both neighbours in one call.
func ExampleNeighborAlltoall() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		line, err := world.Cartesian([]int{world.Size()}, nil, false)
		if err != nil {
			return err
		}
		edges := []int{10*line.Rank() + 1, 10*line.Rank() + 9} // for the rank below, and for the rank above
		ghosts := []int{-1, -1}                                // at an end of the line, one of them stays as it is
		if err := mpi.NeighborAlltoall(line, ghosts, edges); err != nil {
			return err
		}
		fmt.Println("rank", line.Rank(), "has", ghosts)
		return line.Close()
	})
	// On two ranks, it prints:
	// rank 0 has [-1 11]
	// rank 1 has [9 -1]
}

// The even ranks and the odd ones form two groups, and each group gets the sum of the other's numbers.
func ExampleComm_Intercomm() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		if world.Size() < 2 {
			return nil // there is no second group
		}
		side := world.Rank() % 2
		half, err := world.Split(side, 0)
		if err != nil {
			return err
		}
		// The leaders are rank 0 of each half, which are ranks 0 and 1 of the world.
		both, err := half.Intercomm(0, world, 1-side, 0)
		if err != nil {
			return err
		}
		theirs, err := mpi.AllreduceOne(both, 100+world.Rank(), mpi.Sum)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "got", theirs)
		return errors.Join(both.Close(), half.Close())
	})
	// On two ranks, it prints:
	// rank 0 got 101
	// rank 1 got 100
}

// If a rank has died, the barrier fails, and the survivors go on without it. That needs a fault-tolerant job. In any
// other job, a death ends all ranks.
func ExampleComm_Shrink() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		ok, err := world.Agree(world.Barrier() == nil)
		if !ok || errors.Is(err, mpi.ErrPeerLost) {
			world, err = world.Shrink()
		}
		if err != nil {
			return err
		}
		fmt.Println(world.Size(), "ranks go on")
		return nil
	})
	// On two ranks, it prints:
	// 2 ranks go on
}
