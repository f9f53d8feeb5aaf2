package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// awaited is a request as package request sees it.
type awaited Request

func (a *awaited) Finished() bool { return a.finished }

func (a *awaited) Step() bool {
	return a.e.mu.Step(func() bool {
		if !a.finished {
			a.e.pace.Polls++
			a.e.poll(a.e.tries())
		}
		return a.finished
	})
}

func (a *awaited) Watch() watch.Subject {
	if a.latch.Watch() {
		a.e.pace.Watched++
	}
	a.e.pace.Wake()
	s := watch.Subject{Peer: int(a.peer)}
	if a.slot != nil && a.slot.task.request.tag != C.WEFT_PLAIN {
		s.Kind, s.ID = "tag", int(a.slot.task.request.tag)
	}
	return s
}

func (a *awaited) Withdraw(cause error) { (*Request)(a).cancel(cause) }

func (a *awaited) Park(ctx context.Context, c <-chan struct{}, s watch.Subject) error {
	return watch.Park(ctx, c, s)
}

// complete waits for a blocking call's request, which the end of ctx withdraws. The endpoint is locked before and after.
func (r *Request) complete(ctx context.Context) {
	_ = r.latch.Complete(ctx, &r.e.mu, (*awaited)(r), r.size+progress.Network) // any thread may poll an endpoint
}

// giveBack returns the result of a blocking call, and unlocks the endpoint.
func (r *Request) giveBack() (Status, error) {
	e, status, err := r.e, r.status, r.err
	if r.probe != nil {
		e.probes = slices.DeleteFunc(e.probes, func(p *Request) bool { return p == r })
	}
	r.state = state{}
	e.spares.Put(r)
	e.mu.Unlock()
	return status, err
}

func (r *Request) await(ctx context.Context) (Status, error) {
	r.complete(ctx)
	return r.giveBack()
}

// await finishes a blocking call that launch has begun, and unlocks e unless it has failed to begin.
func (e *Endpoint) await(ctx context.Context, s *slot, r *Request, err error) (Status, error) {
	if err != nil {
		return Status{}, err
	}
	if r != nil {
		return r.await(ctx)
	}
	status := statusOf(&s.task.request)
	e.mu.Unlock()
	return status, nil
}

// detach returns what a non-blocking call has begun, and unlocks e likewise.
func (e *Endpoint) detach(_ *slot, r *Request, err error) (*Request, error) {
	if err == nil {
		e.mu.Unlock()
	}
	return r, err
}

func only(_ Status, err error) error { return err }
