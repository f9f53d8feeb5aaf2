package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/native"
	"github.com/weft-hpc/weft/internal/wait"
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
	probing         // in probes
	finished
)

// Request is an operation in progress. While it is unfinished the engine or a waiting goroutine refers to
// it, so the collector never finds its pins.
type Request struct {
	pin  runtime.Pinner
	wake wait.Signal // for the blocking calls, which reuse their requests
	state
}

type state struct {
	// Fixed before it starts:
	op       string
	tag      int
	elemSize int
	receive  bool
	appends  bool // its buffer is made, at the end of whole, once the message is known
	probe    func(tries int) (bool, error)

	// Guarded by mu:
	stage   stage
	posted  bool // a receive that MPI matches, and can cancel
	watched bool // somebody is parked on it, or may be
	peer    int
	buf     native.Buffer
	whole   []byte
	comm    *Comm // the communicator that it uses, if any
	handle  native.Handle
	cause   error // why it was cancelled
	link    link[*Request]
	done    chan struct{}
	status  Status
	err     error
}

func newRequest(op string, peer int) *Request { return &Request{state: state{op: op, peer: peer}} }

// spares holds the requests that blocking calls have finished with. Guarded by mu.
var spares []*Request

// borrow returns a request for a blocking call. mu is held, and await gives the request back.
func borrow(op string, peer int) (r *Request) {
	if last := len(spares) - 1; last >= 0 {
		r, spares = spares[last], spares[:last]
	} else {
		r = &Request{wake: wait.NewSignal()}
	}
	r.op, r.peer = op, peer
	return r
}

// trimSpares lets go of what a crowd of waiters has left. mu is held.
func trimSpares() {
	const keep = 256
	if len(spares) > keep {
		spares = slices.Clone(spares[:keep])
	}
}

// Track returns a request for an operation that start begins, which uses the given buffers.
func Track(op string, peer int, start func() (native.Handle, error), bufs ...[]byte) (*Request, error) {
	r := newRequest(op, peer)
	for _, b := range bufs {
		native.Pin(&r.pin, b)
	}
	h, err := start()
	mu.lock()
	defer mu.Unlock()
	r.started(h, err)
	return r.detach()
}

// Await waits until probe returns true, or fails. probe runs with the engine locked, on any goroutine, and
// is told how many times in a row it may test.
func Await(ctx context.Context, op string, probe func(tries int) (bool, error)) error {
	mu.lock()
	r := borrow(op, fault.None)
	r.probe = probe
	_, _ = r.test() // as in step
	_, err := r.await(ctx)
	return err
}

// The methods from here to step are called with mu held.

// started records the result of the MPI call that began r. A null handle means that it is over already.
func (r *Request) started(h native.Handle, err error) {
	if h == 0 {
		r.finish(err)
		return
	}
	r.handle, r.stage = h, held
	holding++
}

// enlist hands r to whoever polls.
func (r *Request) enlist() {
	switch r.stage {
	case held:
		holding--
		r.stage = listed
		active.Add(r.handle, r.receive, r)
		if r.comm != nil && r.comm.closed {
			r.cancel(errCommClosed)
		}
	case unstarted:
		r.stage = probing
		probes = append(probes, r)
	}
	poller.rouse()
}

// detach returns r to a caller that will not wait at once.
func (r *Request) detach() (*Request, error) {
	if r.stage != finished {
		r.enlist()
	} else if r.err != nil {
		return nil, r.err
	}
	return r, nil
}

func (r *Request) watch() {
	if !r.watched {
		r.watched = true
		watched++
	}
	poller.hurry()
}

// cancel ends r with the given cause, unless it has matched or is a send.
func (r *Request) cancel(cause error) {
	switch {
	case r.stage == deferred:
		r.comm.undefer(r)
		r.finish(cause)
	case r.stage == probing:
		probes = slices.DeleteFunc(probes, func(p *Request) bool { return p == r })
		r.finish(cause)
	case r.posted && r.cause == nil:
		r.cause = cause
		late = errors.Join(late, fault.Wrap(r.op, r.peer, native.Cancel(r.handle)))
	}
}

