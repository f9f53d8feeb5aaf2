package p2p

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/request"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file is how a blocking call waits, with a request that it borrows.

// spares holds the requests that blocking calls have finished with. Guarded by mu.
var spares handle.Spares[*operation]

// maxSpares is how many of them are kept once the poller has nothing to do.
const maxSpares = 256

// borrow returns a request for a blocking call. mu is held, and await gives the request back.
func borrow(op string, peer int) *operation {
	r, ok := spares.Take()
	if !ok {
		r = &operation{latch: request.Reusable()}
	}
	r.op, r.peer = op, peer
	return r
}

// Await waits until probe returns true, or fails. probe runs with libmpi.Mutex held, on any goroutine, and
// is told how many times in a row it may test.
func Await(ctx context.Context, op string, probe func(tries int) (bool, error)) error {
	return awaitSubject(ctx, op, nil, probe)
}

// awaitSubject is Await with a function that says what the wait is for. That too runs with mu held.
func awaitSubject(ctx context.Context, op string, subject func() watch.Subject, probe func(tries int) (bool, error)) error {
	mu.Lock()
	r := borrow(op, fault.None)
	r.probe, r.about = probe, subject
	_, _ = r.test() // as in Step
	_, err := r.await(ctx)
	return err
}

// awaited is a request as package request sees it.
type awaited operation

func (a *awaited) Finished() bool { return a.stage == finished }

func (a *awaited) Step() bool {
	if a.drive != nil {
		a.drive()
	}
	return mu.Step(func() bool {
		done, _ := (*operation)(a).test() // if polling fails, it fails again for whoever takes over
		return done
	})
}

func (a *awaited) Watch() watch.Subject {
	if a.stage == held || a.stage == unstarted {
		(*operation)(a).enlist()
	}
	if a.latch.Watch() {
		if pace.Watched++; a.receive {
			traffic.received.Stall()
		} else if a.comm != nil && a.plan == nil && a.stage != driven && a.stage != probing {
			traffic.sent.Stall()
		}
	}
	if !a.background {
		pace.Wake()
		if progress.Starved() {
			callStandby()
		}
	}
	return (*operation)(a).subject()
}

// subject says what r waits for. mu is held.
func (r *operation) subject() watch.Subject {
	switch {
	case !watch.On():
		return watch.Nothing
	case r.about != nil:
		return r.about()
	case r.use != nil && r.use.comm != nil:
		return r.use.subject()
	case r.comm == nil || r.plan != nil:
		return watch.Subject{Peer: r.peer}
	}
	return watch.Subject{Peer: r.peer, Kind: "tag", ID: r.tag}
}

func (a *awaited) Withdraw(cause error) {
	(*operation)(a).cancel(cause)
	pace.Wake()
}

// Park does the poller's work below MPI_THREAD_MULTIPLE, where there is no poller.
func (a *awaited) Park(ctx context.Context, c <-chan struct{}, subject watch.Subject) error {
	if watch.On() {
		defer watch.Begin(ctx, subject).End()
	}
	if !job.Threaded() {
		return standIn(ctx, c, func() bool { return false })
	}
	return progress.Park(ctx, c)
}

// await finishes a borrowed request, which the end of ctx cancels, and gives it back. It is called with mu
// held, and unlocks it.
func (r *operation) await(ctx context.Context) (Status, error) {
	if err := r.latch.Complete(ctx, mu, (*awaited)(r), r.buf.Size); err != nil {
		defer mu.Unlock() // MPI still has the request, so it is not given back
		return Status{}, fault.Wrap(r.op, r.peer, err)
	}
	return r.giveBack()
}

// giveBack returns the result of a borrowed request that has finished, and unlocks mu.
func (r *operation) giveBack() (Status, error) {
	status, err := r.status, r.err
	r.state = state{}
	spares.Put(r)
	mu.Unlock()
	return status, err
}
