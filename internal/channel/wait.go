package channel

import (
	"context"
	"runtime"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

// Waiter is what an end of a channel, or a team, waits with.
type Waiter struct {
	Signal  progress.Signal
	Remote  bool // what it waits for may come through the link
	subject *watch.Subject
	meter   watch.Meter
}

// NewWaiter returns a waiter that the watchdog knows by a peer, a kind and an id.
func NewWaiter(peer int, kind string, id int) Waiter {
	return Waiter{Signal: progress.NewSignal(), subject: &watch.Subject{Peer: peer, Kind: kind, ID: id}}
}

// newWaiter returns that of an end of a channel, which any of some ranks could wake, or with nil any of the mesh's.
func (m *Mesh) newWaiter(peer, id int, ranks []int) Waiter {
	w := NewWaiter(peer, "channel", id)
	w.subject.Ranks = m.meeting.World(ranks)
	return w
}

// Subject returns what w waits for. Only a team changes it, between its waits.
func (w *Waiter) Subject() *watch.Subject { return w.subject }

// Queue implements progress.Owner: a goroutine that waits its turn at an end waits for what the end does.
func (w *Waiter) Queue(ctx context.Context) interface{ End() } {
	if !watch.On() {
		return (*watch.Wait)(nil)
	}
	return watch.Begin(ctx, *w.subject)
}

// spin advances the mesh until ready returns true, or until the caller had better park. size is that of the message in
// progress.
func (m *Mesh) spin(w *Waiter, size int, ready func() bool) bool {
	remote := w.Remote
	if remote {
		if size = transport.Patience(size); m.mu.TryLock() {
			m.link.Poll()
			m.mu.Yield()
			m.mu.Unlock()
		}
	} else if m.holding.Load() {
		m.link.Step()
	}
	return progress.Spin(size, func() bool {
		if ready() {
			return true
		}
		if remote {
			if m.link.Step(); ready() {
				return true
			}
		}
		if m.pollHost() {
			runtime.Gosched()
		}
		return false
	})
}

// pollHost deals with what this host's ranks have posted, sooner than the goroutine that attends to that could. It
// reports whether there was any.
func (m *Mesh) pollHost() bool {
	if !m.host.Pending() || !m.mu.TryLock() {
		return false
	}
	m.shared.receive()
	m.mu.Unlock()
	return true
}

// Await waits until ready returns true or ctx ends. The caller keeps the mesh from closing meanwhile. park sets or
// clears the flags that ask others for a wake-up.
func (m *Mesh) Await(ctx context.Context, w *Waiter, size int, ready func() bool, park func(bool)) error {
	if m.spin(w, size, ready) {
		return nil
	}
	if w.meter.Stall(); watch.On() {
		defer watch.Begin(ctx, *w.subject).End()
	}
	if w.Remote {
		m.Locked(m.link.Park)
		defer m.Locked(m.link.Unpark)
	}
	defer park(false)
	return progress.Wait(ctx, func() <-chan struct{} {
		park(true)
		return w.Signal
	}, ready)
}
