package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Request is a non-blocking operation that has been started, like an MPI_Request. The operation makes progress whether
// or not anybody waits for it. Its buffers are safe from the garbage collector until it has completed, so a program
// that does not need the result may simply drop the Request.
//
// A Request keeps its result, so it may be waited for or tested more than once. Goroutines may share it, and all get
// the same result.
type Request struct{ inner p2p.Request }

func (r *Request) core() *p2p.Request { return opaque.Cast[p2p.Request](r) }

// Wait waits for the operation to complete and returns its result, as MPI_Wait does. If ctx ends first, Wait returns
// the context's error. The operation then continues, and still owns its buffers.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	return status(r.core().Wait(ctx))
}

// Test reports whether the operation has completed, and if so returns its result, as MPI_Test does. It does not wait.
func (r *Request) Test() (status Status, done bool, err error) {
	s, done, err := r.core().Test()
	return Status(s), done, err
}

// Done returns a channel that is closed when the operation has completed, for use in a select statement. Call
// [Request.Wait] afterwards to get the result.
func (r *Request) Done() <-chan struct{} { return r.core().Done() }

// Cancel cancels a receive that has not matched a message yet, as MPI_Cancel does. Call [Request.Wait] afterwards: it
// returns [context.Canceled] if the receive was cancelled, and the usual result if a message matched first.
//
// Cancel does nothing if the request has completed. For an operation in progress that is not a receive, it fails with
// [ErrInvalid].
func (r *Request) Cancel() error { return r.core().Cancel() }
