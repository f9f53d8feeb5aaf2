package p2p

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/request"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/watch"
)

// Request is the program's reference to an operation. It is small, and once it has taken the result, the operation's
// state is used again. So a stream of requests gives the collector little work, and makes no new runtime.Pinner.
type Request struct {
	valid   bool // it is not the zero Request
	instant bool // it has had its result from the start, and so needs no lock

	// Guarded by mu:
	waiters int32
	r       *operation // nil once the result has been taken
	use     *use       // nil unless it is observed and the program has yet to learn its result
	status  Status
	err     error
}

// detached holds the operations that Requests have finished with. Unlike those of blocking calls, their latches close a channel. Guarded by mu.
var detached handle.Spares[*operation]

// fresh is the rest of the array that Requests are taken from, which saves most of the time that allocating them would take.
// Guarded by mu.
var fresh []Request

// hold returns a Request for r. mu is held.
func hold(r *operation) *Request {
	if len(fresh) == 0 {
		fresh = make([]Request, 8)
	}
	h := &fresh[0]
	h.r, h.valid, fresh = r, true, fresh[1:]
	return h
}

// holdResult returns a Request for an operation that has succeeded already. mu is held.
func holdResult(s Status) *Request {
	h := hold(nil)
	h.instant, h.status = true, s
	return h
}

// reusableOperation returns an operation for a send or a receive that the program will hold. mu is held.
func reusableOperation(op string, peer int) *operation {
	r, ok := detached.Take()
	if !ok {
		r = new(operation)
	}
	r.op, r.peer, r.reusable = op, peer, true
	return r
}

// handOut returns a Request for such an operation, once it has started. It may have finished already, even by truncation,
// which is the Request's to report.
func (r *operation) handOut() *Request {
	if r.stage == deferred && !job.Threaded() {
		r.comm.handOver(r)
	}
	h := hold(r)
	if u := r.use; u != nil {
		if u.lend(h); u.finished {
			r.use = nil
		}
	}
	if !h.collect() {
		r.enlist()
		r.leave()
	}
	return h
}

// collect takes the result if there is one, and reports whether there is. mu is held.
func (h *Request) collect() bool {
	r := h.r
	if r == nil || r.stage != finished {
		return r == nil
	}
	if h.status, h.err = r.status, r.err; h.waiters == 0 && r.reusable {
		h.r, r.state, r.latch = nil, state{}, request.Latch{}
		if len(detached) < maxSpares {
			detached.Put(r)
		}
	}
	return true
}

// result returns what collect has taken, to the program. The buffers are its own again then. mu is held.
func (h *Request) result() (Status, error) {
	if u := h.use; u != nil {
		peer := u.peer
		if err := u.release(); err != nil && h.err == nil {
			if h.err = fault.Wrap("Request.Wait", peer, err); h.r != nil {
				h.r.err = h.err
			}
		}
	}
	return h.status, h.err
}

// Track returns a request for an operation that start begins, which uses the given buffers.
func Track(op string, peer int, start func() (libmpi.Handle, error), bufs ...[]byte) (*Request, error) {
	r := newRequest(op, peer)
	for _, b := range bufs {
		libmpi.Pin(&r.pin, b)
	}
	h, err := start()
	mu.Lock()
	defer mu.Unlock()
	r.started(h, err)
	return r.detach()
}

// Driven returns a request that MPI does not have, and the function that finishes it. Its waiters call drive.
// If that is nil, another goroutine does the work, and they leave the core to it.
func Driven(op string, peer int, drive func()) (_ *Request, finish func(cause error)) {
	r := newRequest(op, peer)
	r.stage, r.drive, r.buf.Size = driven, drive, progress.Network
	if r.background = drive == nil; r.background {
		r.drive = runtime.Gosched
	}
	mu.Lock()
	defer mu.Unlock()
	return hold(r), func(cause error) {
		mu.Lock()
		defer mu.Unlock()
		r.finish(cause)
	}
}

var errNilRequest = fault.Invalid("the request is nil")

func (h *Request) check() error {
	if h == nil || !h.valid {
		return fault.Wrap("Request", fault.None, errNilRequest)
	}
	return nil
}

// Done returns a channel that is closed when the operation finishes.
func (h *Request) Done() <-chan struct{} {
	if h.check() != nil {
		return progress.Closed
	}
	mu.Lock()
	defer mu.Unlock()
	if h.collect() {
		_, _ = h.result() // the request keeps it
		return progress.Closed
	}
	r := h.r
	if h.waiters++; h.use != nil {
		h.use.selected = true
	}
	mu.Unlock()
	done, _ := r.latch.Done(mu, (*awaited)(r))
	mu.Lock()
	h.waiters--
	return done
}

