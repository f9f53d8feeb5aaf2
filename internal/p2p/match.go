package p2p

import (
	"runtime"

	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
)

// A receive is either posted, which means that MPI matches it, or deferred, which means that the communicator's
// match.Matcher does. This file chooses between the two, and moves messages from MPI's queue to the deferred receives.
// Everything in it is called with mu held.
//
// Two rules keep MPI's order across both sets of queues. A receive is posted only if no deferred receive could want its
// message, so MPI may give the posted ones the first pick. Unexpected messages are taken from MPI oldest first, so a
// new receive looks at those before it turns to MPI.

const (
	// maxPosted is how many receives a communicator posts. MPI's matching and testing take time in line with that.
	maxPosted = 32
	// maxProbed is for how many patterns MPI is probed one by one. Beyond that, Go takes every message that comes.
	maxProbed = 32
	// maxGuarded is the longest buffer that is posted to a library that writes past the end of a short one. Guarding a
	// longer buffer would cost it the single copy, so its receive is deferred until the message's length is known.
	maxGuarded = 4 << 10

	_ = uint(match.Any-libmpi.Any) + uint(libmpi.Any-match.Any) // compiles only if the two are equal
)

// message has been read from a ring, or else taken from MPI's queue with MPI_Improbe, in which case MPI still has its data.
type message struct {
	ring   *direct.Message
	handle libmpi.Handle
	size   int
}

// matching holds the communicators that have deferred receives for which MPI has to be probed. Guarded by mu.
var matching []*Comm

func pattern(source, tag int) match.Pattern { return match.Pattern{Source: source, Tag: tag} }

func envelopeOf(o libmpi.Outcome) match.Pattern { return pattern(int(o.Source), int(o.Tag)) }

// noWildcards reports whether c's hints forbid either wildcard.
func (c *Comm) noWildcards() bool { return c.noAnySource || c.noAnyTag }

// leftToMPI reports whether c must post every receive that it can, and take no message that has no receive.
func (c *Comm) leftToMPI() bool { return c.sharers > 0 || c.noWildcards() || !job.Threaded() }

// idle is the common case in which mustDefer is false. It is small enough to be inlined.
func (c *Comm) idle(source int) bool {
	return source != libmpi.Any && c.posted == 0 && c.matcher.Empty()
}

// mustDefer reports whether a new receive has to be matched in Go.
func (c *Comm) mustDefer(want match.Pattern) bool {
	return want.Source == libmpi.Any && (libmpi.Has(libmpi.LosesAnySource) || tolerant) || // a death would leave it pending in MPI
		c.matcher.Peek(want) != nil ||
		(c.posted >= maxPosted || c.matcher.NumPatterns() > maxProbed) && !c.leftToMPI() ||
		c.matcher.Wanted(want)
}

// match starts a receive that has not been given to MPI.
func (c *Comm) match(r *operation) {
	if u := c.matcher.Post(pattern(r.peer, r.tag), &r.entry, r); u != nil {
		r.take(u.Value)
		return
	}
	if r.stage = deferred; c.overMPI(r.peer) && c.matchingAt == 0 {
		matching = append(matching, c)
		c.matchingAt = len(matching)
	}
	if c.overRings(r.peer) {
		rings.receives++
	}
}

// undefer takes a deferred receive out of the matcher.
func (c *Comm) undefer(r *operation) {
	c.matcher.Withdraw(&r.entry)
	c.undeferred(r)
}

// undeferred notes that a receive has left the matcher.
func (c *Comm) undeferred(r *operation) {
	if c.overRings(r.peer) {
		rings.receives--
	}
	if c.matcher.NumPatterns() == 0 && c.matchingAt > 0 { // the last takes its place
		last := len(matching) - 1
		moved := matching[last]
		matching[c.matchingAt-1], moved.matchingAt = moved, c.matchingAt
		matching[last], matching, c.matchingAt = nil, matching[:last], 0
	}
}

// receive starts to move m's data into b.
func (m message) receive(b libmpi.Buffer, pin *runtime.Pinner, tries int) (_ libmpi.Handle, o libmpi.Outcome) {
	if m.size > b.Size && b.NeedsGuard() {
		if b.OnDevice() { // what the buffer holds after a truncation is undefined
			b = receiveBuffer(make([]byte, m.size))
		} else if b, o.Err = b.Guarded(); o.Err != nil {
			return 0, o
		}
	}
	return libmpi.Imrecv(m.handle, b, pin, tries)
}

// take starts to receive m into r's buffer.
func (r *operation) take(m message) {
	if r.grown != nil {
		r.whole = layout.Grow(r.whole, m.size)[:len(r.whole)+m.size]
		r.buf = receiveBuffer(r.whole[len(r.whole)-m.size:])
	}
	if m.ring != nil {
		r.stage = ringed
		m.ring.Receive(direct.Buffer{Mem: r.buf.Mem(r.view, r.elemSize), View: r.view, ElemSize: r.elemSize}, (*ringRequest)(r))
		return
	}
	r.comm.unreceived--
	if h, o := m.receive(r.buf, &r.pin, 1); h == 0 {
		r.ended(o)
	} else {
		r.started(h, nil)
	}
}

// pull hands messages from MPI's queue to the deferred receives. It takes a bounded number, so that mu is released soon.
func (c *Comm) pull() (err error) {
	const most = 64
	if recallOffers() {
		defer renewOffers()
	}
	if c.matcher.NumPatterns() > maxProbed && !c.leftToMPI() {
		for i, found := 0, true; i < most && found && c.matcher.NumPatterns() > 0; i++ {
			found, err = c.pullOne(match.Anything)
		}
		if !tolerant || !c.anyDead() && !libmpi.Disrupted(err) { // or else each pattern's own probe says whether it has failed
			return err
		}
	}
	probe := func(p match.Pattern) (match.Pattern, bool) {
		o, found := libmpi.Iprobe(c.handle, p.Source, p.Tag)
		err = o.Err
		return envelopeOf(o), found
	}
	for p := range c.matcher.Patterns() {
		for i, found := 0, true; i < most && found && c.overMPI(p.Source) && c.matcher.Waiting(p); i++ {
			var next match.Pattern
			if next, found = c.matcher.Next(p, probe); found {
				found, err = c.pullOne(next)
			}
			if libmpi.Disrupted(err) {
				c.disrupt(p, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// pullOne gives the matcher the oldest message in MPI's queue that fits p.
func (c *Comm) pullOne(p match.Pattern) (found bool, err error) {
	h, o := libmpi.Improbe(c.handle, p.Source, p.Tag, 1)
	if h == 0 {
		return false, o.Err
	}
	completions++
	c.deliver(envelopeOf(o), message{handle: h, size: o.Bytes})
	return true, o.Err
}

// deliver gives a message to the oldest deferred receive that fits, or keeps it as unexpected.
func (c *Comm) deliver(envelope match.Pattern, m message) {
	if r, matched := c.matcher.Deliver(envelope, m); matched {
		c.undeferred(r)
		if r.take(m); r.stage == held {
			r.enlist()
		}
	}
}
