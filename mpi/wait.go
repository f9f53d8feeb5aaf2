package mpi

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// WaitAll waits for all the requests to complete, as MPI_Waitall does, and returns their errors joined into one. It
// ignores nil requests. To get the status of a request afterwards, call [Request.Test]. If ctx ends first, the error
// includes the context's, and the requests that have not completed continue.
func WaitAll(ctx context.Context, requests ...*Request) (err error) {
	for len(requests) > 0 {
		i, failure := p2p.WaitAll(ctx, cores(requests))
		if err = join(err, failure); failure == nil || ctx.Err() != nil && errors.Is(failure, ctx.Err()) {
			break
		}
		requests = requests[i+1:]
	}
	return err
}

// join is errors.Join that leaves a lone error as it is.
func join(a, b error) error {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return errors.Join(a, b)
}

// TestAll reports whether all the requests have completed, as MPI_Testall does. It does not wait, and ignores nil
// requests. Once all have completed, it returns their errors as [WaitAll] does.
func TestAll(requests ...*Request) (done bool, err error) {
	for _, r := range requests {
		if r == nil {
			continue
		}
		_, done, failure := r.Test()
		if !done {
			return false, failure
		}
		err = join(err, failure)
	}
	return true, err
}

// Completion is the result of one request, as [WaitSome] and [TestSome] return it.
type Completion struct {
	Index  int    // the request's position in the list
	Status Status // its status
	Err    error  // its error, or nil
}

// WaitAny waits until one of the requests has completed, and returns its index and its result, as MPI_Waitany does. It
// sets that element of requests to nil, and ignores nil elements, so it can be called in a loop. The index is
// [Undefined] if all elements are nil, or if ctx ends first.
func WaitAny(ctx context.Context, requests []*Request) (int, Status, error) {
	indices, err := p2p.WaitSome(ctx, "WaitAny", cores(requests), 1)
	return first(collect(requests, indices), err)
}

// TestAny is like [WaitAny], but does not wait. It corresponds to MPI_Testany. The index is [Undefined] if no request
// has completed.
func TestAny(requests []*Request) (int, Status, error) {
	indices, err := p2p.TestSome("TestAny", cores(requests), 1)
	return first(collect(requests, indices), err)
}

// WaitSome waits until at least one of the requests has completed, and returns the results of all that have, as
// MPI_Waitsome does. It sets those elements of requests to nil. If all elements are nil, it returns no results. Each
// request's error is in its [Completion]. The error of WaitSome itself says only that the wait has failed, as when ctx
// ends.
func WaitSome(ctx context.Context, requests []*Request) ([]Completion, error) {
	indices, err := p2p.WaitSome(ctx, "WaitSome", cores(requests), len(requests))
	return collect(requests, indices), err
}

// TestSome is like [WaitSome], but does not wait, and so may return no results. It corresponds to MPI_Testsome.
func TestSome(requests []*Request) ([]Completion, error) {
	indices, err := p2p.TestSome("TestSome", cores(requests), len(requests))
	return collect(requests, indices), err
}

// cores converts every pointer in the list without copying it.
func cores(requests []*Request) []*p2p.Request {
	return *opaque.Cast[[]*p2p.Request](&requests)
}

func collect(requests []*Request, indices []int) (completions []Completion) {
	for _, i := range indices {
		s, _, err := requests[i].Test()
		completions, requests[i] = append(completions, Completion{i, s, err}), nil
	}
	return completions
}

func first(completions []Completion, err error) (int, Status, error) {
	if len(completions) == 0 {
		return Undefined, Status{}, err
	}
	return completions[0].Index, completions[0].Status, completions[0].Err
}
