package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"runtime"
	"slices"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/request"
)

// A Status describes a message that has been received or probed.
type Status struct {
	Peer Peer   // the sender
	Tag  uint64 // the message's tag, or 0 for an untagged message
	Len  int    // the message's length in bytes
}

// A Request is a non-blocking operation. The operation makes progress whether or not anybody waits for it, and keeps
// its buffer alive, so a program may drop the request. Goroutines may share a Request, and all get the same result.
type Request struct {
	e     *Endpoint
	pin   runtime.Pinner
	latch request.Latch
	state
}

// state is guarded by the endpoint.
type state struct {
	loan     race.Loan // of the buffers, until the program learns the result
	op       string
	peer     Peer
	size     int
	probe    func(*Request) bool
	slot     *slot
	netOp    *C.weft_net_op
	sizes    []int
	finished bool
	selected bool  // the program has called Done, and so learns the result as soon as there is one
	cause    error // why it is being withdrawn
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
	if r.pin.Unpin(); r.selected {
		r.loan.Return()
	}
	if r.latch.Open() {
		r.e.pace.Watched--
	}
}

func (r *Request) cancel(cause error) {
	switch {
	case r.finished || r.cause != nil:
	case r.netOp != nil:
		r.cause = cause
		C.weft_net_cancel(r.netOp)
		r.e.pace.Wake()
	case r.probe != nil:
		r.finish(cause)
	default:
		r.cause = cause
		C.weft_port_cancel(r.e.port, &r.slot.task.request)
		r.e.pace.Wake()
	}
}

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
	r.loan.Return()
	return r.status, true, r.err
}

// Wait waits for the operation to complete, and returns its result. If ctx ends first, Wait returns the context's
// error, but the operation continues and still owns its buffer. To stop it, call [Request.Cancel].
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if status, done, err := r.Test(); done {
		return status, err
	}
	if err := r.latch.Wait(ctx, &r.e.mu, (*awaited)(r), r.op, r.size+progress.Network); err != nil {
		return Status{}, fault.Wrap(r.op, int(r.peer), err)
	}
	r.loan.Return()
	return r.status, r.err
}

// Done returns a channel that is closed when the operation has completed. Wait or Test then returns the result.
func (r *Request) Done() <-chan struct{} {
	if r.valid() != nil {
		return progress.Closed
	}
	if race.Enabled {
		r.e.mu.Lock()
		if r.selected = true; r.finished {
			r.loan.Return()
		}
		r.e.mu.Unlock()
	}
	done, _ := r.latch.Done(&r.e.mu, (*awaited)(r))
	return done
}

// Cancel asks for the operation to be cancelled, with the same effect as the end of a blocking call's context. It does
// not wait. [Request.Wait] then returns [context.Canceled] if the cancellation succeeded, and the operation's own
// result if it came too late.
func (r *Request) Cancel() {
	if r.valid() == nil {
		r.e.mu.Lock()
		defer r.e.mu.Unlock()
		r.cancel(context.Canceled)
	}
}

// Sizes returns the length of the message in each part of a completed [RecvConn.Irecv]. The length is -1 for a part
// that received no message.
func (r *Request) Sizes() []int {
	if r.valid() != nil {
		return nil
	}
	r.e.mu.Lock()
	defer r.e.mu.Unlock()
	return slices.Clone(r.sizes)
}