// Test advances the operation, and returns its result if it has finished.
func (h *Request) Test() (Status, bool, error) {
	if err := h.check(); err != nil {
		return Status{}, true, err
	}
	mu.Lock()
	defer mu.Unlock()
	return h.test()
}

// test is Test with mu held, which it may release for a while.
func (h *Request) test() (Status, bool, error) {
	if !h.collect() && h.r.drive != nil { // such a request is never used again
		drive := h.r.drive
		mu.Unlock()
		drive()
		mu.Lock()
	}
	if !h.collect() {
		if _, err := h.r.test(); !h.collect() {
			return Status{}, false, fault.Wrap(h.r.op, h.r.peer, err)
		}
	}
	status, err := h.result()
	return status, true, err
}

// Wait returns the result, or an error if ctx ends first. The operation lives on in that case.
func (h *Request) Wait(ctx context.Context) (Status, error) {
	if err := h.check(); err != nil {
		return Status{}, err
	}
	if h.instant {
		return h.status, nil
	}
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	status, err := h.wait(ctx)
	mu.Unlock()
	return status, err
}

// WaitAll waits for each handle that is not nil, until one fails. It returns that one's index and error.
func WaitAll(ctx context.Context, handles []*Request) (i int, err error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	for ; i < len(handles); i++ {
		if h := handles[i]; h != nil {
			if err = h.check(); err == nil {
				_, err = h.wait(ctx)
			}
			if err != nil {
				break
			}
		}
	}
	mu.Unlock()
	return i, err
}

// wait is Wait with mu held, which it releases meanwhile.
func (h *Request) wait(ctx context.Context) (Status, error) {
	if h.collect() {
		return h.result()
	}
	if status, done, err := h.test(); done || err != nil {
		return status, err
	}
	r := h.r
	if h.use != nil && trace.On() {
		h.use.traceWait()
	}
	size, peer := r.buf.Size, r.peer
	if h.waiters++; r.background {
		size = -1
	}
	mu.Unlock()
	err := r.latch.Wait(ctx, mu, (*awaited)(r), r.op, size)
	mu.LockFor(max(size, 0))
	if h.waiters--; err != nil {
		return Status{}, fault.Wrap(r.op, peer, err)
	}
	h.collect()
	return h.result()
}

// Cancel asks for a receive to end with context.Canceled.
func (h *Request) Cancel() error {
	if err := h.check(); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if h.collect() {
		h.use.cancelled(context.Canceled) // it has not been forgotten
		return nil
	}
	r, err := h.r, job.CheckThread()
	if !r.receive {
		err = fault.Invalid("only a receive can be cancelled: MPI cannot withdraw %s", r.op)
	}
	if err == nil {
		r.cancel(context.Canceled)
	}
	return fault.Wrap("Request.Cancel", r.peer, err)
}

// Finished reports whether the operation has finished, without advancing it.
func (h *Request) Finished() bool {
	mu.Lock()
	defer mu.Unlock()
	return h.collect()
}

// WaitSome returns the indices of up to most requests that have finished. It waits for one, unless all are nil.
func WaitSome(ctx context.Context, op string, requests []*Request, most int) (indices []int, err error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	subject := func() watch.Subject { return subjectOfAny(requests) }
	err = awaitSubject(ctx, op, subject, func(int) (bool, error) {
		indices = finishedAmong(requests, most)
		return len(indices) > 0 || !slices.ContainsFunc(requests, func(h *Request) bool { return h != nil }), nil
	})
	return indices, err
}

// TestSome is WaitSome that does not wait.
func TestSome(op string, requests []*Request, most int) ([]int, error) {
	mu.Lock()
	defer mu.Unlock()
	err := poll()
	return finishedAmong(requests, most), fault.Wrap(op, fault.None, err)
}

func finishedAmong(requests []*Request, most int) (indices []int) {
	for i := 0; i < len(requests) && len(indices) < most; i++ {
		if h := requests[i]; h != nil && h.collect() {
			indices = append(indices, i)
		}
	}
	return indices
}

// subjectOfAny describes a wait for any of the requests. mu is held.
func subjectOfAny(requests []*Request) (s watch.Subject) {
	open := 0
	var ranks []int
	for _, h := range requests {
		if h == nil || h.r == nil {
			continue
		}
		s = h.r.subject()
		if open, s.Of, ranks = open+1, h.r.op, append(ranks, s.Ranks...); s.Meeting != nil {
			ranks = append(ranks, s.Meeting.Ranks...)
		}
	}
	if open == 1 {
		return s
	}
	slices.Sort(ranks)
	return watch.Subject{Peer: fault.None, Of: fmt.Sprintf("any of %d requests", open), Ranks: slices.Compact(ranks)}
}
