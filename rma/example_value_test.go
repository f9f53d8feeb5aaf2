package rma_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Each rank sends the next one a struct that holds a string and a map.
func ExampleValueSender() {
	type task struct {
		Name     string
		Settings map[string]int
	}
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewValueSender[task](mesh, next, 1)
		if err != nil {
			return err
		}
		in, err := rma.NewValueReceiver[task](mesh, previous, 1)
		if err != nil {
			return err
		}
		if err := out.Send(ctx, task{"relax", map[string]int{"seed": world.Rank()}}); err != nil {
			return err
		}
		got, err := in.Recv(ctx)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", got)
		return nil
	})
	// On two ranks, it prints:
	// rank 0 has {relax map[seed:1]}
	// rank 1 has {relax map[seed:0]}
}

// Rank 0 ranges over the strings that the last rank sends, as it would over a Go channel.
func ExampleValueReceiver() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		last := world.Size() - 1
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank() == last {
			out, err := rma.NewValueSender[string](mesh, 0, 1)
			if err != nil {
				return err
			}
			err = errors.Join(out.Send(ctx, "warp"), out.Send(ctx, "weft"))
			if err := out.CloseWithError(err); err != nil {
				return err
			}
		}
		if world.Rank() != 0 {
			return nil
		}
		in, err := rma.NewValueReceiver[string](mesh, last, 1)
		if err != nil {
			return err
		}
		for word, err := range in.All(ctx) {
			if err != nil {
				return err
			}
			fmt.Println(word)
		}
		return in.Close()
	})
	// On two ranks, it prints:
	// warp
	// weft
}

// Every rank sends a value with strings in it to rank 0, which says every second that it is still waiting.
func ExampleValueInbox() {
	type report struct {
		Host string
		Args []string
	}
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewValueSender[report](mesh, 0, 1)
		if err != nil {
			return err
		}
		host, err := os.Hostname()
		if err == nil {
			err = out.Send(ctx, report{host, os.Args})
		}
		if err := out.CloseWithError(err); err != nil || world.Rank() != 0 {
			return err
		}
		in, err := rma.NewValueInbox[report](mesh, 1, world.Size())
		if err != nil {
			return err
		}
		for tick := time.Tick(time.Second); ; {
			select {
			case <-in.Ready():
				switch r, from, ok, err := in.TryRecv(); {
				case errors.Is(err, io.EOF):
					return nil
				case err != nil:
					return err
				case ok:
					fmt.Println("rank", from, "runs", r.Args, "on", r.Host)
				}
			case <-tick:
				fmt.Println("still waiting")
			}
		}
	})
}
