package rma_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Every rank takes tickets from a counter on rank 0.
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
		fmt.Println("rank", world.Rank(), "has ticket", ticket)
		return w.Close()
	})
}

// Each rank writes its number into the next one's memory.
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
}

// Rank 1 sends the lines of a file to rank 0. If it fails part of the way, rank 0 gets its error after the lines so
// far. With a deferred Close, rank 0 would get io.EOF, and take those lines for the whole file.
func ExampleSender_CloseWithError() {
	produce := func(ctx context.Context, out *rma.Sender[byte]) error {
		f, err := os.Open("input.txt")
		if err != nil {
			return err
		}
		defer f.Close() //nolint:errcheck // it was only read
		lines := bufio.NewScanner(f)
		for lines.Scan() {
			if err := out.Send(ctx, lines.Bytes()); err != nil {
				return err
			}
		}
		return lines.Err()
	}
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil || world.Rank() > 1 {
			return err
		}
		if world.Rank() == 1 {
			out, err := rma.NewSender[byte](mesh, 0, 1)
			if err != nil {
				return err
			}
			return out.CloseWithError(produce(ctx, out)) // nil is the clean end
		}
		in, err := rma.NewReceiver[byte](mesh, 1, 1)
		if err != nil {
			return err
		}
		lines := 0
		for _, err := range in.All(ctx) {
			if errors.Is(err, fs.ErrNotExist) {
				fmt.Println("rank 1 has no input")
				return nil
			} else if err != nil {
				return err
			}
			lines++
		}
		fmt.Println("the whole file has", lines, "lines")
		return nil
	})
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
