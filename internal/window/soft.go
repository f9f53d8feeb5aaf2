package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/transport"
)

// A software window is records over a link. An origin sends each target a stream of requests, which the target
// carries out in order, in the background. Some are gates: they, and all behind them, are held until the target
// may go on. So no origin waits to be told that an epoch has begun.
//
//	request                      as a gate, it opens when        answer
//	an access, with its data                                     data, if it fetches
//	putRendezvous, getRendezvous             the payload has moved              offered, for getRendezvous
//	afterFences n                the target has finished n
//	accessStarted                it has posted for this origin
//	lockShared, lockExclusive    the lock is free, in turn
//	accessCompleted, unlocked
//	mark n                                                       reached n
//
// Answers, and the records of a fence, are never held.
const (
	putRendezvous = iota + 1 + uint8(libmpi.CompareAndSwap) // the verbs of accesses come first
	getRendezvous
	afterFences
	accessStarted
	accessCompleted
	lockShared
	lockExclusive
	unlocked
	mark
	lastRequest = mark
)

const (
	data = iota + 1 + lastRequest
	offered
	reached
	missed  // an access found its memory detached
	tallies // part of a round of a fence
	broken  // with the cause
)

// record may be followed by a payload, padded to 8 bytes.
type record struct {
	verb   uint8
	op     uint8
	detail uint16 // a kind of number, a payload's tag, or a round
	length uint32 // of the access, or of the payload
	value  int    // a displacement, or a count
}

const recordSize = int(unsafe.Sizeof(record{}))

func padded(n int) int { return (n + 7) &^ 7 }

func recordAt(b []byte) *record { return (*record)(unsafe.Pointer(&b[:recordSize][0])) }

func (r *record) isAccess() bool { return r.verb <= uint8(libmpi.CompareAndSwap) }

// payload returns the length of what follows r.
func (r *record) payload() int {
	switch n := padded(int(r.length)); {
	case r.verb == uint8(libmpi.CompareAndSwap):
		return 2 * n
	case r.verb == uint8(libmpi.Get), r.verb == putRendezvous, r.verb == getRendezvous, r.verb == offered, r.isAccess() && r.op == uint8(libmpi.NoOp):
		return 0
	default:
		return n
	}
}

// softDriver is a software window. The lock of its memory guards all of it, and the link.
type softDriver struct {
	local
	link       *transport.Link
	rank, size int
	partners   map[int]*partner
	recent     *partner
	failure    error // for good
	interrupt  context.CancelCauseFunc
	origin
	service
	fence
}

// partner is another rank, or this one: as a target of this rank, and as an origin.
type partner struct {
	*transport.Peer
	outgoing
	incoming
}

func newSoft(c *p2p.Comm, s Spec) (*softDriver, error) {
	d := &softDriver{rank: c.Rank(), size: c.Size(), partners: map[int]*partner{}}
	err := p2p.Agree(c, cmp.Or(d.traits().admitMemory(s.Memory), d.use(s.Memory, s.Len*s.Layout.Size)))
	if err == nil {
		if s.Transport == nil {
			s.Transport = p2p.Transport{}
		}
		d.link, err = transport.Open(c.Group(), s.Transport, &d.mu, d)
	}
	if err != nil {
		return nil, errors.Join(err, d.local.free())
	}
	ctx, interrupt := context.WithCancelCause(context.Background())
	c.Interrupt(ctx)
	d.interrupt = interrupt
	d.eachNeighbour(func(*partner) {}) // so that somebody notices the loss of any rank
	d.link.Start(0)
	return d, nil
}

func (d *softDriver) partner(rank int) *partner {
	if p := d.recent; p != nil && p.Rank == rank {
		return p
	}
	p := d.partners[rank]
	if p == nil {
		p = new(partner)
		d.partners[rank], p.Peer = p, d.link.Peer(rank)
	}
	d.recent = p
	return p
}

// eachNeighbour calls f for the ranks that a fence deals with.
func (d *softDriver) eachNeighbour(f func(*partner)) {
	for step := 1; step < d.size; step *= 2 {
		f(d.partner((d.rank + step) % d.size))
		f(d.partner((d.rank + d.size - step) % d.size))
	}
}

// write adds a record for a partner, and returns the room for its payload.
func (p *partner) write(r record) []byte {
	room := p.Reserve(recordSize + r.payload())
	*recordAt(room) = r
	return room[recordSize:]
}

// Deliver is for the link.
func (d *softDriver) Deliver(from *transport.Peer, records []byte) error {
	p := d.partner(from.Rank)
	for len(records) >= recordSize && d.failure == nil {
		r := recordAt(records)
		end := recordSize + r.payload()
		switch {
		case end > len(records) || !r.sensible():
			return transport.ErrGarbled
		case r.verb > lastRequest:
			if !d.heed(p, r, records[recordSize:end]) {
				return transport.ErrGarbled
			}
		case len(p.held) > 0 || !d.serve(p, r, records[recordSize:end]):
			p.held = append(p.held, records[:end]...)
		}
		records = records[end:]
	}
	return nil
}

// heed acts on a record that is not a request, and reports whether it made sense.
func (d *softDriver) heed(p *partner, r *record, payload []byte) bool {
	switch r.verb {
	case data, offered:
		return d.answered(p, r, payload)
	case reached:
		p.reached = r.value
	case missed:
		d.missed = true
	case tallies:
		return d.count(r, payload)
	case broken:
		var cause fault.Packed
		copy(layout.One(&cause), payload)
		d.fail(cause.Unpack(r.value), cause, r.value)
	}
	return true
}

// Gather is for the link.
func (d *softDriver) Gather(bool) {}

// Gone is for the link. A rank closes it only when all are closing the window.
func (d *softDriver) Gone(p *transport.Peer, cause error) {
	if !errors.Is(cause, fault.ErrPeerClosed) {
		d.breakDown(fmt.Errorf("rank %d: %w", p.Rank, cause))
	}
}

// breakDown fails the window, here and on every rank that can be reached, since any may be waiting for this one.
func (d *softDriver) breakDown(cause error) { d.fail(cause, fault.Pack(cause), d.rank) }

func (d *softDriver) fail(cause error, packed fault.Packed, finder int) {
	if d.failure != nil {
		return
	}
	d.failure = cause
	d.interrupt(cause)
	d.link.SetSticky(cause)
	raw := layout.One(&packed)
	d.eachNeighbour(func(p *partner) {
		copy(p.write(record{verb: broken, length: uint32(len(raw)), value: finder}), raw)
	})
	for _, p := range d.partners {
		for _, f := range p.fetches[p.answers:] {
			f.ticket.finish(cause)
		}
	}
	d.link.Flush()
	d.link.Wake()
}

// until waits for cond, or for the window to fail.
func (d *softDriver) until(cond func() bool) error {
	_ = d.link.Await(context.Background(), func() bool { return d.failure != nil || cond() }) // fails only when the context ends
	return d.failure
}

func (d *softDriver) free() error {
	d.mu.Lock()
	err := d.failure
	if err == nil {
		d.link.Close()
	}
	d.mu.Unlock()
	if err == nil {
		err = d.link.Finish()
	}
	if err != nil {
		return err
	}
	return d.local.free()
}
