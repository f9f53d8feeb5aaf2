package window

import (
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/transport"
)

// This file is how a software window serves requests.

// service is a rank's state as a target.
type service struct {
	served  int        // accesses, ever
	posted  int        // origins that have yet to complete
	early   []*partner // those that wait for a fence to finish
	queue   []*partner // for the lock
	sharers int        // of the lock, or -1 while one has it alone
	wakes   int
}

// incoming is an origin's dealings with this rank.
type incoming struct {
	held                     []byte // requests
	heldFrom                 int    // those before it have been served
	resuming                 bool
	exposed, waiting, queued bool // it is in posted, early and queue
	rendezvous               transport.Op
}

func (r *record) sensible() bool {
	switch verb, op := libmpi.Verb(r.verb), libmpi.Op(r.op); {
	case r.verb == putRendezvous, r.verb == getRendezvous:
		return r.length > 0 && r.length <= maxRendezvous
	case !r.isAccess():
		return r.verb <= broken
	case r.length == 0 || r.length > uint32(maxPiece):
		return false
	case verb <= libmpi.Get, verb == libmpi.CompareAndSwap:
		return op == libmpi.Custom
	default:
		return op == libmpi.Replace || op == libmpi.NoOp || combine.Of(op, reflect.Kind(r.detail)) != nil
	}
}

// serve carries out a request, unless it has to be held, and reports whether it did.
func (d *softDriver) serve(p *partner, r *record, payload []byte) bool {
	if p.rendezvous.Pending() {
		return false
	}
	switch r.verb {
	case putRendezvous, getRendezvous:
		d.moveRendezvous(p, r)
	case afterFences:
		if r.value > d.fences && !p.waiting {
			p.waiting, d.early = true, append(d.early, p)
		}
		return r.value <= d.fences
	case accessStarted:
		return p.exposed
	case accessCompleted:
		p.exposed = false
		d.posted--
	case lockShared, lockExclusive:
		return d.grant(p, r.verb == lockExclusive)
	case unlocked:
		d.sharers = max(d.sharers-1, 0)
		d.resumeQueue()
	case mark:
		p.write(record{verb: reached, value: r.value})
	default:
		d.applyRecord(p, r, payload)
	}
	return true
}

// memoryFor returns what a request accesses. If that is gone, the origin is told, and the access goes nowhere.
func (d *softDriver) memoryFor(p *partner, r *record) []byte {
	if mem := d.find(r.value, int(r.length)); mem != nil {
		return mem
	}
	p.write(record{verb: missed})
	return make([]byte, max(r.length, 16))[:r.length]
}

func (d *softDriver) applyRecord(p *partner, r *record, payload []byte) {
	mem, n := d.memoryFor(p, r), int(r.length)
	a := libmpi.Access{Verb: libmpi.Verb(r.verb), Op: libmpi.Op(r.op), Kind: reflect.Kind(r.detail), Src: payload[:min(n, len(payload))]}
	if a.Verb == libmpi.CompareAndSwap {
		a.Compare = payload[padded(n):][:n]
	}
	if a.Verb != libmpi.Put && a.Verb != libmpi.Accumulate {
		a.Dst = p.write(record{verb: data, length: r.length})[:n]
	}
	apply(mem, &a)
	d.served++
}

func (d *softDriver) moveRendezvous(p *partner, r *record) {
	if p.rendezvous.Ended == nil {
		p.rendezvous.Ended = func() {
			if p.rendezvous.Err == nil {
				d.served++
				d.resume(p)
			}
		}
	}
	mem := d.memoryFor(p, r)
	if r.verb == putRendezvous {
		p.Take(&p.rendezvous, int(r.detail), mem)
		return
	}
	tag := p.NextTag()
	p.write(record{verb: offered, detail: uint16(tag), length: r.length})
	p.Offer(&p.rendezvous, tag, mem)
}

// grant gives an origin the lock if its turn has come, and reports whether it had.
func (d *softDriver) grant(p *partner, exclusive bool) bool {
	if !p.queued {
		p.queued, d.queue = true, append(d.queue, p)
	}
	if d.queue[0] != p || d.sharers < 0 || exclusive && d.sharers > 0 {
		return false
	}
	if p.queued, d.queue = false, slices.Delete(d.queue, 0, 1); exclusive {
		d.sharers = -1
	} else {
		d.sharers++
		d.resumeQueue()
	}
	return true
}

func (d *softDriver) resumeQueue() {
	if len(d.queue) > 0 {
		d.resume(d.queue[0])
	}
}

// resume serves what an origin has had held, as far as its gates now allow.
func (d *softDriver) resume(p *partner) {
	if p.resuming || d.failure != nil {
		return
	}
	p.resuming = true
	rest := p.held[p.heldFrom:]
	for len(rest) > 0 {
		r := recordAt(rest)
		end := recordSize + r.payload()
		if !d.serve(p, r, rest[recordSize:end]) {
			break
		}
		rest = rest[end:]
	}
	p.resuming, p.heldFrom = false, len(p.held)-len(rest)
	if p.heldFrom >= len(rest) {
		p.held, p.heldFrom = append(p.held[:0], rest...), 0
	}
}
