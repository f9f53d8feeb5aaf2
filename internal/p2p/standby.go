package p2p

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

// While goroutines compute on every processor the poller gets no turn, and both a long transfer and the rank that waits
// for it would stand still. So the standby thread, which needs no processor, drives MPI then. It completes no request:
// Go finds them complete at its next poll. Waking it costs microseconds, so it is used only in a program that has shown
// the need. Everything in this file is called with mu held.

const (
	// neglectAfter is how long a long transfer must go without a poll to show that the poller is being kept waiting.
	neglectAfter = progress.MaxBackoff + time.Millisecond
	// neglectLasts is for how many long transfers after such a one the thread is used.
	neglectLasts = 8
)

// Guarded by mu:
var standby struct {
	thread   libmpi.Heartbeat
	unpolled time.Duration // when a long transfer began, if nothing has polled since
	neglect  int           // neglectLasts, less the long transfers that were polled in time since one was not

	offers   []*operation // deferred receives whose messages the thread may take
	recalled bool         // Go has taken those back for a moment
}

// leave notes that the goroutine that has started r goes on to other work.
func (r *operation) leave() {
	if !r.long() || r.stage != listed && (r.stage != deferred || r.comm.overRings(r.peer)) { // only Go reads the rings
		return
	}
	if standby.neglect > 0 || progress.Starved() {
		if standby.unpolled == 0 || !standby.thread.Running() {
			callStandby()
		}
		r.offer()
	}
	if standby.unpolled == 0 {
		standby.unpolled = progress.Now()
	}
}

// callStandby has the thread drive MPI whenever Go does not. If the thread cannot start, requests wait for the poller.
func callStandby() {
	if polling && !standby.thread.Running() {
		standby.thread, _ = libmpi.StartStandby(serving.requests[1])
	}
	if standby.thread.Running() {
		standby.thread.Polled(holding + pending())
		standby.thread.Wake()
	}
}

func stopStandby() {
	recallOffers()
	standby.offers, standby.recalled = nil, false
	standby.thread.Stop()
}

// notePoll tells the thread that Go has polled.
func notePoll() {
	if standby.unpolled != 0 {
		if standby.neglect = max(standby.neglect-1, 0); progress.Now()-standby.unpolled >= neglectAfter {
			standby.neglect = neglectLasts
		}
		standby.unpolled = 0
	}
	if standby.thread.Running() {
		standby.thread.Polled(holding + pending())
	}
}

// offer lets the thread match r, if it is a deferred receive that no older one can take a message from. Younger ones that
// could want its message are deferred too, and so get theirs only from pull.
func (r *operation) offer() {
	if r.stage == deferred && standby.thread.Running() && len(standby.offers) < libmpi.MaxOffers && r.comm.matcher.First(&r.entry) {
		standby.offers = append(standby.offers, r)
		standby.thread.Offer(r.comm.handle, r.buf, r.peer, r.tag, &r.pin)
	}
}

// recallOffers must come before a deferred receive is matched or withdrawn. It carries on with those that the thread has
// matched. If it returns true, the caller calls renewOffers afterwards.
func recallOffers() bool {
	if len(standby.offers) == 0 || standby.recalled {
		return false
	}
	standby.recalled = true
	standby.thread.Recall()
	for i, r := range standby.offers {
		taken, size, h, err := standby.thread.Taken(i)
		if taken == 0 {
			continue
		}
		completions++
		if r.comm.undefer(r); size > r.buf.Size {
			r.take(message{handle: taken, size: size})
		} else {
			r.comm.unreceived--
			r.started(h, err)
		}
		if r.stage == held {
			r.enlist()
		}
	}
	return true
}

// renewOffers offers those again that still wait.
func renewOffers() {
	standby.recalled = false
	standby.offers = slices.DeleteFunc(standby.offers, func(r *operation) bool { return r.stage != deferred })
	for _, r := range standby.offers {
		standby.thread.Offer(r.comm.handle, r.buf, r.peer, r.tag, &r.pin)
	}
}
