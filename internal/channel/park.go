package channel

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/progress"
)

// This file is how an end of a channel parks, and why no wake-up is lost.
//
//	the end that parks                      the other end
//	P1  sets its bit in the flags           W1  publishes a record, or its Count
//	P2  looks at the ring                   W2  loads the flags
//	P3  sleeps, if it has seen nothing      W3  clears the bit and wakes the end, if the bit was set
//
// P1 is an atomic read-modify-write, so P2 cannot pass it. If W2 cannot pass W1 either, then P2 sees the publication or
// W2 sees the bit. That is so wherever W1 is a store of sync/atomic's. The quick paths use progress.StoreRelease instead.
// On arm64 that is the same store, an STLR, which the LDAR of W2 cannot pass, and so the argument is complete there. On
// amd64 it is an ordinary store and needs a fence, which is a fifth to a third of a short message's cost.
//
// A channel whose unfenced flag is set leaves that fence out. Both P2 and W2 may then miss, but only if W1 has been
// executed and is still in its processor's store buffer. It becomes visible in finite time without any help. So an end
// that parks on such a channel sets a timer, and repeats P2 at growing intervals for as long as it sleeps. One of those
// looks sees the publication. The timer is only the guarantee: the end also pauses between P1 and P2, for longer than a
// store takes in practice. So the timer can be slow, and costs a channel with a trickle of messages little.
//
// Every party that relies on a bit has either the fence or the timer:
//
//   - An end learns of the flag from P1 itself, since they are in one word. If P1 finds it clear, then whoever loads it
//     set later sees the end's bit too. So only an end that finds it set needs the timer.
//   - A proxy and an inbox's idle reader have no timer. The flag is never set between hosts, or by an inbox.
//   - Closing and refusing change the flags with a read-modify-write, which P1 comes either before or after. An end
//     closes with its lock held, so all that it has published is visible by then.
//
// So the side that parks bears the cost, and no other process is interrupted, as all would be by membarrier(2).

const (
	storeTime     = time.Microsecond
	firstRecheck  = 30 * time.Millisecond
	recheckFactor = 32 // so an end wakes twice in its first half minute
)

// dropFences sets the unfenced flag for good, if the channel gains by it and both ends can have timers. It is called
// when the reader reaches the full circle, so a channel that has carried little has no timers.
func (rd *reader) dropFences() {
	if runtime.GOARCH == "amd64" && rd.proxy == nil && !rd.owner.inbox() {
		rd.flags.Or(unfenced)
	}
}

// recheck is the timer of an end that parks on an unfenced channel. The end's lock guards it.
type recheck struct {
	timer *time.Timer
	since time.Duration // when the end last set its bit, or 0 while the timer is not in use
}

// park sets or clears the bit of the end on one side.
func (c *recheck) park(p *pipe, s side, parked bool, end interface{ Wake() }) {
	if !parked {
		if p.flags.Load()&(1<<s) != 0 {
			p.flags.And(^(1 << s))
		}
		c.stop()
		return
	}
	before := p.flags.Or(1 << s)
	if before&unfenced == 0 {
		return
	}
	now := progress.Now()
	if before&(1<<s) == 0 || c.since == 0 {
		c.since = now
		progress.Pause(storeTime)
	}
	if after := max(recheckFactor*(now-c.since), firstRecheck); c.timer == nil {
		c.timer = time.AfterFunc(after, end.Wake)
	} else {
		c.timer.Reset(after)
	}
}

func (c *recheck) stop() {
	if c.since != 0 {
		c.since = 0
		c.timer.Stop()
	}
}

// mayNeedWaking reports whether flags that were loaded just after a StoreRelease call for fenceAndWake.
func mayNeedWaking(flags uint32, s side) bool { return flags&(unfenced|1<<s) != unfenced }

// fenceAndWake is wakeIfParked for a caller that has published with StoreRelease.
func (p *pipe) fenceAndWake(s side) {
	progress.Fence()
	p.wakeIfParked(s)
}

// wakeIfParked wakes the end on one side if it has parked. The caller has just published something with sync/atomic.
func (p *pipe) wakeIfParked(s side) {
	if p.flags.Load()&(1<<s) != 0 {
		p.wakeParked(s)
	}
}

func (p *pipe) wakeParked(s side) {
	if p.flags.And(^(1<<s))&(1<<s) != 0 {
		p.route.wake(p, s)
	}
}
