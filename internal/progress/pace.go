package progress

import "time"

// A poller polls a library that has no wake-up, whenever no waiter does. Between two turns it sleeps for a time,
// which is its back-off.
const (
	// Eager is how long the poller goes without a back-off after a waiter parks or an operation completes.
	Eager = 100 * time.Microsecond
	// MinBackoff is the shortest back-off.
	MinBackoff = 20 * time.Microsecond
	// MaxBackoff is the longest back-off while a poll is cheap. The documentation states it.
	MaxBackoff = 2 * time.Millisecond
	// HoldBackoff is the back-off while packets are being held back to be sent with later messages. It is also the shortest back-off
	// while a spinning waiter polls for everybody.
	HoldBackoff = 200 * time.Microsecond
)

// Network is added to the size that is given to Spin, as the bytes that take as long as a round trip over TCP. A
// waiter that entered the scheduler within that time would wake a thread for each message.
const Network = 128 << 10

// nextBackoff returns the back-off that follows one of length last, when nothing has happened for idle. Back-offs double, but stay
// within an eighth of the idle time, so that they add little to a wait of any length.
func nextBackoff(last, idle, least, most time.Duration) time.Duration {
	return min(max(min(2*last, idle/8), least), most)
}

// Pace chooses the poller's back-offs for one Polled, whose lock guards it.
type Pace struct {
	Polls        uint64        // counts the polls that the program makes itself
	Watched      int           // how many waiters may be parked
	Held         bool          // a call has left something to be sent
	IdleInterval time.Duration // if it is longer than MaxBackoff, the longest back-off while the program is polling and nobody is parked

	// Own is set for a library that has a poller of its own, and not Networks. No peer waits for such a poller's
	// answers, so it spins only for a waiter that is parked, or while Measure finds work.
	Own *Poller

	event   time.Duration // when a waiter last parked, or the poller last achieved something
	backoff time.Duration // the back-off that the poller may be taking
	seen    uint64        // Polls, at the last turn
	meter   meter
	earned  time.Duration // the time until which measured work forbids a back-off
}

// After records the poller's turn, and returns the back-off that may follow. moved says that the turn achieved something.
func (p *Pace) After(moved bool) time.Duration { return p.after(Now(), moved) }

func (p *Pace) after(now time.Duration, moved bool) time.Duration {
	attended, held := p.Polls != p.seen, p.Held
	p.seen, p.Held = p.Polls, false
	if held || moved && (!attended || p.Watched > 0) {
		p.event = now
	}
	switch idle := now - p.event; {
	case held:
		p.backoff = HoldBackoff
	case p.earned > now:
		p.backoff = 0
	case attended && p.Watched == 0:
		p.backoff = nextBackoff(Dormant, idle, HoldBackoff, max(p.IdleInterval, MaxBackoff))
	case attended && Leading():
		p.backoff = nextBackoff(Dormant, idle, HoldBackoff, MaxBackoff)
	case p.Own != nil && p.Watched == 0:
		p.backoff = nextBackoff(p.backoff, Dormant, MinBackoff, p.meter.longestBackoff())
	case idle < Eager && !Leading():
		p.backoff = 0
	default:
		p.backoff = nextBackoff(p.backoff, idle, MinBackoff, p.meter.longestBackoff())
	}
	return p.backoff
}

// Measure times a burst of calls of poll, unless one returns true. If they show that the library has work, the poller
// goes without a back-off for a while.
func (p *Pace) Measure(load Load, poll func() (stop bool)) {
	var room [burst]time.Duration
	took, last := room[:p.meter.polls(load)], Now()
	for i := range took {
		if poll() {
			return
		}
		now := Now()
		took[i], last = now-last, now
	}
	p.earned = max(p.earned, min(max(p.earned, last)+credit*p.meter.work(took, p.backoff > 0, load), last+MaxBackoff))
}

// Continue keeps the poller awake until a scan that has just completed some requests may run again.
func (p *Pace) Continue(s *Scan) { p.earned = max(p.earned, s.ended+2*s.took+Eager) }

// Idle returns the time since a waiter last parked, or the poller last achieved something.
func (p *Pace) Idle() time.Duration { return Now() - p.event }

// Rest overrides the back-off that After has chosen, for a library with nothing to poll, and returns back-off. If that is
// Dormant, the poller sleeps until Resume or Wake.
func (p *Pace) Rest(backoff time.Duration) time.Duration {
	p.backoff = backoff
	return backoff
}

// Resume tells a dormant poller that there is something to poll. It costs one comparison if the poller is not dormant.
func (p *Pace) Resume() {
	if p.backoff == Dormant {
		p.event, p.backoff = Now(), MaxBackoff
		p.poller().Wake()
	}
}

// Wake tells the poller that a waiter depends on it.
func (p *Pace) Wake() {
	if p.event = Now(); Leading() && p.Own == nil {
		p.comeWithin(HoldBackoff)
	} else {
		p.comeWithin(MinBackoff)
	}
}

// Hold tells the poller that something has been left to be sent.
func (p *Pace) Hold() {
	if !p.Held {
		p.Held = true
		p.comeWithin(HoldBackoff)
	}
}

// comeWithin wakes the poller if its back-off may be longer than d.
func (p *Pace) comeWithin(d time.Duration) {
	if p.backoff > d {
		p.backoff = 0
		p.poller().Wake()
	}
}

func (p *Pace) poller() *Poller {
	if p.Own != nil {
		return p.Own
	}
	return &Networks
}

// Scan limits how often a list of operations is polled, where that takes time in line with the list's length.
type Scan struct{ ended, took time.Duration }

// LongScan is the length from which a list is too slow to poll back to back.
const LongScan = 128

// Run calls scan, unless the list is long and has been scanned too recently, and reports whether it has. A long list
// gets at most half of the time. As idle grows that falls to a thirty-second, which keeps a long wait near 3% of a core.
func (s *Scan) Run(length int, idle time.Duration, scan func()) bool {
	if length < LongScan {
		scan()
		return true
	}
	start := Now()
	if start-s.ended < nextBackoff(Dormant, idle, s.took, 32*s.took) {
		return false
	}
	scan()
	s.ended = Now()
	s.took = s.ended - start
	return true
}
