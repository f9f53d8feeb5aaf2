package engine

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/wait"
)

// linger is how long the poller goes on napping with nothing to poll. Waking it costs a system call.
const linger = 100 * time.Millisecond

// fallback paces the polling of MPI when no waiter does it. It has a goroutine of its own, since a turn may run a
// reduction of the program's, and the networks' peers would take that for silence.
type fallback struct {
	goroutine wait.Poller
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
		p.event = wait.Now()
		p.goroutine.Rouse()
	}
}

// hurry tells the poller that a waiter depends on it.
func (p *fallback) hurry() {
	p.event = wait.Now()
	if p.dormant || p.nap > wait.MinNap {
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
		return wait.Dormant, false
	}
	if woke = p.turn(); p.dormant && len(retiring) > 0 {
		return lookEvery, woke
	} else if p.dormant {
		return wait.Dormant, woke
	}
	return p.nap, woke
}

// turn polls, reports whether a request ended, and chooses the nap that follows.
func (p *fallback) turn() bool {
	sweepIfDue()
	start := wait.Now()
	moved, work := p.poll()
	now := wait.Now()
	p.earned = min(max(p.earned, now)+credit*work, now+wait.MaxNap)
	if moved {
		p.event = now
	}
	idle := now - p.event
	switch {
	case pending() == 0 && serving.windows == 0:
		if p.nap, p.dormant = wait.MaxNap, idle > linger && !agreeing(); p.dormant {
			trimSpares()
		}
	case p.earned > now, watched > 0 && idle < wait.Eager && !wait.Leading():
		p.nap = 0
	case watched == 0 && serving.windows == 0:
		p.nap = min(max(2*p.nap, wait.MinNap), wait.MaxNap)
	default:
		p.nap = min(max(min(2*p.nap, idle/8), wait.MinNap), wait.MaxNap)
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
	last := wait.Now()
	for i := range took {
		if moved = pollOnce(); moved || mu.Wanted() {
			return moved, 0
		}
		now := wait.Now()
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
