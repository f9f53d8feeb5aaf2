package p2p

import (
	"context"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

// This file is what can be done with a request that the program holds.

// Track returns a request for an operation that start begins, which uses the given buffers.
func Track(op string, peer int, start func() (libmpi.Handle, error), bufs ...[]byte) (*Request, error) {
	r := newRequest(op, peer)
	for _, b := range bufs {
		libmpi.Pin(&r.pin, b)
	}
	h, err := start()
	mu.Lock()
	defer mu.Unlock()
	r.started(h, err)
	return r.detach()
}

// Driven returns a request that MPI does not have, and the function that finishes it. Its waiters call drive.
// If that is nil, another goroutine does the work, and they leave the core to it.
func Driven(op string, peer int, drive func()) (r *Request, finish func(cause error)) {
	r = newRequest(op, peer)
	r.stage, r.drive, r.buf.Size = driven, drive, progress.Network
	if r.background = drive == nil; r.background {
		r.drive = runtime.Gosched
	}
	return r, func(cause error) {
		mu.Lock()
		defer mu.Unlock()
		r.finish(cause)
	}
}

func (r *Request) valid() error {
	if r == nil || r.op == "" {
		return fault.Wrap("Request", fault.None, fault.Invalid("the request is nil"))
	}
	return nil
}

// Done returns a channel that is closed when r finishes.
func (r *Request) Done() <-chan struct{} {
	if r.valid() != nil {
		return progress.Closed
	}
	done, _ := r.latch.Done(mu, (*awaited)(r))
	return done
}

// Test advances r, and returns its result if it has finished.
func (r *Request) Test() (Status, bool, error) {
	if err := r.valid(); err != nil {
		return Status{}, true, err
	}
	if r.drive != nil && !r.Finished() {
		r.drive()
	}
	mu.Lock()
	defer mu.Unlock()
	if done, err := r.test(); !done {
		return Status{}, false, fault.Wrap(r.op, r.peer, err)
	}
	return r.status, true, r.err
}

// Wait returns r's result, or an error if ctx ends first. r lives on in that case.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if status, done, err := r.Test(); done || err != nil {
		return status, err
	}
	mu.Lock()
	size, peer := r.buf.Size, r.peer
	if mu.Unlock(); r.background {
		size = -1
	}
	if err := r.latch.Wait(ctx, mu, (*awaited)(r), r.op, size); err != nil {
		return Status{}, fault.Wrap(r.op, peer, err)
	}
	return r.status, r.err
}

// Cancel asks for a receive to end with context.Canceled.
func (r *Request) Cancel() error {
	if err := r.valid(); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if r.stage == finished {
		return nil
	}
	err := job.CheckThread()
	if !r.receive {
		err = fault.Invalid("only a receive can be cancelled: MPI cannot withdraw %s", r.op)
	}
	if err == nil {
		r.cancel(context.Canceled)
	}
	return fault.Wrap("Request.Cancel", r.peer, err)
}

// Finished reports whether r has finished, without advancing it.
func (r *Request) Finished() bool {
	mu.Lock()
	defer mu.Unlock()
	return r.stage == finished
}

// WaitSome returns the indices of up to most requests that have finished. It waits for one, unless all are nil.
func WaitSome(ctx context.Context, op string, requests []*Request, most int) (indices []int, err error) {
	err = Await(ctx, op, func(int) (bool, error) {
		indices = finishedAmong(requests, most)
		return len(indices) > 0 || !slices.ContainsFunc(requests, func(r *Request) bool { return r != nil }), nil
	})
	return indices, err
}

// TestSome is WaitSome that does not wait.
func TestSome(op string, requests []*Request, most int) ([]int, error) {
	mu.Lock()
	defer mu.Unlock()
	err := poll()
	return finishedAmong(requests, most), fault.Wrap(op, fault.None, err)
}

func finishedAmong(requests []*Request, most int) (indices []int) {
	for i := 0; i < len(requests) && len(indices) < most; i++ {
		if r := requests[i]; r != nil && (r.stage == finished || r.valid() != nil) {
			indices = append(indices, i)
		}
	}
	return indices
}
