package p2p

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/request"
	"github.com/weft-hpc/weft/internal/watch"
)

// Status describes a message.
type Status struct{ Source, Tag, Count int }

// stage says who advances a request.
type stage uint8

const (
	unstarted stage = iota
	held            // MPI has it, and only the goroutine that started it tests it
	listed          // MPI has it, and it is in active
	deferred        // a receive that waits in its communicator's matcher
	ringed          // package direct is moving its message
	probing         // in probes
	driven          // its maker finishes it
	finished
)

// operation is one in progress. While it is unfinished the poller or a waiting goroutine refers to
// it, so the collector never finds its pins.
type operation struct {
	pin   runtime.Pinner
	latch request.Latch
	state
}

type state struct {
	// Fixed before it starts:
	op         string
	tag        int
	elemSize   int
	receive    bool
	plan       *plan                  // of a collective
	grown      func(buf []byte) error // if set, its buffer is made at the end of whole, once the message is known
	unstage    func(count int) error  // if set, it copies the message from its buffer to the program's, which is on a GPU
	probe      func(tries int) (bool, error)
	about      func() watch.Subject // if set, it says what the operation waits for
	drive      func()               // advances a driven request, without mu
	reusable   bool                 // nothing refers to it once it has finished, but its Request
	background bool                 // it needs no waiter, and no poller

	// Guarded by mu:
	stage  stage
	posted bool // a receive that MPI matches, and can cancel
	peer   int
	buf    libmpi.Buffer
	shape  *libmpi.Shape // that of a receive's buffer
	view   *layout.View  // likewise, if it has gaps
	whole  []byte
	vast   []byte // what handOver has reserved for a message of any length
	comm   *Comm  // the communicator that it uses, if any
	handle libmpi.Handle
	use    *use  // what its observers know of it
	cause  error // why it was cancelled
	entry  match.Receive[*operation]
	status Status
	err    error
}

func newRequest(op string, peer int) *operation { return &operation{state: state{op: op, peer: peer}} }

// The methods in this file are called with mu held.

// started records the result of the MPI call that began r. A null handle means that it is over already.
func (r *operation) started(h libmpi.Handle, err error) {
	if h == 0 {
		r.finish(err)
		return
	}
	r.handle, r.stage = h, held
	holding++
}

// enlist hands r to whoever polls.
func (r *operation) enlist() {
	switch r.stage {
	case held:
		holding--
		r.stage = listed
		active.Add(r.handle, r.receive, r)
		if r.comm != nil && r.comm.ref.Closed() {
			r.cancel(errCommClosed)
		}
	case unstarted:
		r.stage = probing
		probes = append(probes, r)
	}
	pace.Resume()
}

// detach returns r to a caller that will not wait at once.
func (r *operation) detach() (*Request, error) {
	if r.stage != finished {
		r.enlist()
	} else if r.err != nil {
		return nil, r.err
	}
	return hold(r), nil
}

// cancel ends r with the given cause, unless it has matched or is a send.
func (r *operation) cancel(cause error) {
	if recallOffers() {
		defer renewOffers()
	}
	switch r.use.cancelled(cause); {
	case r.stage == deferred:
		r.comm.undefer(r)
		r.finish(cause)
	case r.stage == probing:
		probes = slices.DeleteFunc(probes, func(p *operation) bool { return p == r })
		r.finish(cause)
	case r.posted && r.cause == nil:
		r.cause = cause
		late = errors.Join(late, fault.Wrap(r.op, r.peer, libmpi.Cancel(r.handle)))
	}
}

// ended finishes r with what MPI says of it.
func (r *operation) ended(o libmpi.Outcome) {
	err := o.Err
	switch {
	case !r.receive:
	case o.Bytes == libmpi.Cancelled:
		err = r.cause
	case gotMessage(o):
		if r.posted {
			r.comm.unreceived--
		}
		r.status, err = received(o, r.buf.Size, r.elemSize)
		if r.peer = r.status.Source; r.use != nil {
			err = r.use.received(o, err)
		}
		if r.comm == nil || !r.comm.private {
			traffic.received.Add(o.Bytes)
		}
	}
	r.finish(err)
}

// abandoned keeps the buffers of requests that outlived Finalize, which MPI may use until the process ends.
var abandoned []runtime.Pinner

var errOutlived = fmt.Errorf("%w: Finalize was called before the other ranks took part", errCommClosed)

// abandon finishes a request that MPI has not.
func (r *operation) abandon() {
	err := errOutlived
	if r.plan == nil { // MPI cannot free a collective's request, or finalize beside one
		err = libmpi.RequestFree(r.handle)
	}
	late = errors.Join(late, fault.Wrap(r.op, r.peer, err))
	abandoned, r.pin, r.plan, r.vast = append(abandoned, r.pin), runtime.Pinner{}, nil, nil
	r.finish(errOutlived)
}

func (r *operation) finish(cause error) {
	if r.stage == held {
		holding--
	}
	if r.vast != nil {
		r.leaveVast(cause == nil)
	}
	switch {
	case r.shape != nil:
		r.shape.Release()
	case r.grown != nil && cause == nil:
		cause = r.grown(r.whole)
	case r.plan != nil:
		cause = r.plan.ended(cause)
	}
	if r.unstage != nil && cause == nil {
		cause = r.unstage(r.status.Count)
	}
	if r.use != nil {
		cause = r.endUse(cause)
	}
	if cause != nil && tolerant {
		r.peer, cause = r.comm.nameDead(r.peer, cause)
	}
	r.shape, r.grown, r.whole, r.plan = nil, nil, nil, nil
	r.stage, r.buf, r.err = finished, libmpi.Buffer{}, fault.Wrap(r.op, r.peer, cause)
	r.pin.Unpin()
	if r.posted {
		r.posted = false
		r.comm.posted--
	}
	if r.comm != nil {
		r.comm.release()
	}
	completions++
	if r.latch.Open() {
		pace.Watched--
	}
}

// test advances r and everything else, and reports whether r has finished.
func (r *operation) test() (bool, error) {
	switch r.stage {
	case held:
		if o, done := libmpi.Test(r.handle, r.receive, tries(1, 0)); done {
			r.ended(o)
		} else if o.Err != nil {
			return false, o.Err
		}
	case unstarted:
		if done, err := r.probe(tries(0, 0)); done || err != nil {
			r.finish(err)
		}
	}
	if r.stage == finished {
		return true, nil
	}
	err := poll()
	return r.stage == finished, err
}
