package window

import (
	"cmp"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/transport"
)

// This file is how a software window makes accesses.

const (
	// maxPiece is the most data that a record holds. It is a multiple of every number's size.
	maxPiece = (transport.MinFrame - recordSize) &^ 15
	// A put or a get from bodyFrom bytes on goes as payloads, straight between its buffer and the target's memory.
	bodyFrom      = 32 << 10
	maxRendezvous = 4 << 20
	// A request weighs what it and its answer take. An origin waits while the target has not reached all but
	// maxAhead of what it has sent, which bounds the memory of both.
	maxAhead         = 1 << 20
	markEvery        = maxAhead / 4
	rendezvousWeight = 4 << 10
)

// origin is a rank's state as one.
type origin struct {
	active  []*partner // those with accesses that may be incomplete
	group   []*partner // of Start
	lazy    bool       // LockAll is held, and each target's lock is asked for with its first access
	missed  bool
	spares  handle.Spares[*rendezvous]
	counted []*partner // those with accesses that no fence has counted
}

// outgoing is this rank's dealings with a target.
type outgoing struct {
	fences                int // that it has been told of
	accesses              int
	sent, marked, reached int // in weight
	fetches               []fetch
	answers               int // how many of those have come
	payloads              int // pending
	active, locked        bool
}

// fetch is an access that awaits its answer.
type fetch struct {
	dst    []byte
	ticket *ticket
}

// ticket finishes a request when the last of its pieces is complete here. A nil one does nothing.
type ticket struct {
	pieces int
	done   func(cause error)
}

func (t *ticket) add() *ticket {
	if t != nil {
		t.pieces++
	}
	return t
}

func (t *ticket) finish(cause error) {
	if t == nil || t.pieces == 0 {
		return
	}
	if t.pieces--; cause != nil || t.pieces == 0 {
		t.pieces = 0
		t.done(cause)
	}
}

// rendezvous moves the payload of a long piece of a put or a get.
type rendezvous struct {
	op     transport.Op
	target *partner
	ticket *ticket
}

func (d *softDriver) newRendezvous() *rendezvous {
	b := new(rendezvous)
	b.op.Ended = func() {
		b.target.payloads--
		if b.ticket.finish(b.op.Err); b.op.Err == nil {
			b.ticket = nil
			d.spares.Put(b)
		}
	}
	return b
}

// rendezvousFor returns the operation for a payload to or from a target.
func (d *softDriver) rendezvousFor(p *partner, t *ticket) *transport.Op {
	b, ok := d.spares.Take()
	if !ok {
		b = d.newRendezvous()
	}
	b.target, b.ticket = p, t
	p.payloads++
	return &b.op
}

// request writes one for a target, behind the gate of this rank's latest fence.
func (d *softDriver) request(p *partner, r record, weight int) []byte {
	if p.fences != d.fences {
		p.fences = d.fences
		p.write(record{verb: afterFences, value: d.fences})
	}
	if p.sent-p.marked >= markEvery {
		p.mark()
	}
	if !p.active {
		p.active, d.active = true, append(d.active, p)
	}
	p.sent += recordSize + weight
	return p.write(r)
}

// mark asks the target to say when it has carried out all that has been sent.
func (p *partner) mark() {
	if p.marked != p.sent {
		p.marked = p.sent
		p.write(record{verb: mark, value: p.sent})
	}
}

// quick makes an access that needs no wait, and reports whether it was one.
func (d *softDriver) quick(a *libmpi.Access) (done bool, err error) {
	if a.Views != nil || a.Len() > maxPiece {
		return false, nil
	}
	d.mu.Lock()
	switch p := d.partner(a.Target); {
	case d.failure != nil:
		done, err = true, d.failure
	case a.Target == d.rank:
		done, err = true, d.carryOut(a)
	case p.sent-p.reached < maxAhead:
		done = true
		d.send(p, a, nil)
	}
	d.mu.Unlock()
	return done, err
}

func (d *softDriver) access(a libmpi.Access, wait bool) error {
	if wait {
		return d.start(&a, nil)
	}
	if done, err := d.quick(&a); done {
		return err
	}
	return errWouldWait
}

