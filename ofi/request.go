package ofi

import (
	"context"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
)

// Status describes a message.
type Status struct {
	Peer Peer // the sender; [AnyPeer] if an [Endpoint] has not added it
	Tag  uint64
	Len  int // in bytes
}

// Request is an operation in progress. It advances whether or not anybody waits for it, and keeps its buffer alive,
// so it may be dropped. Goroutines may share it, and all get the same result.
type Request struct {
	q    *queue
	pin  runtime.Pinner
	wake wait.Signal // for the blocking calls, which reuse their requests
	state
}

// state is guarded by the queue.
type state struct {
	op       string
	peer     Peer
	size     int
	probe    func(*Request) bool
	slot     *slot // its first
	parts    int   // an Endpoint's operations that have not completed
	begun    bool  // one of them has been posted
	finished bool
	watched  bool
	cause    error // why it is being withdrawn
	done     chan struct{}
	status   Status
	err      error
	old      [8]byte // what an atomic operation has fetched
}

func (r *Request) keep(buf []byte) {
	if len(buf) > 0 {
		r.pin.Pin(&buf[0])
	}
}

// orphan keeps r's buffer pinned until the driver has closed.
func (r *Request) orphan() { r.q.orphans, r.pin = append(r.q.orphans, r.pin), runtime.Pinner{} }

func (r *Request) finish(cause error) {
	r.finished, r.err = true, fault.Wrap(r.op, int(r.peer), cause)
	r.pin.Unpin()
	if !r.watched {
		return
	}
	if r.q.watched--; r.wake != nil {
		r.wake.Wake()
	} else {
		close(r.done)
	}
}

func (r *Request) watch() {
	if !r.watched {
		r.watched = true
		r.q.watched++
	}
	r.q.hurry(minNap)
}

func (r *Request) cancel(cause error) {
	switch {
	case r.finished || r.cause != nil:
	case r.probe != nil:
		r.finish(cause)
	default:
		r.cause = cause
		r.q.machine.withdraw(r)
		r.q.hurry(minNap)
	}
}

// step is one turn of a spin. It stands back for goroutines that have work to start.
func (r *Request) step() bool {
	q := r.q
	if !q.mu.TryLock() {
		runtime.Gosched()
		return false
	}
	if !r.finished {
		q.polls++
		q.poll(q.tries())
	}
	finished := r.finished
	q.mu.Unlock()
	return finished
}

// complete waits for a blocking call's request, which the end of ctx withdraws. The queue is locked before and after.
func (r *Request) complete(ctx context.Context) {
	q, size := r.q, r.size
	if !r.finished {
		q.mu.Unlock()
		wait.Spin(size, r.step)
		q.mu.Lock()
	}
	if !r.finished {
		r.watch()
		q.mu.Unlock()
		select {
		case <-r.wake:
		case <-ctx.Done():
			q.mu.Lock()
			r.cancel(ctx.Err())
			q.mu.Unlock()
			<-r.wake
		}
		q.mu.Lock()
	}
}

// giveBack returns the result of a blocking call, and unlocks the queue.
func (r *Request) giveBack() (Status, error) {
	q, status, err := r.q, r.status, r.err
	if r.probe != nil {
		q.probes = slices.DeleteFunc(q.probes, func(p *Request) bool { return p == r })
	}
	r.state = state{}
	q.spares = append(q.spares, r)
	q.mu.Unlock()
	return status, err
}

func (r *Request) await(ctx context.Context) (Status, error) {
	r.complete(ctx)
	return r.giveBack()
}

// detach returns r to a caller that will not wait at once, and unlocks the queue.
func detach(r *Request, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	if !r.finished && r.q.nap > maxNap {
		r.q.hurry(maxNap)
	}
	r.q.mu.Unlock()
	return r, nil
}

// await is detach for a caller that waits.
func await(ctx context.Context, r *Request, err error) (Status, error) {
	if err != nil {
		return Status{}, err
	}
	return r.await(ctx)
}

func only(_ Status, err error) error { return err }

func (r *Request) valid() error {
	if r == nil || r.q == nil {
		return fault.Wrap("Request", fault.None, fault.Invalid("the request is nil"))
	}
	return nil
}

// Test reports, without waiting, whether the operation has completed, and if so its result.
func (r *Request) Test() (status Status, done bool, err error) {
	if err := r.valid(); err != nil {
		return Status{}, true, err
	}
	q := r.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if !r.finished || q.held {
		q.polls++
		q.held = false
		q.poll(1)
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
	if ctx.Err() != nil || !wait.Spin(r.size, r.step) {
		select {
		case <-r.Done():
		case <-ctx.Done():
			return Status{}, fault.Wrap(r.op, int(r.peer), ctx.Err())
		}
	}
	return r.status, r.err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the operation has completed.
func (r *Request) Done() <-chan struct{} {
	if r.valid() != nil {
		return closedChannel
	}
	r.q.mu.Lock()
	defer r.q.mu.Unlock()
	if r.finished {
		return closedChannel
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
		r.q.mu.Lock()
		defer r.q.mu.Unlock()
		r.cancel(context.Canceled)
	}
}
