package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"runtime"
	"slices"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
	"github.com/weft-hpc/weft/internal/watch"
)

// Status describes a message.
type Status struct {
	Peer Peer   // the sender
	Tag  uint64 // 0 for a plain message
	Len  int    // in bytes
}

// Request is an operation in progress. It advances whether or not anybody waits for it, and keeps its buffer alive,
// so it may be dropped. Goroutines may share it, and all get the same result.
type Request struct {
	e    *Endpoint
	pin  runtime.Pinner
	wake wait.Signal // for the blocking calls, which reuse their requests
	state
}

// state is guarded by the endpoint.
type state struct {
	op       string
	peer     Peer
	size     int
	probe    func(*Request) bool
	slot     *slot
	netOp    *C.weft_net_op
	sizes    []int
	finished bool
	watched  bool
	cause    error // why it is being withdrawn
	done     chan struct{}
	status   Status
	err      error
	old      [8]byte // what an atomic operation has fetched
}

func statusOf(c *C.weft_request) Status {
	if c.tag == C.WEFT_PLAIN {
		return Status{Peer(c.peer), 0, int(c.length)}
	}
	return Status{Peer(c.peer), uint64(c.tag), int(c.length)}
}

func (r *Request) conclude(c *C.weft_request) {
	r.status = statusOf(c)
	switch errno := syscall.Errno(-c.error); {
	case errno == 0:
		r.finish(nil)
	case c.lost != 0:
		r.status = Status{Peer: Peer(c.peer)}
		r.e.orphan(&r.pin)
		r.finish(lost(c.error))
	case errno == syscall.EMSGSIZE:
		r.finish(fault.New(ErrTruncated, "the message has %d bytes, and the buffer %d", c.length, r.size))
	case errno == syscall.ECANCELED:
		r.status = Status{}
		r.finish(r.cause)
	default:
		r.status = Status{}
		r.finish(cause(c.error))
	}
}

func (r *Request) finish(cause error) {
	r.finished, r.err = true, fault.Wrap(r.op, int(r.peer), cause)
	r.pin.Unpin()
	if !r.watched {
		return
	}
	if r.e.pace.Watched--; r.wake != nil {
		r.wake.Wake()
	} else {
		close(r.done)
	}
}

func (r *Request) subject() watch.Subject {
	s := watch.Subject{Peer: int(r.peer)}
	if r.slot != nil && !r.finished && r.slot.task.request.tag != C.WEFT_PLAIN {
		s.Kind, s.ID = "tag", int(r.slot.task.request.tag)
	}
	return s
}

func (r *Request) watch() {
	if !r.watched {
		r.watched = true
		r.e.pace.Watched++
	}
	r.e.pace.Hurry()
}

func (r *Request) cancel(cause error) {
	switch {
	case r.finished || r.cause != nil:
	case r.netOp != nil:
		r.cause = cause
		C.weft_net_cancel(r.netOp)
		r.e.pace.Hurry()
	case r.probe != nil:
		r.finish(cause)
	default:
		r.cause = cause
		C.weft_port_cancel(r.e.port, &r.slot.task.request)
		r.e.pace.Hurry()
	}
}

// step is one turn of a spin. It stands back for goroutines that have work to start.
func (r *Request) step() bool {
	e := r.e
	if !e.mu.TryLock() {
		runtime.Gosched()
		return false
	}
	if !r.finished {
		e.pace.Polls++
		e.poll(e.tries())
	}
	finished := r.finished
	e.mu.Unlock()
	return finished
}

// complete waits for a blocking call's request, which the end of ctx withdraws. The endpoint is locked before and after.
func (r *Request) complete(ctx context.Context) {
	e, size := r.e, r.size
	if !r.finished {
		e.mu.Unlock()
		wait.Spin(size+wait.Network, r.step)
		e.mu.Lock()
	}
	if !r.finished {
		r.watch()
		if watch.On() {
			defer watch.Begin(r.subject()).End()
		}
		e.mu.Unlock()
		select {
		case <-r.wake:
		case <-ctx.Done():
			e.mu.Lock()
			r.cancel(ctx.Err())
			e.mu.Unlock()
			<-r.wake
		}
		e.mu.Lock()
	}
}

// giveBack returns the result of a blocking call, and unlocks the endpoint.
func (r *Request) giveBack() (Status, error) {
	e, status, err := r.e, r.status, r.err
	if r.probe != nil {
		e.probes = slices.DeleteFunc(e.probes, func(p *Request) bool { return p == r })
	}
	r.state = state{}
	e.spares = append(e.spares, r)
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

func (r *Request) valid() error {
	if r == nil || r.e == nil {
		return fault.Wrap("Request", fault.None, fault.Invalid("the request is nil"))
	}
	return nil
}

// Test reports, without waiting, whether the operation has completed, and if so its result.
func (r *Request) Test() (status Status, done bool, err error) {
	if err := r.valid(); err != nil {
		return Status{}, true, err
	}
	e := r.e
	e.mu.Lock()
	defer e.mu.Unlock()
	if !r.finished || e.pace.Held {
		e.pace.Polls++
		e.pace.Held = false
		e.poll(1)
	}
	if !r.finished {
		return Status{}, false, nil
	}
	return r.status, true, r.err
}

// Wait returns the result of the operation. If ctx ends first, Wait returns that error, and the request lives on and
// still owns its buffer.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if status, done, err := r.Test(); done {
		return status, err
	}
	if ctx.Err() != nil || !wait.Spin(r.size+wait.Network, r.step) {
		if watch.On() {
			r.e.mu.Lock()
			subject := r.subject()
			subject.Of = r.op
			r.e.mu.Unlock()
			defer watch.Begin(subject).End()
		}
		select {
		case <-r.Done():
		case <-ctx.Done():
			return Status{}, fault.Wrap(r.op, int(r.peer), ctx.Err())
		}
	}
	return r.status, r.err
}

// Done returns a channel that is closed when the operation has completed.
func (r *Request) Done() <-chan struct{} {
	if r.valid() != nil {
		return wait.Closed
	}
	r.e.mu.Lock()
	defer r.e.mu.Unlock()
	if r.finished {
		return wait.Closed
	}
	if r.done == nil {
		r.done = make(chan struct{})
	}
	r.watch()
	return r.done
}

// Cancel withdraws the operation, as the end of a context does a blocking one. [Request.Wait] then tells which came
// first: it returns the result, or [context.Canceled].
func (r *Request) Cancel() {
	if r.valid() == nil {
		r.e.mu.Lock()
		defer r.e.mu.Unlock()
		r.cancel(context.Canceled)
	}
}

// Sizes returns the length of the message in each part of a [RecvConn.Irecv] that has completed, or -1 for a part that has had none.
func (r *Request) Sizes() []int {
	if r.valid() != nil {
		return nil
	}
	r.e.mu.Lock()
	defer r.e.mu.Unlock()
	return slices.Clone(r.sizes)
}
