package p2p

import (
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/progress"
)

// This file works around libmpi.ReusesContexts. A communicator that has closed is not freed at once. It retires, and
// drops whatever comes for it, until nothing more can come.
//
// If every rank runs Weft, the ranks add up the messages that they have sent and not received, as tally.go has it,
// until the sum is 0. Otherwise a rank cannot know, and keeps the last few that it has closed.

const (
	// maxRetiring is how many communicators are kept where the ranks cannot agree.
	maxRetiring = 32
	// sweepSize is how many get a turn in one sweep.
	sweepSize = 16
	// crowded is the number of communicators from which MPICH may run out of contexts, since a window takes two.
	crowded = 900
	// lookEvery is how often a poller that has nothing else to do drops messages, where the ranks cannot agree.
	lookEvery = 100 * time.Millisecond
)

// Guarded by mu:
var (
	retiring  []*Comm // each keeps itself in use
	untallied int     // how many of those have no tally
	nextSweep time.Duration
	sweptTo   int
	stuck     int // how many were left when makeRoom last waited for them
)

// retire begins the retirement of a communicator that has just closed, if it needs one. mu is held.
func (c *Comm) retire() {
	switch {
	case c.sharers > 0: // C code expects its attributes to be deleted now, and its messages are not counted
		c.tally.add(uncounted)
		return
	case c.borrowed || c.private || c.size == 1 && !c.inter: // a window or a mesh has its own closing handshake
		return
	}
	c.ref.Acquire()
	if retiring = append(retiring, c); len(retiring) == 1 {
		putOffSweep(0)
	}
	if c.tally != nil {
		visit(len(retiring) - 1)
	} else if untallied++; untallied > maxRetiring {
		free(slices.IndexFunc(retiring, func(c *Comm) bool { return c.tally == nil }))
	}
	pace.Resume()
}

// agreeing reports whether other ranks may be waiting for this one to sweep.
func agreeing() bool { return tallies.open > 0 || len(retiring) > untallied }

// sweep gives the next few retiring communicators a turn. mu is held.
func sweep() {
	receiveTallies()
	for range min(len(retiring), sweepSize) {
		if sweptTo %= len(retiring); !visit(sweptTo) {
			sweptTo++
		}
	}
}

// sweepIfDue is sweep for the poller, which has more urgent work.
func sweepIfDue() {
	if len(retiring)+tallies.open > 0 && progress.Now() >= nextSweep {
		sweep()
		putOffSweep(time.Millisecond)
	}
}

// putOffSweep sets the time of the next sweep. A guest's are rare, since its host may call MPI_Finalize at any moment, and
// MPICH 4.0 aborts if another thread is in the library then.
func putOffSweep(by time.Duration) {
	if job.Guest() {
		by = lookEvery
	}
	nextSweep = progress.Now() + by
}

// visit gives a retiring communicator a turn, and reports whether it has been freed.
func visit(i int) bool {
	c := retiring[i]
	if c.discard(); c.tally == nil || c.ref.Users() > 1 {
		return false
	}
	if c.noWildcards() { // it cannot drop what comes
		c.unreceived = uncounted
	}
	if c.tally.add(c.unreceived); !c.tally.done {
		return false
	}
	free(i)
	return true
}

func free(i int) {
	c := retiring[i]
	if retiring = slices.Delete(retiring, i, i+1); c.tally == nil {
		untallied--
	}
	c.discard()
	c.release()
}

// makeRoom comes before a communicator is made. If contexts may be short, it waits a while for those that retire.
func makeRoom() {
	mu.Lock()
	defer mu.Unlock()
	if len(retiring)+tallies.open == 0 || job.CheckThread() != nil {
		return
	}
	sweep()
	stuck = min(stuck, len(retiring))
	if handle.Len[Comm]()+len(retiring) >= crowded && len(retiring) > 2*stuck && libmpi.Has(libmpi.ContextsCrashWindows) {
		awaitRetiring(grace)
		stuck = len(retiring)
	}
}

// awaitRetiring frees the retiring communicators, and gives up once none has been ready for some time. mu is held.
func awaitRetiring(patience time.Duration) {
	for i := len(retiring) - 1; i >= 0; i-- {
		if retiring[i].tally == nil {
			free(i)
		}
	}
	last := progress.Now()
	err := pollUntil(func() bool {
		left := func() int { return len(retiring) + tallies.open }
		for before := left() + 1; left() < before; {
			before = left()
			for range len(retiring)/sweepSize + 1 {
				sweep()
			}
			if left() < before {
				last = progress.Now()
			}
		}
		return !agreeing() || progress.Now()-last >= patience
	})
	late = errors.Join(late, fault.Wrap("Comm.Close", fault.None, err))
}

// discard drops the messages that have come for a communicator that has closed. Their senders would wait for
// ever, and MPICH 5 refuses to free a communicator that has any.
func (c *Comm) discard() {
	c.discardUnexpected()
	// Other code may yet receive on a handle that it owns.
	for c.original == nil && (!c.borrowed || c.predefined && !job.Guest()) && !c.noWildcards() {
		h, o := libmpi.Improbe(c.handle, libmpi.Any, libmpi.Any, 1)
		if h == 0 {
			return
		}
		c.dropUnreceived(envelopeOf(o), message{handle: h, size: o.Bytes})
	}
}

func (c *Comm) discardUnexpected() {
	for u := c.matcher.Take(match.Anything); u != nil; u = c.matcher.Take(match.Anything) {
		c.dropUnreceived(u.Envelope, u.Value)
	}
}

func (c *Comm) dropUnreceived(envelope match.Pattern, m message) {
	if c.audit != nil {
		dropped(c.id, envelope, c.worldRank(envelope.Source), m.size)
	}
	m.drop(c)
}

// drop receives m into nothing. Its communicator may be nil if it has come over a ring.
func (m message) drop(c *Comm) {
	if m.ring != nil {
		m.ring.Drop()
		pace.Resume() // an answer may be left to write
		return
	}
	r := newRequest("Comm.Close", fault.None)
	if r.comm, r.buf = c, receiveBuffer(nil); job.Guest() { // the host's error handler may end the job over a truncation
		r.buf = receiveBuffer(make([]byte, m.size))
	}
	c.ref.Acquire()
	if r.take(m); r.stage == held {
		r.enlist()
	}
}
