package progress

import (
	"slices"
	"sync"
	"time"
)

// Polled is a library that has no wake-up.
type Polled interface {
	// Turn polls, and returns the back-off that may follow and whether a goroutine may have been woken.
	Turn() (backoff time.Duration, woke bool)
}

// Dormant is the back-off of a library that will call Poller.Wake when it has anything to poll.
const Dormant = time.Hour

// Poller is a goroutine that polls libraries when no waiter does. It runs while it has any.
type Poller struct {
	mu      sync.Mutex // guards these
	polled  []Polled   // replaced, and never changed
	running bool
	bell    Bell
}

// Networks polls every link and endpoint, on which a peer may call at any time.
var Networks Poller

// Add has a library polled.
func (p *Poller) Add(library Polled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polled = append(slices.Clip(p.polled), library)
	if !p.running {
		p.running = true
		go p.run()
	}
	p.Wake()
}

// Remove undoes Add. The library may get one more turn.
func (p *Poller) Remove(library Polled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polled = slices.DeleteFunc(slices.Clone(p.polled), func(other Polled) bool { return other == library })
	p.Wake()
}

// Wake cuts the back-off short that is in progress, or that follows the turn in progress.
func (p *Poller) Wake() { p.bell.Ring() }

func (p *Poller) run() {
	for {
		p.bell.Arm()
		p.mu.Lock()
		polled := p.polled
		p.running = len(polled) > 0
		p.mu.Unlock()
		if len(polled) == 0 {
			return
		}
		backoff, anyWoke := Dormant, false
		for _, library := range polled {
			allowed, woke := library.Turn()
			backoff, anyWoke = min(backoff, allowed), anyWoke || woke
		}
		if anyWoke || backoff == 0 && !Starved() {
			yieldProcessor()
		}
		if backoff == 0 {
			yieldCore()
			continue
		}
		away := starved.leave(backoff)
		p.bell.Sleep(backoff)
		starved.back(away, Now())
	}
}
