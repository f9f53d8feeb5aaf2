package progress

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
)

// The states of a Lock.
const (
	free    = iota
	brief   // held by a call that cannot block, so others spin and its release need wake nobody
	lasting // held by a call that may park
)

// Lock lets goroutines share an end of a channel. A brief hold costs one atomic instruction. Under
// contention goroutines are served in order, and a context ends the wait.
type Lock struct {
	state  uint32
	wanted atomic.Bool   // the head of the queue is waiting, so newcomers must queue too
	queue  chan struct{} // holds a token for the head of the queue
	freed  Signal
	owner  Owner
}

// Owner is what a Lock guards.
type Owner interface {
	// Queue is called by a goroutine that has to wait for the lock, which calls End when it has stopped.
	Queue(ctx context.Context) interface{ End() }
}

// Init must be called first. owner may be nil.
func (l *Lock) Init(owner Owner) {
	l.queue, l.freed, l.owner = make(chan struct{}, 1), NewSignal(), owner
}

// TryBrief takes a brief hold if the lock is free and nobody waits.
func (l *Lock) TryBrief() bool {
	return !l.wanted.Load() && atomic.CompareAndSwapUint32(&l.state, free, brief)
}

// ReleaseBrief ends a brief hold.
func (l *Lock) ReleaseBrief() { StoreRelease32(&l.state, free) }

// Try takes a lasting hold, unless another call has one.
func (l *Lock) Try() bool {
	for !atomic.CompareAndSwapUint32(&l.state, free, lasting) {
		if atomic.LoadUint32(&l.state) == lasting {
			return false
		}
		runtime.Gosched()
	}
	return true
}

// Acquire takes a lasting hold. It fails only if ctx has ended.
func (l *Lock) Acquire(ctx context.Context) error {
	if err := fault.Ended(ctx); err != nil {
		return err
	}
	if !l.wanted.Load() && atomic.CompareAndSwapUint32(&l.state, free, lasting) {
		return nil
	}
	return l.wait(ctx)
}

func (l *Lock) wait(ctx context.Context) error {
	if l.owner != nil {
		defer l.owner.Queue(ctx).End()
	}
	select {
	case l.queue <- struct{}{}:
	case <-ctx.Done():
		return fault.Ended(ctx)
	}
	l.wanted.Store(true)
	defer func() {
		l.wanted.Store(false)
		<-l.queue
	}()
	for !l.Try() {
		if err := Park(ctx, l.freed); err != nil {
			return err
		}
	}
	return nil
}

// Release ends a lasting hold.
func (l *Lock) Release() {
	atomic.StoreUint32(&l.state, free)
	if l.wanted.Load() {
		l.freed.Wake()
	}
}