func (d *softDriver) track(op string, a libmpi.Access) (*p2p.Request, error) {
	r, finish := p2p.Driven(op, a.Target, d.link.Step)
	return r, fault.Wrap(op, a.Target, d.start(&a, finish))
}

func (d *softDriver) traits() traits { return traits{waits: true, hostOnly: true} }

// start makes any access. If done is not nil, it is called once the access is complete here, unless that fails to start.
func (d *softDriver) start(a *libmpi.Access, done func(cause error)) (err error) {
	var t *ticket
	if done != nil {
		t = &ticket{1, done}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch p := d.partner(a.Target); {
	case d.failure != nil:
		err = d.failure
	case a.Len() == 0:
	case a.Target == d.rank:
		err = d.carryOut(a)
	case a.Views == nil:
		err = d.cut(p, *a, t)
	default:
		err = eachPiece(a, func(piece libmpi.Access) error { return d.cut(p, piece, t) })
	}
	if t.finish(err); t != nil || a.Len() >= bodyFrom {
		d.link.Hold()
	}
	return err
}

// cut sends a contiguous access in pieces, as the target has room for them.
func (d *softDriver) cut(p *partner, a libmpi.Access, t *ticket) error {
	for a.Len() > 0 {
		if err := d.until(func() bool { return p.sent-p.reached < maxAhead }); err != nil {
			return err
		}
		n := min(a.Len(), maxPiece)
		if a.Len() >= bodyFrom && a.Verb <= libmpi.Get {
			if n = min(a.Len(), maxRendezvous); a.Verb == libmpi.Put {
				n = cmp.Or(transport.Lead(a.Src), n)
			}
		}
		piece := a
		piece.Src, a.Src = split(a.Src, n)
		piece.Dst, a.Dst = split(a.Dst, n)
		a.Disp += n
		d.send(p, &piece, t)
	}
	return nil
}

func split(b []byte, n int) (head, rest []byte) {
	n = min(n, len(b))
	return b[:n], b[n:]
}

// send sends an access that fits one record, or one payload.
func (d *softDriver) send(p *partner, a *libmpi.Access, t *ticket) {
	if d.lazy && !p.locked {
		d.lock(p, lockShared)
	}
	if p.accesses++; p.accesses == 1 {
		d.counted = append(d.counted, p)
	}
	if len(a.Dst) > 0 {
		p.fetches = append(p.fetches, fetch{a.Dst, t.add()})
	}
	n := a.Len()
	r := record{verb: uint8(a.Verb), op: uint8(a.Op), detail: uint16(a.Kind), length: uint32(n), value: a.Disp}
	switch {
	case n <= maxPiece:
		payload := d.request(p, r, len(a.Src)+len(a.Dst))
		if copy(payload, a.Src); a.Verb == libmpi.CompareAndSwap {
			copy(payload[padded(n):], a.Compare)
		}
	case a.Verb == libmpi.Get:
		r.verb = getRendezvous
		d.request(p, r, rendezvousWeight)
		p.Flush()
	default:
		tag := p.NextTag()
		r.verb, r.detail = putRendezvous, uint16(tag)
		d.request(p, r, rendezvousWeight)
		p.Offer(d.rendezvousFor(p, t.add()), tag, a.Src)
	}
}

// answered takes the answer to the oldest fetch, and reports whether it fitted.
func (d *softDriver) answered(p *partner, r *record, payload []byte) bool {
	if p.answers == len(p.fetches) || len(p.fetches[p.answers].dst) != int(r.length) {
		return false
	}
	f := p.fetches[p.answers]
	if p.answers++; 2*p.answers >= len(p.fetches) { // so that the list stays as short as what is in flight
		left := copy(p.fetches, p.fetches[p.answers:])
		clear(p.fetches[left:])
		p.fetches, p.answers = p.fetches[:left], 0
	}
	if r.verb == offered {
		p.Take(d.rendezvousFor(p, f.ticket), int(r.detail), f.dst)
	} else {
		race.Copy(f.dst, payload)
		f.ticket.finish(nil)
	}
	return true
}

// settled reports whether the accesses to a target are complete here.
func (p *partner) settled() bool { return len(p.fetches) == 0 && p.payloads == 0 }
