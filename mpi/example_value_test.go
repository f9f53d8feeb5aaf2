package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weft-hpc/weft/mpi"
)

// A map holds pointers, so it cannot be a buffer. It is sent as a value instead.
func ExampleSendValue() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.SendValue(world, map[string]int{"warp": 1, "weft": 2}, 0, 0)
		}
		for range world.Size() - 1 {
			words, status, err := mpi.RecvValue[map[string]int](ctx, world, mpi.AnySource, 0)
			if err != nil {
				return err
			}
			fmt.Println("rank", status.Source, "has sent", words)
		}
		return nil
	})
	// On two ranks, it prints:
	// rank 1 has sent map[warp:1 weft:2]
}

func ExampleBcastValue() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		type settings struct {
			Input string
			Steps []int
		}
		var mine settings
		if world.Rank() == 0 {
			mine = settings{"mesh.dat", []int{10, 100}}
		}
		shared, err := mpi.BcastValue(world, mine, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", shared)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has {mesh.dat [10 100]}
	// rank 1 has {mesh.dat [10 100]}
}

// With the Binary codec, errors can be sent, and errors.Is still recognises them.
func ExampleComm_SetCodec() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		if err := world.SetCodec(mpi.Binary{}); err != nil {
			return err
		}
		var failure error
		if world.Rank()%2 == 1 {
			failure = fmt.Errorf("reading the mesh: %w", io.ErrUnexpectedEOF)
		}
		all, err := mpi.GatherValue(world, failure, 0)
		for rank, failure := range all { // it is nil on the other ranks
			fmt.Println(rank, failure, errors.Is(failure, io.ErrUnexpectedEOF))
		}
		return err
	})
	// On two ranks, it prints:
	// 0 <nil> false
	// 1 reading the mesh: unexpected EOF true
}
