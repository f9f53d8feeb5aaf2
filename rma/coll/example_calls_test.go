package coll_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// The even ranks form one team and the odd ranks another. Each rank names only its own.
func ExampleNewTeam() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		var members []int
		for rank := world.Rank() % 2; rank < world.Size(); rank += 2 {
			members = append(members, rank)
		}
		team, err := coll.NewTeam(mesh, 1, members)
		if err != nil {
			return err
		}
		if err := team.Barrier(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "is member", team.Rank(), "of", team.Size())
		return team.Close()
	})
	// On two ranks, it prints:
	// rank 0 is member 0 of 1
	// rank 1 is member 0 of 1
}

// A barrier with a deadline fails, instead of hanging, if a member never comes.
func ExampleTeam_Barrier() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		err = team.Barrier(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			fmt.Println("a rank is late")
		}
		return err
	})
}

func ExampleBcast() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		steps := make([]int, 2)
		if team.Rank() == 0 {
			steps = []int{10, 100}
		}
		if err := coll.Bcast(ctx, team, steps, 0); err != nil {
			return err
		}
		fmt.Println("member", team.Rank(), "has", steps)
		return nil
	})
	// On two ranks, it prints:
	// member 0 has [10 100]
	// member 1 has [10 100]
}

func ExampleAllreduce() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		sums := []float64{1, float64(team.Rank())}
		if err := coll.Allreduce(ctx, team, sums, sums, mpi.Sum); err != nil {
			return err
		}
		fmt.Println("member", team.Rank(), "has", sums)
		return nil
	})
	// On two ranks, it prints:
	// member 0 has [2 1]
	// member 1 has [2 1]
}

// The sum of one layer's gradients is under way while the next layer is computed.
func ExampleIallreduce() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		layers := make([][]float32, 3)
		requests := make([]*mpi.Request, len(layers))
		for i := range layers {
			layers[i] = []float32{float32(i + team.Rank())}
			if requests[i], err = coll.Iallreduce(ctx, team, layers[i], layers[i], mpi.Sum); err != nil {
				return err
			}
		}
		if err := mpi.WaitAll(ctx, requests...); err != nil {
			return err
		}
		fmt.Println(layers)
		return nil
	})
	// On two ranks, it prints:
	// [[1] [3] [5]]
}

func ExampleReduce() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		greatest := []int{0}
		if err := coll.Reduce(ctx, team, greatest, []int{10 * team.Rank()}, mpi.Max, 0); err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(greatest)
		}
		return nil
	})
	// On two ranks, it prints:
	// [10]
}

// Member 0 hands out one number to each member, and gathers their squares.
func ExampleScatter() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		var all []int // which only the root needs
		if team.Rank() == 0 {
			for i := range team.Size() {
				all = append(all, i+2)
			}
		}
		mine := []int{0}
		if err := coll.Scatter(ctx, team, mine, all, 0); err != nil {
			return err
		}
		mine[0] *= mine[0]
		if err := coll.Gather(ctx, team, all, mine, 0); err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Println(all)
		}
		return nil
	})
	// On two ranks, it prints:
	// [4 9]
}

func ExampleAllgather() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		all := make([]int, team.Size())
		if err := coll.Allgather(ctx, team, all, []int{10 * team.Rank()}); err != nil {
			return err
		}
		fmt.Println("member", team.Rank(), "has", all)
		return nil
	})
	// On two ranks, it prints:
	// member 0 has [0 10]
	// member 1 has [0 10]
}

// Each member holds one row of a square matrix, which is transposed in place.
func ExampleAlltoall() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		team, err := coll.NewTeam(mesh, 1, nil)
		if err != nil {
			return err
		}
		row := make([]int, team.Size())
		for column := range row {
			row[column] = 10*team.Rank() + column
		}
		if err := coll.Alltoall(ctx, team, row, row); err != nil {
			return err
		}
		fmt.Println("member", team.Rank(), "has", row)
		return nil
	})
	// On two ranks, it prints:
	// member 0 has [0 10]
	// member 1 has [1 11]
}
