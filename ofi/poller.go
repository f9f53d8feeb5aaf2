package ofi

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/wait"
)

// holdNap is the nap while a stream's packets are being held for more messages, and the shortest while a waiter
// is polling for everybody.
const holdNap = 200 * time.Microsecond

// pace is how the poller treats one endpoint, which guards it.
type pace struct {
	event time.Duration // when a waiter last parked, or the poller last achieved something
	nap   time.Duration // that the poller may be taking
	seen  uint64        // the endpoint's polls, at the last turn
	held  bool          // a call has left something to be sent
}

// fallback is the goroutine that polls every endpoint when no waiter does. It never rests for good, since a peer may
// connect, or access memory, at any time.
type fallback struct {
	mu        sync.Mutex  // guards these
	endpoints []*Endpoint // replaced, and never changed
	running   bool
	bell      wait.Bell
}

var poller fallback

func (p *fallback) add(e *Endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints = append(slices.Clip(p.endpoints), e)
	if !p.running {
		p.running = true
		go p.run()
	}
}

func (p *fallback) remove(e *Endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints = slices.DeleteFunc(slices.Clone(p.endpoints), func(other *Endpoint) bool { return other == e })
}

func (p *fallback) run() {
	for {
		p.bell.Arm()
		p.mu.Lock()
		endpoints := p.endpoints
		p.running = len(endpoints) > 0
		p.mu.Unlock()
		if len(endpoints) == 0 {
			return
		}
		nap, woke := wait.MaxNap, false
		for _, e := range endpoints {
			e.mu.Lock()
			watched := e.watched
			if e.port != nil {
				e.nap = e.turn()
				nap = min(nap, e.nap)
			}
			woke = woke || e.watched < watched
			e.mu.Unlock()
		}
		if nap == 0 || woke {
			runtime.Gosched()
		}
		if nap == 0 {
			wait.YieldCore()
		} else {
			p.bell.Sleep(nap)
		}
	}
}

// turn polls e, and returns the nap that it allows, which is longer while the program is polling by itself.
func (e *Endpoint) turn() time.Duration {
	attended, held := e.polls != e.seen, e.held
	e.seen, e.held = e.polls, false
	needed := !attended || e.watched > 0
	moved := e.poll(1) && needed
	now := wait.Now()
	if held {
		e.event = now
		return holdNap
	}
	if moved {
		e.event = now
	}
	idle := now - e.event
	if attended && (e.watched == 0 || wait.Leading()) {
		return min(max(idle/8, holdNap), wait.MaxNap)
	}
	if idle < wait.Eager && !wait.Leading() {
		return 0
	}
	return min(max(idle/8, wait.MinNap), wait.MaxNap)
}

// hurry has the poller come within the given time. mu is held.
func (e *Endpoint) hurry(within time.Duration) {
	if within == wait.MinNap {
		if e.event = wait.Now(); wait.Leading() {
			within = holdNap
		}
	}
	if e.nap > within {
		e.nap = 0
		poller.bell.Ring()
	}
}
