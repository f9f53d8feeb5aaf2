package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// A crowd is many goroutines on rank 0 that each wait for one message, which rank 1 sends in reverse order.
type crowdCase struct {
	name string
	// open returns what sends message i on rank 1, or receives it on rank 0.
	open func(b *bench, i int) (move func(msg []int32) error, end closer, err error)
}

var crowdCases = []crowdCase{
	{"RecvWaiters", func(b *bench, tag int) (func([]int32) error, closer, error) {
		return func(msg []int32) error {
			if !b.first {
				return mpi.Send(b.world, msg, b.peer, tag)
			}
			_, err := mpi.Recv(b.ctx, b.world, msg, b.peer, tag)
			return err
		}, lane{}, nil
	}},
	{"ChannelWaiters", func(b *bench, id int) (func([]int32) error, closer, error) {
		if !b.first {
			s, err := rma.NewSender[int32](b.mesh, b.peer, id)
			return func(msg []int32) error { return s.Send(b.ctx, msg) }, s, err
		}
		r, err := rma.NewReceiver[int32](b.mesh, b.peer, id)
		return func(msg []int32) error {
			_, err := r.Recv(b.ctx, msg[:0])
			return err
		}, r, err
	}},
}

func (b *bench) measureCrowd(w *crowd, c crowdCase) (err error) {
	moves, ends := make([]func([]int32) error, w.waiters), make([]closer, w.waiters)
	for i := range moves {
		if moves[i], ends[i], err = c.open(b, i); err != nil {
			return err
		}
	}
	if err := b.world.Barrier(); err != nil {
		return err
	}
	if b.first {
		err = b.gatherCrowd(w, moves)
	} else {
		err = b.serveCrowd(moves)
	}
	if err != nil {
		return err
	}
	return errors.Join(closeAll(ends), b.world.Barrier())
}

func (b *bench) gatherCrowd(w *crowd, moves []func([]int32) error) error {
	before, err := threads()
	if err != nil {
		return err
	}
	var started sync.WaitGroup
	started.Add(len(moves))
	served := make(chan error, 1)
	go func() {
		served <- inParallel(len(moves), func(i int) error {
			msg := []int32{-1}
			started.Done()
			if err := moves[i](msg); err != nil {
				return err
			}
			return verify(msg, i)
		})
	}()
	started.Wait()
	time.Sleep(2*b.duration + time.Duration(len(moves))*40*time.Microsecond) // for all to park

	idle, used := 5*b.duration, cpuTime()
	time.Sleep(idle)
	w.idleShare = float64(cpuTime()-used) / float64(idle)

	start := time.Now()
	if err := mpi.Send(b.world, []int32{}, b.peer, 0); err != nil {
		return err
	}
	if err := <-served; err != nil {
		return err
	}
	w.took = time.Since(start)
	after, err := threads() // the runtime never ends one, so this is the peak
	w.threads = after - before
	return err
}

func (b *bench) serveCrowd(moves []func([]int32) error) error {
	_, err := mpi.Recv(b.ctx, b.world, []int32{}, b.peer, 0)
	msg := []int32{0}
	for i := len(moves) - 1; i >= 0 && err == nil; i-- {
		stamp(msg, i)
		err = moves[i](msg)
	}
	return err
}

func threads() (int, error) {
	tasks, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return 0, fmt.Errorf("counting threads: %w", err)
	}
	return len(tasks), nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
