package coll_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// Each layer's gradients are summed as soon as they are ready, in whatever order that is on each rank.
func Example() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		layers, errs := [][]float32{{1, 2}, {3}}, make(chan error)
		for id, gradients := range layers {
			team, err := coll.NewTeam(mesh, id, nil)
			if err != nil {
				return err
			}
			go func() { errs <- coll.Allreduce(ctx, team, gradients, gradients, mpi.Sum) }()
		}
		for range layers {
			if err := <-errs; err != nil {
				return err
			}
		}
		fmt.Println(layers)
		return nil
	})
}
