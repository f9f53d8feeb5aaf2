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

// pace is how the poller treats one queue, which guards it.
type pace struct {
	event    time.Duration // when a waiter last parked, or the poller last achieved something
	nap      time.Duration // that the poller may be taking
	seen     uint64        // the queue's polls, at the last turn
	held     bool          // a call has left something to be sent
	refusals int           // to arm, in a row
}

// fallback is the goroutine that polls every queue when no waiter does. It never rests for good, since a peer may
// connect, or access memory, at any time.
type fallback struct {
	mu      sync.Mutex // guards these
	queues  []*queue   // replaced, and never changed
	running bool
	sleep   *wait.Descriptors
}

var poller fallback

func (p *fallback) add(q *queue) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sleep == nil {
		if p.sleep, err = wait.NewDescriptors(); err != nil {
			return fmt.Errorf("eventfd: %w", err)
		}
	}
	p.queues = append(slices.Clip(p.queues), q)
	if p.sleep.Ring(); !p.running {
		p.running = true
		go p.run()
	}
	return nil
}

func (p *fallback) remove(q *queue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues = slices.DeleteFunc(slices.Clone(p.queues), func(other *queue) bool { return other == q })
	p.sleep.Ring()
}

func (p *fallback) run() {
	for {
		p.sleep.Reset()
		p.mu.Lock()
		queues := p.queues
		p.running = len(queues) > 0
		p.mu.Unlock()
		if len(queues) == 0 {
			return
		}
		nap, woke := armedNap, false
		for _, q := range queues {
			q.mu.Lock()
			watched := q.watched
			if q.driver != nil {
				q.nap = q.turn(p.sleep)
				nap = min(nap, q.nap)
			}
			woke = woke || q.watched < watched
			q.mu.Unlock()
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

// turn polls q unless waiters are doing so, and returns the nap that it allows.
func (q *queue) turn(sleep *wait.Descriptors) time.Duration {
	attended, held := q.polls != q.seen, q.held
	q.seen, q.held = q.polls, false
	moved := (!attended || held || q.watched > 0 && !wait.Leading()) && q.poll(1)
	now := wait.Now()
	if held {
		q.event = now
		return holdNap
	}
	if moved {
		q.event = now
	}
	idle := now - q.event
	if idle < eager && !wait.Leading() && (q.watched > 0 || !attended) {
		return 0
	}
	if !attended && !q.backlog { // or else each packet would wake this thread as well
		fd := C.weft_fabric_arm(q.driver)
		if q.refusals++; fd >= 0 {
			q.refusals = 0
			sleep.Watch(int(fd))
			return armedNap
		}
		if syscall.Errno(-fd) == syscall.EAGAIN && q.refusals < 4 {
			return 0
		}
	}
	return min(max(idle/8, minNap), maxNap)
}

// hurry has the poller come within the given time. mu is held.
func (q *queue) hurry(within time.Duration) {
	if within == minNap {
		q.event = wait.Now()
	}
	if q.nap > within {
		q.nap = 0
		poller.sleep.Ring()
	}
}
