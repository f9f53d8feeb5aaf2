// Command checkpoint is a long computation that survives its scheduler. It saves its state every so often, and when it
// is asked to stop. Started again on as many ranks, it goes on from the last whole checkpoint:
//
//	mpirun -n 4 checkpoint -crash 300    # one rank is killed while it writes the checkpoint of step 300
//	mpirun -n 4 checkpoint               # goes on from step 200
//
// SIGUSR2 or SIGTERM to any rank asks it to stop. Under Slurm, submit it with sbatch --signal=USR2@60.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/weft-hpc/weft/mpi"
)

var (
	file  = flag.String("file", "state", "the checkpoint")
	steps = flag.Uint64("steps", 1000, "the step to end at")
	every = flag.Uint64("every", 100, "the number of steps between checkpoints, or 0 to save only on a request to stop")
	crash = flag.Uint64("crash", 0, "the step at whose checkpoint the last rank is killed")
)

// state is one rank's record in the checkpoint.
type state struct {
	Ranks, Step uint64
	Cells       [1000]uint64
}

func main() {
	flag.Parse()
	mpi.Run(run, mpi.StopOn(syscall.SIGUSR2, syscall.SIGTERM))
}

func run(_ context.Context, world *mpi.Comm) error {
	say := func(format string, args ...any) {
		if world.Rank() == 0 {
			fmt.Printf(format+"\n", args...)
		}
	}
	s, err := load(world)
	if err != nil {
		return fmt.Errorf("loading %s: %w", *file, err)
	}
	say("starting from step %d", s.Step)
	for {
		total, err := mpi.AllreduceOne(world, s.Cells[0], mpi.Sum)
		if err != nil {
			return err
		}
		if s.Step >= *steps {
			say("the total after step %d is %d", s.Step, total)
			return nil
		}
		for i := range s.Cells { // this stands for the real work
			s.Cells[i] += 2*total + uint64(world.Rank()+i)
		}
		s.Step++

		stop, err := mpi.ShouldStop(world) // the same on every rank
		if err != nil {
			return err
		}
		if stop || *every > 0 && s.Step%*every == 0 {
			if err := save(world, s); err != nil {
				return fmt.Errorf("saving %s: %w", *file, err)
			}
		}
		if stop {
			say("stopped after step %d", s.Step)
			return nil
		}
	}
}

// save writes a new file, which takes the checkpoint's name only when all ranks' records are on the disk. So a job that
// is killed at any moment leaves a whole checkpoint, either the old one or the new.
func save(world *mpi.Comm, s state) error {
	f, err := mpi.OpenFile(world, *file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, nil)
	if err != nil {
		return err
	}
	if err := mpi.SetView[state](f, 0, mpi.View{}); err != nil {
		return err
	}
	if s.Step == *crash && world.Rank() == world.Size()-1 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // it does not return
	}
	if _, err := mpi.WriteAt(f, []state{s}, mpi.View{}, int64(world.Rank())); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := world.Barrier(); err != nil || world.Rank() != 0 { // a rank that has failed never comes here
		return err
	}
	return os.Rename(*file+".new", *file)
}

// load returns this rank's record of the checkpoint, or the first state if there is no checkpoint.
func load(world *mpi.Comm) (state, error) {
	s := []state{{Ranks: uint64(world.Size())}}
	f, err := mpi.OpenFile(world, *file, os.O_RDONLY, nil)
	if errors.Is(err, os.ErrNotExist) {
		return s[0], nil
	}
	if err != nil {
		return state{}, err
	}
	if err := mpi.SetView[state](f, 0, mpi.View{}); err != nil {
		return state{}, err
	}
	_, err = mpi.ReadAt(f, s, mpi.View{}, int64(world.Rank()))
	if errors.Is(err, io.EOF) || s[0].Ranks != uint64(world.Size()) {
		return state{}, fmt.Errorf("it is not the checkpoint of a job of %d ranks", world.Size())
	}
	if err != nil {
		return state{}, err
	}
	return s[0], f.Close()
}
