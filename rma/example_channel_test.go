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

// One mesh serves any number of channels, which then open without a collective call. Here each rank opens one to itself.
func ExampleMesh() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		for id, word := range []string{"first", "second"} {
			out, err := rma.NewSender[byte](mesh, mesh.Rank(), id)
			if err != nil {
				return err
			}
			in, err := rma.NewReceiver[byte](mesh, mesh.Rank(), id)
			if err != nil {
				return err
			}
			if err := out.Send(ctx, []byte(word)); err != nil {
				return err
			}
			msg, err := in.Recv(ctx, nil)
			if err != nil {
				return err
			}
			fmt.Printf("rank %d has %q on channel %d\n", mesh.Rank(), msg, id)
		}
		return mesh.Close() // This closes the channels too.
	})
	// On two ranks, it prints:
	// rank 0 has "first" on channel 0
	// rank 0 has "second" on channel 1
	// rank 1 has "first" on channel 0
	// rank 1 has "second" on channel 1
}

// Each rank streams messages to the next one in a ring. The channel holds only two at a time, so the sending runs on a
// goroutine of its own.
func ExampleSender() {
	produce := func(ctx context.Context, out *rma.Sender[int]) error {
		for i := range 100 {
			if err := out.Send(ctx, []int{i, i * i}); err != nil {
				return err
			}
		}
		return nil
	}
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[int](mesh, next, 1, rma.Depth(2))
		if err != nil {
			return err
		}
		in, err := rma.NewReceiver[int](mesh, previous, 1)
		if err != nil {
			return err
		}
		closed := make(chan error, 1)
		go func() { closed <- out.CloseWithError(produce(ctx, out)) }()
		sum := 0
		for msg, err := range in.All(ctx) {
			if err != nil {
				return err
			}
			sum += msg[1]
		}
		fmt.Println("the squares from rank", previous, "add up to", sum)
		return <-closed
	})
	// On two ranks, it prints:
	// the squares from rank 0 add up to 328350
	// the squares from rank 1 add up to 328350
}

// The last rank sends messages of different lengths to rank 0, which receives them into one buffer until io.EOF.
func ExampleReceiver() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		last := world.Size() - 1
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank() == last {
			out, err := rma.NewSender[float64](mesh, 0, 1)
			if err != nil {
				return err
			}
			err = errors.Join(out.Send(ctx, []float64{1.5}), out.Send(ctx, []float64{2, 3, 4}))
			if err := out.CloseWithError(err); err != nil {
				return err
			}
		}
		if world.Rank() != 0 {
			return nil
		}
		in, err := rma.NewReceiver[float64](mesh, last, 1)
		if err != nil {
			return err
		}
		var buf []float64
		for {
			buf, err = in.Recv(ctx, buf[:0])
			if errors.Is(err, io.EOF) {
				return in.Close()
			} else if err != nil {
				return err
			}
			fmt.Println(buf)
		}
	})
	// On two ranks, it prints:
	// [1.5]
	// [2 3 4]
}

// Each rank computes a message directly in the channel's memory, and the next rank reads it there.
func ExampleSender_SendFunc() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[int32](mesh, next, 1)
		if err != nil {
			return err
		}
		in, err := rma.NewReceiver[int32](mesh, previous, 1)
		if err != nil {
			return err
		}
		err = out.SendFunc(ctx, 4, func(msg []int32) error {
			for i := range msg {
				msg[i] = int32(10*world.Rank() + i)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return in.RecvFunc(ctx, func(msg []int32) error {
			fmt.Println("rank", world.Rank(), "has", msg)
			return nil
		})
	})
	// On two ranks, it prints:
	// rank 0 has [10 11 12 13]
	// rank 1 has [0 1 2 3]
}

// Each rank sums a message from the previous one without copying it out of the channel.
func ExampleReceiver_RecvFunc() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[float32](mesh, next, 1)
		if err != nil {
			return err
		}
		in, err := rma.NewReceiver[float32](mesh, previous, 1)
		if err != nil {
			return err
		}
		if err := out.Send(ctx, []float32{1, 2, float32(world.Rank())}); err != nil {
			return err
		}
		var sum float32
		err = in.RecvFunc(ctx, func(msg []float32) error {
			for _, v := range msg { // msg is valid only until this function returns
				sum += v
			}
			return nil
		})
		fmt.Println("rank", world.Rank(), "has the sum", sum)
		return err
	})
	// On two ranks, it prints:
	// rank 0 has the sum 4
	// rank 1 has the sum 3
}

