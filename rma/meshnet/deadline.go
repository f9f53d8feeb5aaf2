package meshnet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// deadline turns the deadline of one direction, which may move while a call waits, into the context that a channel takes.
type deadline struct {
	current atomic.Pointer[period]

	mu      sync.Mutex // guards the rest, and the replacing of current
	at      time.Time
	timer   *time.Timer
	stopped bool
}

// period is a context that lasts until a deadline passes, however often that is moved before then.
type period struct {
	context.Context
	end context.CancelFunc
}

// Deadline always reports one, although far off. A receiver then keeps the network from writing straight into the
// caller's buffer, which Read could not give back on time if the peer stalled in the middle of a message.
func (*period) Deadline() (time.Time, bool) { return farOff, true }

var farOff = time.Now().AddDate(100, 0, 0)

// renew starts a period.
func (d *deadline) renew() {
	ctx, end := context.WithCancel(context.Background())
	d.current.Store(&period{ctx, end})
}

func (d *deadline) context() context.Context { return d.current.Load() }

// set moves the deadline. The zero time means none.
func (d *deadline) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return
	}
	if d.at = at; d.timer != nil {
		d.timer.Stop()
	}
	if d.passedLocked() {
		d.current.Load().end()
		return
	}
	if d.context().Err() != nil {
		d.renew()
	}
	d.armLocked()
}

// stop ends the period for good.
func (d *deadline) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at, d.stopped = time.Time{}, true
	if d.timer != nil {
		d.timer.Stop()
	}
	d.current.Load().end()
}

func (d *deadline) passedLocked() bool { return !d.at.IsZero() && time.Until(d.at) <= 0 }

func (d *deadline) armLocked() {
	switch {
	case d.at.IsZero():
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(d.at), d.expire)
	default:
		d.timer.Reset(time.Until(d.at))
	}
}

// expire ends the period, unless the deadline has moved since the timer fired.
func (d *deadline) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.passedLocked() {
		d.current.Load().end()
	} else {
		d.armLocked()
	}
}
