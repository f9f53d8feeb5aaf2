package engine

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/progress"
)

// linger is how long the poller goes on napping with nothing to poll. Waking it costs a system call.
const linger = 100 * time.Millisecond

// fallback paces the polling of MPI when no waiter does it. It has a goroutine of its own, since a turn may run a
// reduction of the program's, and the networks' peers would take that for silence.
type fallback struct {
	goroutine progress.Poller
	// Guarded by mu:
	running bool
	dormant bool
	event   time.Duration // when a waiter last parked, or the poller last achieved something
	nap     time.Duration
	meter   meter
	earned  time.Duration // the time until which it does not nap
}

var poller fallback

// start, rouse and hurry are called with mu held.

func (p *fallback) start() {
	p.running = true
	p.goroutine.Add(p)
}

// rouse tells the poller that there is something to poll.
func (p *fallback) rouse() {
	if p.dormant {
		p.dormant = false
		p.event = progress.Now()
		p.goroutine.Rouse()
	}
}

// hurry tells the poller that a waiter depends on it.
func (p *fallback) hurry() {
	p.event = progress.Now()
	if p.dormant || p.nap > progress.MinNap {
		p.dormant, p.nap = false, 0
		p.goroutine.Rouse()
	}
}

func (p *fallback) stop() {
	mu.Lock()
	defer mu.Unlock()
	p.running = false
	p.goroutine.Remove(p)
}

func (p *fallback) Turn() (nap time.Duration, woke bool) {
	mu.Lock()
	defer mu.Unlock()
	if !p.running {
		return progress.Dormant, false
	}
	if woke = p.turn(); p.dormant {
		return progress.Dormant, woke
	}
	return p.nap, woke
}

// turn polls, reports whether a request ended, and chooses the nap that follows.
func (p *fallback) turn() bool {
	sweepIfDue()
	start := progress.Now()
	moved, work := p.poll()
	now := progress.Now()
	p.earned = min(max(p.earned, now)+credit*work, now+progress.MaxNap)
	if moved {
		p.event = now
	}
	idle := now - p.event
	switch {
	case pending() == 0 && serving.windows == 0:
		if p.nap, p.dormant = progress.MaxNap, idle > linger && !agreeing(); p.dormant {
			trimSpares()
		}
	case p.earned > now, watched > 0 && idle < progress.Eager && !progress.Leading():
		p.nap = 0
	case watched == 0 && serving.windows == 0:
		p.nap = min(max(2*p.nap, progress.MinNap), progress.MaxNap)
	default:
		p.nap = min(max(min(2*p.nap, idle/8), progress.MinNap), progress.MaxNap)
		if !moved && pending() >= manyPending {
			p.nap = max(p.nap, 32*(now-start)) // keeps an idle process near 3% of a core
		}
	}
	return moved
}

// poll polls, and returns how long the library seems to have spent on work of its own.
func (p *fallback) poll() (moved bool, work time.Duration) {
	if pending() >= manyPending {
		return pollOnce(), 0
	}
	long := slices.ContainsFunc(active.Values(), (*Request).long)
	if !long && serving.windows == 0 {
		return pollOnce(), 0
	}
	var took [burst]time.Duration
	last := progress.Now()
	for i := range took {
		if moved = pollOnce(); moved || mu.Wanted() {
			return moved, 0
		}
		now := progress.Now()
		took[i], last = now-last, now
	}
	return false, p.meter.work(took[:], p.nap > 0, long)
}

func pollOnce() bool {
	moved, err := poll()
	if err != nil { // no request is at fault, and none can be trusted to end
		Warn("polling MPI: %v", err)
		Abort(1)
	}
	if len(active.Values()) == 0 {
		serve()
	}
	return moved
}

// long reports whether the library may move r's message in pieces.
func (r *Request) long() bool { return r.buf.Size > 16<<10 }
