package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/native"
	"github.com/weft-hpc/weft/internal/wait"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// LoneTries is how many times a waiter that has the process to itself tests its request in one cgo call,
	// which takes a few microseconds. A long message gets up to eight times as many.
	LoneTries = 64
	// manyPending is the number of requests from which a poll is too slow to repeat back to back.
	manyPending = 128
)

var mu = &native.Mutex

// Guarded by mu:
var (
	active      native.Set[*Request]
	probes      []*Request
	holding     int    // requests in the held stage
	watched     int    // unfinished requests on which somebody may be parked
	completions uint64 // counts everything that polling achieves
	nextPoll    time.Duration
	serving     struct {
		windows       int
		comm, request native.Handle
	}
)

func pending() int { return len(active.Values()) + len(probes) + len(matching) }

// tries returns how many times in a row to test a request for size bytes, when the given number of requests
// are held. mu is held.
func tries(held, size int) int {
	if holding == held && pending() == 0 && wait.Alone() {
		return LoneTries + min(size>>8, 7*LoneTries)
	}
	return 1
}

// poll advances every listed request once, and reports whether anything came of it. mu is held.
func poll() (bool, error) {
	n := pending()
	if n == 0 {
		return false, nil
	}
	if n >= manyPending {
		start := wait.Now()
		if start < nextPoll {
			return false, nil
		}
		defer func() { nextPoll = 2*wait.Now() - start }()
	}
	before := completions
	for c := range matching {
		if err := c.pull(); err != nil {
			return false, err
		}
	}
	if err := active.Test((*Request).ended); err != nil {
		return false, err
	}
	if len(probes) > 0 {
		if err := CheckThread(); err != nil {
			return false, err
		}
		probes = slices.DeleteFunc(probes, func(r *Request) bool {
			done, err := r.probe(1)
			if done || err != nil {
				r.finish(err)
			}
			return done || err != nil
		})
	}
	return completions != before, nil
}

// park waits for c or for the end of ctx. Without a poller, the waiter does its work.
func park(ctx context.Context, c <-chan struct{}, subject watch.Subject) error {
	if watch.On() {
		defer watch.Begin(subject).End()
	}
	for nap := wait.MinNap; !Threaded(); nap = min(2*nap, wait.MaxNap) {
		mu.Lock()
		moved, err := poll()
		mu.Unlock()
		if errors.Is(err, native.ErrThread) {
			return err
		}
		if moved {
			nap = wait.MinNap
		}
		select {
		case <-c:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(nap):
		}
	}
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Serve keeps MPI making progress for a window, whose targets may have to answer while the program is
// busy elsewhere, until StopServing is called.
func Serve() error {
	mu.Lock()
	defer mu.Unlock()
	if serving.comm == 0 {
		// Testing a receive that nothing can match is the one call that drives every library's progress.
		comm, err := native.CommDup(native.Self)
		if err != nil {
			return err
		}
		request, o := native.Irecv(comm, native.BufferOf(nil, 0), 0, 0, nil, 0)
		if o.Err != nil {
			return errors.Join(o.Err, native.CommFree(comm))
		}
		serving.comm, serving.request = comm, request
	}
	serving.windows++
	poller.rouse()
	return nil
}

// StopServing undoes one Serve.
func StopServing() {
	mu.Lock()
	defer mu.Unlock()
	serving.windows--
}

// serve drives progress once if a window needs it. mu is held.
func serve() {
	if serving.windows > 0 {
		native.Test(serving.request, false, 1)
	}
}

// stopServing releases what Serve made. mu is held.
func stopServing() error {
	if serving.comm == 0 {
		return nil
	}
	err := native.Cancel(serving.request)
	o, _ := native.Test(serving.request, false, LoneTries)
	err = errors.Join(err, o.Err, native.CommFree(serving.comm))
	serving.comm, serving.windows = 0, 0
	return err
}
