package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Request is an operation in progress. It advances whether or not anybody waits for it, and keeps its
// buffer alive, so it may be dropped. Goroutines may share it, and all get the same result.
type Request struct{ inner p2p.Request }

func (r *Request) core() *p2p.Request { return opaque.Cast[p2p.Request](r) }

// Wait returns the result of the operation. If ctx ends first, Wait returns that error, and the request
// lives on and still owns its buffer.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	return status(r.core().Wait(ctx))
}

// Test reports, without waiting, whether the operation has completed, and if so its result.
func (r *Request) Test() (status Status, done bool, err error) {
	s, done, err := r.core().Test()
	return Status(s), done, err
}

// Done returns a channel that is closed when the operation has completed.
func (r *Request) Done() <-chan struct{} { return r.core().Done() }

// Cancel withdraws a receive that has not matched. [Request.Wait] then tells which came first: it returns
// the message, or [context.Canceled]. Other operations in progress cannot be cancelled.
func (r *Request) Cancel() error { return r.core().Cancel() }