// ended finishes r with what MPI says of it.
func (r *Request) ended(o native.Outcome) {
	err := o.Err
	switch {
	case !r.receive:
	case o.Bytes == native.Cancelled:
		err = r.cause
	case err == nil || errors.Is(err, fault.ErrTruncated):
		r.status, err = received(o, r.buf.Size, r.elemSize)
		r.peer = r.status.Source
	}
	r.finish(err)
}

// abandoned keeps the buffers of requests that outlived Finalize, which MPI may use until the process ends.
var abandoned []runtime.Pinner

// abandon finishes a request that MPI has not.
func (r *Request) abandon() {
	late = errors.Join(late, fault.Wrap(r.op, r.peer, native.RequestFree(r.handle)))
	abandoned, r.pin = append(abandoned, r.pin), runtime.Pinner{}
	r.finish(errors.Join(errCommClosed, errors.New("Finalize was called before the other rank took part")))
}

func (r *Request) finish(cause error) {
	if r.stage == held {
		holding--
	}
	r.stage, r.buf, r.err = finished, native.Buffer{}, fault.Wrap(r.op, r.peer, cause)
	r.pin.Unpin()
	if r.posted {
		r.posted = false
		r.comm.posted--
	}
	if r.comm != nil {
		r.comm.release()
	}
	completions++
	if !r.watched {
		return
	}
	watched--
	if r.wake != nil {
		r.wake.Wake()
	} else {
		close(r.done)
	}
}

// test advances r and everything else, and reports whether r has finished.
func (r *Request) test() (bool, error) {
	switch r.stage {
	case held:
		if o, done := native.Test(r.handle, r.receive, tries(1, 0)); done {
			r.ended(o)
		}
	case unstarted:
		if done, err := r.probe(tries(0, 0)); done || err != nil {
			r.finish(err)
		}
	}
	if r.stage == finished {
		return true, nil
	}
	_, err := poll()
	return r.stage == finished, err
}

// step is one turn of a spin. It stands back for goroutines that have work to start.
func (r *Request) step() bool {
	if !mu.tryLock() {
		runtime.Gosched()
		return false
	}
	done, _ := r.test() // if polling fails, it fails again for whoever takes over
	mu.Unlock()
	return done
}

// await finishes a borrowed request, which the end of ctx cancels, and gives it back. It is called with mu
// held, and unlocks it.
func (r *Request) await(ctx context.Context) (Status, error) {
	r.complete(ctx)
	return r.giveBack()
}

// complete is the first half of await, and returns with mu held.
func (r *Request) complete(ctx context.Context) {
	if r.stage != finished {
		size := r.buf.Size
		mu.Unlock()
		wait.Spin(size, r.step)
		mu.lock()
	}
	if r.stage != finished {
		r.enlist()
		r.watch()
		mu.Unlock()
		if park(ctx, r.wake) != nil {
			mu.lock()
			r.cancel(ctx.Err())
			poller.hurry()
			mu.Unlock()
			_ = park(context.Background(), r.wake) // cannot fail: this thread has been allowed to start r
		}
		mu.lock()
	}
}

// giveBack is the second half.
func (r *Request) giveBack() (Status, error) {
	status, err := r.status, r.err
	r.state = state{}
	spares = append(spares, r)
	mu.Unlock()
	return status, err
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
		return closedChannel
	}
	mu.lock()
	defer mu.Unlock()
	if r.stage == finished {
		return closedChannel
	}
	if r.done == nil {
		r.done = make(chan struct{})
	}
	r.watch()
	return r.done
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Test advances r, and returns its result if it has finished.
func (r *Request) Test() (Status, bool, error) {
	if err := r.valid(); err != nil {
		return Status{}, true, err
	}
	mu.lock()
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
	mu.lock()
	size, peer := r.buf.Size, r.peer
	mu.Unlock()
	if ctx.Err() != nil || !wait.Spin(size, r.step) {
		if err := park(ctx, r.Done()); err != nil {
			return Status{}, fault.Wrap(r.op, peer, err)
		}
	}
	return r.status, r.err
}

// Cancel asks for a receive to end with context.Canceled.
func (r *Request) Cancel() error {
	if err := r.valid(); err != nil {
		return err
	}
	mu.lock()
	defer mu.Unlock()
	if r.stage == finished {
		return nil
	}
	err := CheckThread()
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
	mu.lock()
	defer mu.Unlock()
	return r.stage == finished
}
