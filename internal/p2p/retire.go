package p2p

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/progress"
)

// This file works around libmpi.ReusesContexts. A communicator that has closed is not freed at once. It retires, and
// drops whatever comes for it, until nothing more can come.
//
// If every rank runs Weft, the ranks add up the messages that they have sent and not received, in rounds of a
// non-blocking all-reduce, until the sum is 0. Otherwise a rank cannot know, and keeps the last few that it has closed.

const (
	// maxRetiring is how many communicators are kept where the ranks cannot agree.
	maxRetiring = 32
	// sweepSize is how many get a turn in one sweep.
	sweepSize = 16
	// crowded is the number of communicators from which MPICH may run out of contexts, since a window takes two.
	crowded = 900
	// uncounted outweighs every count, on a rank that does not see all messages or cannot drop them.
	uncounted = -1 << 40
)

// Guarded by mu:
var (
	retiring  []*Comm // each keeps itself in use
	nextSweep time.Duration
	sweptTo   int
)

// tally is a round of the all-reduce. On an inter-communicator, that gives each group the other's sum. So there the
// first rank hands it back in the next round, and both groups go by the sums of the round before.
type tally struct {
	request      libmpi.Handle
	pin          runtime.Pinner
	rounds       int
	mine, theirs *[2]int64 // the count, and the sum that is handed back
	before       int64     // the other group's sum in the round before
}

// retire begins the retirement of a communicator that has just closed, if it needs one. mu is held.
func (c *Comm) retire() {
	// A window or a mesh has its own closing handshake. Beside foreign ranks, C code expects its attributes to be deleted now.
	if c.borrowed || c.private || c.size == 1 && !c.inter || c.sharers > 0 && !allWeft {
		return
	}
	c.ref.Acquire()
	c.tally = &tally{mine: new([2]int64), theirs: new([2]int64)}
	retiring = append(retiring, c)
	if allWeft {
		visit(len(retiring) - 1)
	} else if len(retiring) > maxRetiring {
		free(0)
	}
	pace.Resume()
}

// agreeing reports whether other ranks may be waiting for this one to sweep.
func agreeing() bool { return allWeft && len(retiring) > 0 }

// sweep gives the next few retiring communicators a turn. mu is held.
func sweep() {
	for range min(len(retiring), sweepSize) {
		if sweptTo %= len(retiring); !visit(sweptTo) {
			sweptTo++
		}
	}
}

// sweepIfDue is sweep for the poller, which has more urgent work.
func sweepIfDue() {
	if len(retiring) > 0 && progress.Now() >= nextSweep {
		sweep()
		nextSweep = progress.Now() + time.Millisecond
	}
}

// visit gives a retiring communicator a turn, and reports whether it has been freed.
func visit(i int) bool {
	c := retiring[i]
	if c.sharers == 0 || c.ref.Users() == 1 { // or else a Comm that FromC has made of its handle may still be receiving
		c.discard()
	}
	if !allWeft || c.ref.Users() > 1 || !c.count() {
		return false
	}
	free(i)
	return true
}

func free(i int) {
	c := retiring[i]
	retiring = slices.Delete(retiring, i, i+1)
	c.discard()
	c.release()
}

// count starts a round or tests it, and reports whether the last has ended.
func (c *Comm) count() (done bool) {
	t, o := c.tally, libmpi.Outcome{}
	if t.request == 0 {
		if t.mine[0] = c.unreceived; c.sharers > 0 || c.noWildcards() {
			t.mine[0] = uncounted
		}
		if c.rank == 0 {
			t.mine[1] = t.before
		}
		k := libmpi.Collective{Kind: libmpi.Allreduce, Op: libmpi.Sum.Handle()}
		k.Dst, k.Src.Mem = libmpi.Side{Mem: layout.One(t.theirs), Count: 2, Type: libmpi.TypeOf(reflect.Int64)}, layout.One(t.mine)
		k.Dst.Pin(&t.pin)
		k.Src.Pin(&t.pin)
		t.request, o.Err = k.Call(c.handle, true)
	}
	if t.request != 0 {
		if o, done = libmpi.Test(t.request, false, 1); !done {
			return false
		}
	}
	t.pin.Unpin()
	t.request = 0
	t.rounds++
	if done = t.theirs[0] <= 0; c.inter {
		done, t.before = t.rounds > 1 && t.before+t.theirs[1] <= 0, t.theirs[0]
	}
	return done || o.Err != nil // an error means that the program's own collectives did not match
}

// makeRoom comes before a communicator is made. If contexts may be short, it waits a while for those that retire.
func makeRoom() {
	mu.Lock()
	defer mu.Unlock()
	if len(retiring) > 0 && job.CheckThread() == nil {
		if sweep(); handle.Len[Comm]()+len(retiring) >= crowded {
			awaitRetiring(grace)
		}
	}
}

// awaitRetiring frees the retiring communicators, and gives up once none has been ready for some time. mu is held.
func awaitRetiring(patience time.Duration) {
	for !allWeft && len(retiring) > 0 {
		free(0)
	}
	last := progress.Now()
	err := pollUntil(func() bool {
		for before := len(retiring) + 1; len(retiring) < before; {
			before = len(retiring)
			for range (before + sweepSize - 1) / sweepSize {
				sweep()
			}
			if len(retiring) < before {
				last = progress.Now()
			}
		}
		return len(retiring) == 0 || progress.Now()-last >= patience
	})
	late = errors.Join(late, fault.Wrap("Comm.Close", fault.None, err))
}

// discard drops the messages that have come for a communicator that has closed. Their senders would wait for
// ever, and MPICH 5 refuses to free a communicator that has any.
func (c *Comm) discard() {
	for u := c.matcher.Take(match.Anything); u != nil; u = c.matcher.Take(match.Anything) {
		c.drop(u.Value)
	}
	// Other code may yet receive on a handle that it owns.
	for c.original == nil && (!c.borrowed || c.predefined && !session.guest) && !c.noWildcards() {
		h, o := libmpi.Improbe(c.handle, libmpi.Any, libmpi.Any, 1)
		if h == 0 {
			return
		}
		c.drop(message{h, o.Bytes})
	}
}

func (c *Comm) drop(m message) {
	r := newRequest("Comm.Close", fault.None)
	if r.comm, r.buf = c, receiveBuffer(nil); session.guest { // the host's error handler may end the job over a truncation
		r.buf = receiveBuffer(make([]byte, m.size))
	}
	c.ref.Acquire()
	if r.take(m); r.stage == held {
		r.enlist()
	}
}
