package ofi

// #include "batch.h"
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/wait"
)

const (
	// eager is how long the poller goes without a nap after a waiter parks or something happens.
	eager = 100 * time.Microsecond
	// Without a descriptor to wait on, a nap lasts an eighth of the time since then, within these bounds.
	minNap = 20 * time.Microsecond
	maxNap = 2 * time.Millisecond
	// holdNap is the nap while a stream's packets are being held for more messages.
	holdNap = 200 * time.Microsecond
	// armedNap is the nap with a descriptor, which does not tell of timeouts, or of all that a provider has to retry.
	armedNap = 20 * time.Millisecond
)

// pace is how the poller treats one endpoint, which guards it.
type pace struct {
	event    time.Duration // when a waiter last parked, or the poller last achieved something
	nap      time.Duration // that the poller may be taking
	seen     uint64        // the queue's polls, at the last turn
	held     bool          // a call has left something to be sent
	refusals int           // to arm, in a row
}

// fallback is the goroutine that polls every endpoint when no waiter does. It never rests for good, since a peer may
// connect, or access memory, at any time.
type fallback struct {
	mu        sync.Mutex  // guards these
	endpoints []*Endpoint // replaced, and never changed
	running   bool
	sleep     *wait.Descriptors
}

var poller fallback

func (p *fallback) add(e *Endpoint) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sleep == nil {
		if p.sleep, err = wait.NewDescriptors(); err != nil {
			return fmt.Errorf("eventfd: %w", err)
		}
	}
	p.endpoints = append(slices.Clip(p.endpoints), e)
	if p.sleep.Ring(); !p.running {
		p.running = true
		go p.run()
	}
	return nil
}

func (p *fallback) remove(e *Endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endpoints = slices.DeleteFunc(slices.Clone(p.endpoints), func(other *Endpoint) bool { return other == e })
	p.sleep.Ring()
}

func (p *fallback) run() {
	for {
		p.sleep.Reset()
		p.mu.Lock()
		endpoints := p.endpoints
		p.running = len(endpoints) > 0
		p.mu.Unlock()
		if len(endpoints) == 0 {
			return
		}
		nap, woke := armedNap, false
		for _, e := range endpoints {
			e.mu.Lock()
			watched := e.watched
			if e.port != nil {
				e.nap = e.turn(p.sleep)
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
			p.sleep.Sleep(nap)
		}
	}
}

// turn polls e unless waiters are doing so, and returns the nap that it allows.
func (e *Endpoint) turn(sleep *wait.Descriptors) time.Duration {
	attended, held := e.polls != e.seen, e.held
	e.seen, e.held = e.polls, false
	moved := (!attended || held || e.watched > 0 && !wait.Leading()) && e.poll(1)
	now := wait.Now()
	if held {
		e.event = now
		return holdNap
	}
	if moved {
		e.event = now
	}
	idle := now - e.event
	if idle < eager && !wait.Leading() && (e.watched > 0 || !attended) {
		return 0
	}
	if !attended && !e.backlog { // or else each packet would wake this thread as well
		fd := C.weft_fabric_arm(e.driver)
		if e.refusals++; fd >= 0 {
			e.refusals = 0
			sleep.Watch(int(fd))
			return armedNap
		}
		if syscall.Errno(-fd) == syscall.EAGAIN && e.refusals < 4 {
			return 0
		}
	}
	return min(max(idle/8, minNap), maxNap)
}

// hurry has the poller come within the given time. mu is held.
func (e *Endpoint) hurry(within time.Duration) {
	if within == minNap {
		e.event = wait.Now()
	}
	if e.nap > within {
		e.nap = 0
		poller.sleep.Ring()
	}
}
