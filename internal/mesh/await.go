package mesh

import (
	"context"
	"runtime"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

// waiter is what an end of a channel, or a board, waits with.
type waiter struct {
	wake    progress.Signal
	subject watch.Subject
	meter   watch.Meter
}

func newWaiter(peer int, kind string, id int) waiter {
	return waiter{wake: progress.NewSignal(), subject: watch.Subject{Peer: peer, Kind: kind, ID: id}}
}

// await waits until ready returns true or ctx ends. The caller holds the lock of an open end. park sets or
// clears the end's parked bits, size is that of the message in progress, and far says that news may come
// through the link.
func (m *Mesh) await(ctx context.Context, w *waiter, far bool, size int, ready func() bool, park func(bool)) error {
	if far {
		if size = transport.Patience(size); m.mu.TryLock() {
			m.link.Poll()
			m.mu.Breathe()
			m.mu.Unlock()
		}
	} else if m.holding.Load() {
		m.link.Step()
	}
	if progress.Spin(size, func() bool {
		if ready() {
			return true
		}
		if far {
			if m.link.Step(); ready() {
				return true
			}
		}
		if m.own != nil && !m.own.ready.empty() && m.mu.TryLock() { // sooner than the watcher can
			m.answer()
			m.mu.Unlock()
			runtime.Gosched()
		}
		return false
	}) {
		return nil
	}
	if w.meter.Stall(); watch.On() {
		defer watch.Begin(w.subject).End()
	}
	if far {
		m.locked(m.link.Park)
		defer m.locked(m.link.Unpark)
	}
	defer park(false)
	for park(true); !ready(); park(true) {
		if err := progress.Park(ctx, w.wake); err != nil {
			return err
		}
		if ready() {
			break
		}
	}
	return nil
}
