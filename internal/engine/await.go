package engine

import (
	"context"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
)

// This file is how a blocking call waits, with a request that it borrows.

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

// Await waits until probe returns true, or fails. probe runs with the engine locked, on any goroutine, and
// is told how many times in a row it may test.
func Await(ctx context.Context, op string, probe func(tries int) (bool, error)) error {
	mu.Lock()
	r := borrow(op, fault.None)
	r.probe = probe
	_, _ = r.test() // as in step
	_, err := r.await(ctx)
	return err
}

// step is one turn of a spin. It stands back for goroutines that have work to start.
func (r *Request) step() bool {
	if r.drive != nil {
		r.drive()
	}
	if !mu.TryLock() {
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
		mu.Lock()
	}
	if r.stage != finished {
		r.enlist()
		r.watch()
		subject := r.subject()
		mu.Unlock()
		if park(ctx, r.wake, subject) != nil {
			mu.Lock()
			r.cancel(ctx.Err())
			poller.hurry()
			mu.Unlock()
			_ = park(context.Background(), r.wake, subject) // cannot fail: this thread has been allowed to start r
		}
		mu.Lock()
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
