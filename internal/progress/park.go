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

// Wait parks until ready returns true, or ctx ends. Before each call of ready, arm asks for a wake-up and returns the
// channel on which that will come. So news that comes between the two is not lost.
func Wait(ctx context.Context, arm func() <-chan struct{}, ready func() bool) error {
	for woken := arm(); !ready(); woken = arm() {
		if err := Park(ctx, woken); err != nil || ready() {
			return err
		}
	}
	return nil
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
	for backoff := time.Duration(0); ; {
		done, busy := step()
		if done {
			return nil
		}
		timer := expired
		if backoff = nextBackoff(backoff, Dormant, MinBackoff, MaxBackoff); busy {
			backoff = 0
			runtime.Gosched()
		} else {
			timer = time.After(jitter(backoff))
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

// Until calls done until it returns true, and backs off in between. Unlike Poll, it holds a thread, and so can sleep for
// less than a millisecond.
func Until(done func() bool) {
	var bell Bell
	for start, backoff := Now(), MinBackoff; !done(); backoff = nextBackoff(backoff, Now()-start, MinBackoff, MaxBackoff) {
		bell.Arm()
		bell.Sleep(jitter(backoff))
	}
}

// jitter shortens a back-off at random, so that two processes which retry against each other drift apart.
func jitter(backoff time.Duration) time.Duration { return backoff - rand.N(backoff/2) }
