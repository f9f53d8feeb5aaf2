package engine

import (
	"errors"

	"github.com/weft-hpc/weft/internal/native"
)

// maxPosted is how many receives a communicator leaves to MPI, whose matching and testing take time in
// line with their number.
const maxPosted = 32

// matcher matches messages to the receives beyond maxPosted, by MPI's rules (MPI 3.1, section 3.5): a
// message goes to the oldest receive that fits it, and a receive takes the oldest message that fits it.
//
// Two invariants keep the order across MPI's queues and these. A receive is posted only while none is
// deferred, so the posted ones are older, and MPI gives them the first pick. Messages are taken from MPI
// oldest first, so a new receive looks at the arrivals before it turns to MPI.
type matcher struct {
	posted   int
	deferred queues[*Request] // each receive under its own pattern
	arrived  queues[*arrival] // each message under the four patterns that fit it
}

// arrival is a message that was taken from MPI's queue before any receive fitted it. Its data is still MPI's.
type arrival struct {
	handle native.Handle
	pattern
	links [4]link[*arrival]
}

// matching holds the communicators that have deferred receives. Guarded by mu.
var matching = map[*Comm]struct{}{}

// fits returns the patterns that fit a message.
func (p pattern) fits() [4]pattern {
	return [4]pattern{p, {native.Any, p.tag}, {p.source, native.Any}, {native.Any, native.Any}}
}

// match starts the receive r.
func (c *Comm) match(r *Request) {
	want := pattern{r.peer, r.tag}
	if !c.arrived.empty() {
		if l := c.arrived.oldest[want]; l != nil {
			r.started(native.Imrecv(c.claim(l.value), r.buf))
			return
		}
	}
	if c.deferred.empty() && (c.posted < maxPosted || c.lent || level != native.Multiple) {
		r.posted = true
		c.posted++
		r.started(native.Irecv(c.handle, r.buf, r.peer, r.tag))
		return
	}
	r.stage = deferred
	c.deferred.push(want, &r.link, r)
	matching[c] = struct{}{}
}

func (c *Comm) claim(a *arrival) native.Handle {
	for i, p := range a.fits() {
		c.arrived.remove(p, &a.links[i])
	}
	return a.handle
}

func (c *Comm) undefer(r *Request) {
	c.deferred.remove(pattern{r.peer, r.tag}, &r.link)
	if c.deferred.empty() {
		delete(matching, c)
	}
}

// pull hands messages from MPI's queue to the deferred receives. It takes a bounded number, to let go of mu.
func (c *Comm) pull() error {
	for range 64 {
		if c.deferred.empty() {
			break
		}
		message, o := native.Improbe(c.handle)
		if message == 0 {
			return o.Err
		}
		completions++
		c.deliver(message, pattern{o.Source, o.Tag})
	}
	return nil
}

func (c *Comm) deliver(message native.Handle, envelope pattern) {
	var first *link[*Request]
	for _, p := range envelope.fits() {
		if l := c.deferred.oldest[p]; l != nil && (first == nil || l.order < first.order) {
			first = l
		}
	}
	if first == nil {
		a := &arrival{handle: message, pattern: envelope}
		for i, p := range envelope.fits() {
			c.arrived.push(p, &a.links[i], a)
		}
		return
	}
	r := first.value
	c.undefer(r)
	h, err := native.Imrecv(message, r.buf)
	if r.started(h, err); h != 0 { // a finished request is its waiter's, who may have reused it already
		r.enlist()
	}
}

// closeMatcher ends the deferred receives, and discards the arrivals, which MPI would otherwise keep.
func (c *Comm) closeMatcher() {
	for p := range c.deferred.oldest {
		for c.deferred.oldest[p] != nil {
			c.deferred.oldest[p].value.cancel(errCommClosed)
		}
	}
	for !c.arrived.empty() {
		message := c.claim(c.arrived.oldest[pattern{native.Any, native.Any}].value)
		r := &Request{op: "Comm.Close", comm: c}
		c.users++
		r.started(native.Imrecv(message, native.BufferOf(nil, 0)))
		_, err := r.detach()
		late = errors.Join(late, err)
	}
}