// Each rank waits in one select for a message from the previous rank, and for a timer.
func ExampleReceiver_Ready() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[int](mesh, next, 1)
		if err != nil {
			return err
		}
		in, err := rma.NewReceiver[int](mesh, previous, 1)
		if err != nil {
			return err
		}
		if err := out.Send(ctx, []int{world.Rank()}); err != nil {
			return err
		}
		for tick := time.Tick(time.Second); ; {
			select {
			case <-in.Ready():
				msg, ok, err := in.TryRecv(nil)
				if err != nil {
					return err
				}
				if ok {
					fmt.Println("rank", world.Rank(), "has", msg)
					return nil
				}
			case <-tick:
				fmt.Println("still waiting")
			}
		}
	})
	// On two ranks, it prints:
	// rank 0 has [1]
	// rank 1 has [0]
}

// Each rank goes on with its own work until the previous rank tells it to stop.
func ExampleReceiver_TryRecv() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[bool](mesh, next, 1)
		if err != nil {
			return err
		}
		in, err := rma.NewReceiver[bool](mesh, previous, 1)
		if err != nil {
			return err
		}
		if err := out.Send(ctx, []bool{true}); err != nil {
			return err
		}
		for {
			if _, stop, err := in.TryRecv(nil); stop || err != nil {
				return err
			}
			time.Sleep(time.Millisecond) // a step of the work
		}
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
		if err != nil || world.Rank() > 1 || world.Size() < 2 {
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
	// On two ranks, it prints:
	// rank 1 has no input
}

// Every rank sends to rank 0, which takes the messages in the order in which they arrive.
func ExampleInbox() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		out, err := rma.NewSender[int](mesh, 0, 1)
		if err != nil {
			return err
		}
		err = out.CloseWithError(out.Send(ctx, []int{10 * world.Rank()}))
		if err != nil || world.Rank() != 0 {
			return err
		}
		in, err := rma.NewInbox[int](mesh, 1, world.Size())
		if err != nil {
			return err
		}
		for msg, err := range in.All(ctx) { // until every sender has closed
			if err != nil {
				return err
			}
			fmt.Println("rank", msg.From, "sent", msg.Data)
		}
		return in.Close()
	})
	// On two ranks, it prints:
	// rank 0 sent [0]
	// rank 1 sent [10]
}

// Rank 0 collects from the odd ranks. If one of them fails, rank 0 learns which, and goes on with the others.
func ExampleNewInboxFrom() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank()%2 == 1 {
			out, err := rma.NewSender[int](mesh, 0, 1)
			if err != nil {
				return err
			}
			return out.CloseWithError(out.Send(ctx, []int{42}))
		}
		if world.Rank() != 0 {
			return nil
		}
		var odd []int
		for rank := 1; rank < world.Size(); rank += 2 {
			odd = append(odd, rank)
		}
		in, err := rma.NewInboxFrom[int](mesh, 1, odd)
		if err != nil {
			return err
		}
		for {
			switch msg, from, err := in.Recv(ctx, nil); {
			case errors.Is(err, io.EOF):
				return in.Close()
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				fmt.Println("rank", from, "has failed:", err)
			default:
				fmt.Println("rank", from, "sent", msg)
			}
		}
	})
	// On two ranks, it prints:
	// rank 1 sent [42]
}

// Rank 0 sends one message to rank 1 with MPI's one-sided calls alone, so either rank could be a C program.
func ExampleEpochChannel() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Size() < 2 {
			return nil
		}
		const sender, receiver, length = 0, 1, 3
		ch, err := rma.NewEpochChannel[int32](world, sender, receiver, length)
		if err != nil {
			return err
		}
		switch world.Rank() {
		case sender:
			if err := ch.Send([]int32{1, 2, 3}); err != nil {
				return err
			}
		case receiver:
			msg, err := ch.Recv(ctx, nil)
			if err != nil {
				return err
			}
			fmt.Println(msg)
		}
		return ch.Close() // This is collective, as NewEpochChannel is.
	})
	// On two ranks, it prints:
	// [1 2 3]
}
