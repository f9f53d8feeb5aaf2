package progress

import "time"

// The pace of a poller, which does the polling for a library that has no wake-up when no waiter does.
const (
	// Eager is how long it goes without a nap after a waiter parks or something happens.
	Eager = 100 * time.Microsecond
	// MinNap is its shortest nap. A nap lasts an eighth of the time since then.
	MinNap = 20 * time.Microsecond
	// MaxNap is its longest, and so the most that polling adds to a wait. It is documented.
	MaxNap = 2 * time.Millisecond
)

// HoldNap is the nap while a stream's packets are being held for more messages, and the shortest while a waiter
// is polling for everybody.
const HoldNap = 200 * time.Microsecond

// Network is added to the size of what is waited for, as the bytes that take as long as a round trip over TCP. A
// waiter that entered the scheduler within that time would wake a thread for each message.
const Network = 128 << 10

// Pace is how Networks treats one Polled, whose lock guards it.
type Pace struct {
	Polls   uint64        // by others than the poller
	Watched int           // waiters that may be parked
	Held    bool          // a call has left something to be sent
	Aloof   time.Duration // if set, how far naps may grow while the program is polling by itself

	event time.Duration // when a waiter last parked, or the poller last achieved something
	nap   time.Duration // that the poller may be taking
	seen  uint64        // Polls, at the last turn
}

// After records the poller's turn, and returns the nap that it allows, which is longer while the program is
// polling by itself.
func (p *Pace) After(moved bool) time.Duration {
	now, attended, held := Now(), p.Polls != p.seen, p.Held
	p.seen, p.Held = p.Polls, false
	if held || moved && (!attended || p.Watched > 0) {
		p.event = now
	}
	switch idle := now - p.event; {
	case held:
		p.nap = HoldNap
	case attended && p.Watched == 0:
		p.nap = min(max(idle/8, HoldNap), max(p.Aloof, MaxNap))
	case attended && Leading():
		p.nap = min(max(idle/8, HoldNap), MaxNap)
	case idle < Eager && !Leading():
		p.nap = 0
	default:
		p.nap = min(max(idle/8, MinNap), MaxNap)
	}
	return p.nap
}

// Hurry tells the poller that a waiter depends on it.
func (p *Pace) Hurry() {
	if p.event = Now(); Leading() {
		p.comeWithin(HoldNap)
	} else {
		p.comeWithin(MinNap)
	}
}

// Hold tells the poller that something has been left to be sent.
func (p *Pace) Hold() {
	if !p.Held {
		p.Held = true
		p.comeWithin(HoldNap)
	}
}

func (p *Pace) comeWithin(d time.Duration) {
	if p.nap > d {
		p.nap = 0
		Networks.Rouse()
	}
}
