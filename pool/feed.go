package pool

import (
	"fmt"
	"iter"
	"runtime/debug"
	"sync"
	"time"
)

// feed runs the inputs on a goroutine of its own, so that one which blocks holds up no result.
type feed[I any] struct {
	ready signal // there are values, or the inputs have ended
	done  chan struct{}

	mu       sync.Mutex // guards the rest
	more     sync.Cond
	values   []I
	read     int // how many inputs have been read
	allowed  int // how many may be, in all
	stopped  bool
	ended    bool
	panicked any
}

func newFeed[I any](inputs iter.Seq[I]) *feed[I] {
	f := &feed[I]{ready: make(signal, 1), done: make(chan struct{})}
	f.more.L = &f.mu
	go func() {
		returned := false
		defer func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if p := recover(); p != nil {
				f.panicked = fmt.Sprintf("%v\n\nin the inputs of pool.Map: %s", p, debug.Stack())
			} else if !returned {
				f.panicked = fmt.Sprintf("the inputs of pool.Map have called runtime.Goexit: %s", debug.Stack())
			}
			f.ended = true
			f.ready.wake()
			close(f.done)
		}()
		inputs(f.add)
		returned = true
	}()
	return f
}

func (f *feed[I]) add(v I) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values, f.read = append(f.values, v), f.read+1; len(f.values) == 1 {
		f.ready.wake()
	}
	for f.read >= f.allowed && !f.stopped {
		f.more.Wait()
	}
	return !f.stopped
}

// take appends the values that have come, and lets the inputs run until allowed of them have been read. If the inputs have
// panicked, so does take.
func (f *feed[I]) take(values []I, allowed int) (_ []I, ended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.panicked != nil {
		panic(f.panicked)
	}
	values = append(values, f.values...)
	clear(f.values)
	if f.values, f.allowed = f.values[:0], allowed; f.read < allowed {
		f.more.Signal()
	}
	return values, f.ended
}

// stop ends the inputs. If they are blocked, it leaves them to end when they next yield.
func (f *feed[I]) stop() {
	f.mu.Lock()
	f.stopped = true
	f.more.Signal()
	f.mu.Unlock()
	select {
	case <-f.done:
	case <-time.After(100 * time.Millisecond):
	}
}
