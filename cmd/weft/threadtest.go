package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// threadtest is the job of the C thread_test. Each rank of the lower half sends to its twin in the upper
// half, from each goroutine to the goroutine with the same number.
type threadtest struct {
	ints, iters, threads int
	epoch                bool
	over                 rma.MeshOption

	sender, receiver int // this rank is one of them
	sends            bool
}

func threadtestFlags(flags *flag.FlagSet) func([]string) (job, error) {
	var t threadtest
	flags.BoolVar(&t.epoch, "epoch", false, "use the C program's protocol and values, so that the other rank may be that program")
	transportFlag(flags, &t.over)
	return func(args []string) (job, error) {
		if t.epoch && t.over != nil {
			return nil, errors.New("-epoch uses MPI's windows, and takes no -transport")
		}
		if len(args) != 3 {
			return nil, fmt.Errorf("need 3 arguments, and got %d", len(args))
		}
		for i, arg := range []struct {
			name  string
			value *int
			parse setting.Parser[int]
		}{
			{"INTS", &t.ints, setting.Count(0, maxBytes/4)},
			{"ITERS", &t.iters, setting.Count(0, maxRounds)},
			{"THREADS", &t.threads, setting.Count(1, maxGoroutines)},
		} {
			var err error
			if *arg.value, err = arg.parse(args[i]); err != nil {
				return nil, fmt.Errorf("%s is %q, %w", arg.name, args[i], err)
			}
		}
		each := 4 * t.ints
		if t.epoch {
			each *= 2 // the receiver also has a window
		}
		if err := memoryShare().holds(t.threads, each); err != nil {
			return nil, fmt.Errorf("with INTS %d and THREADS %d, %w", t.ints, t.threads, err)
		}
		return t.run, nil
	}
}

func (t *threadtest) run(ctx context.Context, world *mpi.Comm) error {
	if world.Size()%2 != 0 {
		return fmt.Errorf("threadtest needs an even number of ranks, and has %d; start it with mpirun -n 2", world.Size())
	}
	half := world.Size() / 2
	t.sender, t.receiver, t.sends = world.Rank()%half, world.Rank()%half+half, world.Rank() < half

	open := t.openChannels
	if t.epoch {
		open = t.openEpochChannels
	}
	stream, closeDown, err := open(ctx, world)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := inParallel(t.threads, stream); err != nil {
		return err
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	if took, messages := time.Since(start), half*t.threads*t.iters; world.Rank() == 0 {
		fmt.Printf("%d messages of %d bytes in %v: %.3g million a second\n",
			messages, 4*t.ints, took.Round(10*time.Microsecond), float64(messages)/took.Seconds()/1e6)
		fmt.Fprint(os.Stderr, "\n--- SUCCESS ---\n\n")
	}
	return closeDown()
}

// first returns the first int of a thread's message, from which the others count up. The C program's values
// are those of round 0, in every round.
func (t *threadtest) first(thread, round int) int32 {
	const stride = 7919 // odd, so no two of 2^32 rounds agree
	return int32(100000*(t.sender*t.threads+thread) + 1000*(t.receiver*t.threads+thread) + stride*round)
}

func fill(msg []int32, first int32) {
	for i := range msg {
		msg[i] = first + int32(i)
	}
}

func (t *threadtest) check(msg []int32, first int32, thread, round int) error {
	if len(msg) != t.ints {
		return fmt.Errorf("thread %d, round %d: expected %d ints but got %d", thread, round, t.ints, len(msg))
	}
	for i, got := range msg {
		if got != first+int32(i) {
			return fmt.Errorf("thread %d, round %d: expected %d but got %d at index %d", thread, round, first+int32(i), got, i)
		}
	}
	return nil
}

func (t *threadtest) openChannels(ctx context.Context, world *mpi.Comm) (stream func(int) error, closeDown func() error, err error) {
	mesh, err := rma.NewMesh(world, t.over)
	send := func(thread int) error {
		s, err := rma.NewSender[int32](mesh, t.receiver, thread)
		msg := make([]int32, t.ints)
		for round := 0; round < t.iters && err == nil; round++ {
			fill(msg, t.first(thread, round))
			err = s.Send(ctx, msg)
		}
		if err != nil {
			return err
		}
		return s.Close()
	}
	receive := func(thread int) error {
		r, err := rma.NewReceiver[int32](mesh, t.sender, thread)
		if err != nil {
			return err
		}
		msg := make([]int32, t.ints)
		for round := 0; ; round++ {
			msg, err = r.Recv(ctx, msg[:0])
			if err == nil {
				err = t.check(msg, t.first(thread, round), thread, round)
			}
			switch {
			case err == nil:
			case !errors.Is(err, io.EOF):
				return err
			case round != t.iters:
				return fmt.Errorf("thread %d: expected %d messages but got %d", thread, t.iters, round)
			default:
				return r.Close()
			}
		}
	}
	if t.sends {
		return send, mesh.Close, err
	}
	return receive, mesh.Close, err
}

// openEpochChannels makes the collective calls of the C program, in its order.
func (t *threadtest) openEpochChannels(ctx context.Context, world *mpi.Comm) (stream func(int) error, closeDown func() error, err error) {
	if err := checkEpochChannels(t.threads); err != nil {
		return nil, nil, err
	}
	group, err := world.Group()
	if err == nil {
		group, err = group.Include(t.sender, t.receiver)
	}
	if err != nil {
		return nil, nil, err
	}
	pair, err := world.Create(group)
	channels := make([]*rma.EpochChannel[int32], t.threads)
	for i := 0; i < t.threads && err == nil; i++ {
		channels[i], err = rma.NewEpochChannel[int32](pair, 0, 1, t.ints)
	}
	stream = func(thread int) (err error) {
		msg, first := make([]int32, t.ints), t.first(thread, 0)
		fill(msg, first)
		for round := 0; round < t.iters && err == nil; round++ {
			if t.sends {
				err = channels[thread].Send(msg)
			} else if msg, err = channels[thread].Recv(ctx, msg[:0]); err == nil {
				err = t.check(msg, first, thread, round)
			}
		}
		return err
	}
	return stream, func() error { return errors.Join(closeAll(channels), pair.Close()) }, err
}
