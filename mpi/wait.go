package mpi

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// WaitAll waits for every request that is not nil, and joins their errors. Each keeps its status, for
// [Request.Test]. If ctx ends first, those that have not completed live on.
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

// TestAll is [WaitAll] that does not wait. It reports the requests' errors once all have completed.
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

// Completion is the result of one request in a list.
type Completion struct {
	Index  int
	Status Status
	Err    error
}

// WaitAny waits for one of the requests to complete, sets it to nil in the list, and returns its index and its
// result. The index is [Undefined] if all are nil, or if ctx ends first.
func WaitAny(ctx context.Context, requests []*Request) (int, Status, error) {
	indices, err := p2p.WaitSome(ctx, "WaitAny", cores(requests), 1)
	return first(collect(requests, indices), err)
}

// TestAny is [WaitAny] that does not wait. The index is [Undefined] if none has completed.
func TestAny(requests []*Request) (int, Status, error) {
	indices, err := p2p.TestSome("TestAny", cores(requests), 1)
	return first(collect(requests, indices), err)
}

// WaitSome is [WaitAny] that takes every request that has completed. It returns none if all are nil. Its own
// error is that of the wait, such as the end of ctx.
func WaitSome(ctx context.Context, requests []*Request) ([]Completion, error) {
	indices, err := p2p.WaitSome(ctx, "WaitSome", cores(requests), len(requests))
	return collect(requests, indices), err
}

// TestSome is [WaitSome] that does not wait.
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
