package wait

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

// Polled is a network that has no wake-up, and on which a peer may call at any time.
type Polled interface {
	// Turn polls, and returns the nap that may follow and whether a goroutine may have been woken.
	Turn() (nap time.Duration, woke bool)
}

// poller is the goroutine that polls every such network when no waiter does.
var poller struct {
	mu      sync.Mutex // guards these
	polled  []Polled   // replaced, and never changed
	running bool
	bell    Bell
}

// StartPolling has p polled in the background.
func StartPolling(p Polled) {
	poller.mu.Lock()
	defer poller.mu.Unlock()
	poller.polled = append(slices.Clip(poller.polled), p)
	if !poller.running {
		poller.running = true
		go poll()
	}
	poller.bell.Ring()
}

// StopPolling undoes StartPolling. p may get one more turn.
func StopPolling(p Polled) {
	poller.mu.Lock()
	defer poller.mu.Unlock()
	poller.polled = slices.DeleteFunc(slices.Clone(poller.polled), func(other Polled) bool { return other == p })
}

func poll() {
	for {
		poller.bell.Arm()
		poller.mu.Lock()
		polled := poller.polled
		poller.running = len(polled) > 0
		poller.mu.Unlock()
		if len(polled) == 0 {
			return
		}
		nap, anyWoke := time.Second, false
		for _, p := range polled {
			allowed, woke := p.Turn()
			nap, anyWoke = min(nap, allowed), anyWoke || woke
		}
		if nap == 0 || anyWoke {
			runtime.Gosched()
		}
		if nap == 0 {
			YieldCore()
		} else {
			poller.bell.Sleep(nap)
		}
	}
}
