package progress

import (
	"context"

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
