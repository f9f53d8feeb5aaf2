package engine

import (
	"runtime"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// maxPosted is how many receives a communicator leaves to MPI, whose matching and testing take time in
// line with their number.
const maxPosted = 32

// maxAsked is for how many patterns of deferred receives MPI is probed one by one. Beyond that, Go takes
// every message that comes.
const maxAsked = 32

// maxGuarded is the longest buffer that is left to a library that overruns. Guarding a longer one would cost
// it the single copy, so Go matches it, and then knows the message's length.
const maxGuarded = 4 << 10

// matcher matches messages to the receives that are not left to MPI, by MPI's rules (MPI 3.1, section 3.5):
// a message goes to the oldest receive that fits it, and a receive takes the oldest message that fits it.
//
// Two invariants keep the order across MPI's queues and these. A receive is posted only if no deferred one
// could want its message, so MPI may give the posted ones the first pick. Messages that no receive wants are
// taken from MPI oldest first, so a new receive looks at the arrivals before it turns to MPI.
type matcher struct {
	posted                int
	deferred              queues[*Request] // each receive under its own pattern
	arrived               queues[*arrival] // each message under the four patterns that fit it
	noAnySource, noAnyTag bool             // hints forbid that wildcard
}

func (m *matcher) tame() bool { return m.noAnySource || m.noAnyTag }

// arrival is a message that was taken from MPI's queue before any receive fitted it. Its data is still MPI's.
type arrival struct {
	handle libmpi.Handle
	size   int
	pattern
	links [4]place[*arrival]
}

// matching holds the communicators that have deferred receives. Guarded by mu.
var matching = map[*Comm]struct{}{}

// leftToMPI reports whether a receive is posted whenever it can be, and no message is held back.
func (c *Comm) leftToMPI() bool { return c.lent > 0 || c.tame() || !Threaded() }

// idle is the common case in which mustDefer is false, small enough to be inlined.
func (m *matcher) idle(source int) bool {
	return source != libmpi.Any && m.posted == 0 && m.arrived.empty() && m.deferred.empty()
}

// mustDefer reports whether a new receive has to be matched in Go.
func (c *Comm) mustDefer(want pattern) bool {
	switch {
	case want.source == libmpi.Any && libmpi.Has(libmpi.LosesAnySource):
		return true
	case !c.arrived.empty() && c.arrived.oldest[want] != nil:
		return true
	case (c.posted >= maxPosted || len(c.deferred.oldest) > maxAsked) && !c.leftToMPI():
		return true
	case c.deferred.empty():
		return false
	}
	for p := range c.deferred.oldest {
		if p.overlaps(want) {
			return true
		}
	}
	return false
}

// match starts a receive that has not been given to MPI.
func (c *Comm) match(r *Request) {
	want := r.pattern()
	if l := c.arrived.oldest[want]; l != nil {
		r.take(c.claim(l.value))
		return
	}
	r.stage = deferred
	c.deferred.push(want, &r.link, r)
	matching[c] = struct{}{}
}

// take starts to receive a message of size bytes that has been taken from MPI's queue.
func take(message libmpi.Handle, size int, b libmpi.Buffer, pin *runtime.Pinner, tries int) (_ libmpi.Handle, o libmpi.Outcome) {
	if size > b.Size && b.NeedsGuard() {
		if b, o.Err = b.Guarded(); o.Err != nil {
			return 0, o
		}
	}
	return libmpi.Imrecv(message, b, pin, tries)
}

// take gives r such a message.
func (r *Request) take(message libmpi.Handle, size int) {
	r.comm.unreceived--
	if r.grown != nil {
		r.whole = layout.Grow(r.whole, size)[:len(r.whole)+size]
		r.buf = receiveBuffer(r.whole[len(r.whole)-size:])
	}
	if h, o := take(message, size, r.buf, &r.pin, 1); h == 0 {
		r.ended(o)
	} else {
		r.started(h, nil)
	}
}

func (c *Comm) claim(a *arrival) (message libmpi.Handle, size int) {
	for i, p := range a.fits() {
		c.arrived.remove(p, &a.links[i])
	}
	return a.handle, a.size
}

func (c *Comm) undefer(r *Request) {
	c.deferred.remove(r.pattern(), &r.link)
	if c.deferred.empty() {
		delete(matching, c)
	}
}

// pull hands messages from MPI's queue to the deferred receives. It takes a bounded number, to let go of mu.
func (c *Comm) pull() error {
	const most = 64
	if len(c.deferred.oldest) > maxAsked && !c.leftToMPI() {
		for i := 0; i < most && !c.deferred.empty(); i++ {
			if found, err := c.pullOne(anything); !found {
				return err
			}
		}
		return nil
	}
	for p := range c.deferred.oldest {
		for i, found := 0, true; i < most && found && c.deferred.oldest[p] != nil; i++ {
			var err error
			if found, err = c.pullFor(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// pullFor takes the oldest message that fits a deferred pattern. If an older receive fits that one too, it
// serves that receive instead, whose own oldest message may be another.
func (c *Comm) pullFor(p pattern) (found bool, err error) {
	for len(c.deferred.oldest) > 1 {
		o, found := libmpi.Iprobe(c.handle, p.source, p.tag)
		if !found {
			return false, o.Err
		}
		older := c.claimant(envelopeOf(o)).pattern()
		if older == p {
			return c.pullOne(envelopeOf(o))
		}
		p = older
	}
	return c.pullOne(p)
}

func (c *Comm) pullOne(p pattern) (found bool, err error) {
	message, o := libmpi.Improbe(c.handle, p.source, p.tag, 1)
	if message != 0 {
		completions++
		c.deliver(message, envelopeOf(o), o.Bytes)
	}
	return message != 0, o.Err
}

// claimant returns the oldest deferred receive that fits a message, or nil.
func (c *Comm) claimant(envelope pattern) *Request {
	var first *place[*Request]
	for _, p := range envelope.fits() {
		if l := c.deferred.oldest[p]; l != nil && (first == nil || l.order < first.order) {
			first = l
		}
	}
	if first == nil {
		return nil
	}
	return first.value
}

func (c *Comm) deliver(message libmpi.Handle, envelope pattern, size int) {
	r := c.claimant(envelope)
	if r == nil {
		a := &arrival{handle: message, size: size, pattern: envelope}
		for i, p := range envelope.fits() {
			c.arrived.push(p, &a.links[i], a)
		}
		return
	}
	c.undefer(r)
	if r.take(message, size); r.stage == held {
		r.enlist()
	}
}

// cancelDeferred ends the deferred receives of a communicator that has closed.
func (c *Comm) cancelDeferred() {
	for p := range c.deferred.oldest {
		for c.deferred.oldest[p] != nil {
			c.deferred.oldest[p].value.cancel(errCommClosed)
		}
	}
}
