package progress

import (
	"context"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// Park waits for c or for the end of ctx.
func Park(ctx context.Context, c <-chan struct{}) error {
	ended := ctx.Done()
	if ended == nil {
		<-c
		return nil
	}
	select {
	case <-c:
		return nil
	case <-ended:
		return fault.Ended(ctx)
	}
}

// Signal wakes one parked goroutine. A wake-up that comes early is kept, and several count as one.
type Signal chan struct{}

// NewSignal returns a Signal with no wake-up pending.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Closed is a channel that has been closed, for waiting on what has happened already.
var Closed = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Poll is the wait for what nothing signals and no poller polls. It calls step until that reports done, c is ready or ctx
// ends. It backs off between the calls as a poller does, and starts afresh whenever step reports that it is busy.
func Poll(ctx context.Context, c <-chan struct{}, step func() (done, busy bool)) error {
	for nap := time.Duration(0); ; {
		done, busy := step()
		if done {
			return nil
		}
		timer := expired
		if nap = backOff(nap, Dormant, MinNap, MaxNap); busy {
			nap = 0
			runtime.Gosched()
		} else {
			timer = time.After(nap - rand.N(nap/2)) // so that two processes which retry against each other drift apart
		}
		select {
		case <-c:
			return nil
		case <-ctx.Done():
			return fault.Ended(ctx)
		case <-timer:
		}
	}
}

// expired is a timer that is always ready.
var expired = func() <-chan time.Time {
	c := make(chan time.Time)
	close(c)
	return c
}()

// Until is Poll for a condition that nothing else can end.
func Until(done func() bool) {
	_ = Poll(context.Background(), nil, func() (bool, bool) { return done(), false }) // fails only when the context ends
}
