package mesh

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/wait"
)

// The states of an endLock.
const (
	free    = iota
	brief   // held by a call that cannot block, so others spin and its release need wake nobody
	lasting // held by a call that may park
)

// endLock lets goroutines share an end. Without contention it costs one atomic instruction. With it, they
// are served in order, and a context ends the wait.
type endLock struct {
	state  uint32
	wanted atomic.Bool   // the head of the queue is waiting, so newcomers must queue too
	queue  chan struct{} // holds a token for the head of the queue
	freed  wait.Signal
}

func (l *endLock) init() { l.queue, l.freed = make(chan struct{}, 1), wait.NewSignal() }

func (l *endLock) tryBrief() bool {
	return !l.wanted.Load() && atomic.CompareAndSwapUint32(&l.state, free, brief)
}

func (l *endLock) releaseBrief() { storeRelease(&l.state, free) }

// extend turns a brief hold into a lasting one.
func (l *endLock) extend() { storeRelease(&l.state, lasting) }

// try takes a lasting hold, unless another call has one.
func (l *endLock) try() bool {
	for !atomic.CompareAndSwapUint32(&l.state, free, lasting) {
		if atomic.LoadUint32(&l.state) == lasting {
			return false
		}
		runtime.Gosched()
	}
	return true
}

// acquire takes a lasting hold.
func (l *endLock) acquire(ctx context.Context) error {
	select {
	case l.queue <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	l.wanted.Store(true)
	defer func() {
		l.wanted.Store(false)
		<-l.queue
	}()
	for !l.try() {
		select {
		case <-l.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// release ends a lasting hold.
func (l *endLock) release() {
	atomic.StoreUint32(&l.state, free)
	if l.wanted.Load() {
		l.freed.Wake()
	}
}
