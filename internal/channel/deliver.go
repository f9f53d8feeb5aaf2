package channel

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
)

// This file is what the network route receives. It checks all of it, and the mesh is locked throughout.

// Deliver implements transport.Owner.
func (r *networkRoute) Deliver(from *transport.Peer, records []byte) error {
	p := r.peer(from.Rank)
	for len(records) > 0 {
		head := *(*record)(unsafe.Pointer(&records[0]))
		end := recordSize + padded(int(head.length))
		if end > len(records) || !r.apply(p, head, records[recordSize:][:head.length]) {
			return transport.ErrGarbled
		}
		records = records[end:]
	}
	return nil
}

// apply acts on a record, and reports whether it made sense.
func (r *networkRoute) apply(p *peer, head record, payload []byte) bool {
	in, out := p.in[head.channel], p.out[head.channel]
	switch head.kind {
	case recordOpen:
		t, ok := layout.Read[terms](payload)
		if ok = ok && in == nil; ok {
			r.accept(p, head.channel, t)
		}
		return ok
	case recordData:
		p.run = 0 // what this rank sends next may be an answer
		return in != nil && r.store(in, payload)
	case recordGrow:
		size, ok := layout.Read[uint32](payload)
		return ok && in != nil && in.jump(int(size))
	case recordFailure:
		if in == nil || len(in.report) > maxReport {
			return false
		}
		in.report = append(in.report, payload...)
		return true
	case recordShut:
		if in != nil {
			if delete(p.in, head.channel); in.report != nil {
				in.flags.Or(senderFailed)
			}
			in.flags.Or(senderClosed)
			in.compact()
			in.signal(receiving)
		}
		return in != nil
	case recordCredit:
		c, ok := layout.Read[credit](payload)
		if out != nil {
			r.credited(out, c.returned)
			out.head.Store(uint64(c.head))
			out.wakeIfParked(sending)
		}
		return ok
	case recordRefusal:
		flags, ok := layout.Read[uint32](payload)
		if out != nil {
			r.refused(out, flags&wrongType)
		}
		return ok
	case recordControl:
		r.service.Control(p.Rank, payload)
		return true
	}
	return false
}

func (r *networkRoute) accept(from *peer, number uint32, t terms) {
	p := newPipe(make([]byte, blockSize), r, from.Rank)
	p.terms = t
	p.proxy = &proxy{pipe: p, to: from, number: number, plays: sending, writer: ring.NewWriter(p.first, &p.head, t.depth)}
	p.flags.Store(senderParked)
	from.in[number] = p.proxy
	r.offer(p)
}

// jump gives a receiver's ring its full circle, and reports whether that made sense.
func (x *proxy) jump(size int) bool {
	if x.fullSize != 0 || size <= firstSize || size > 2*maxBuffer || size%64 != 0 {
		return false
	}
	if x.fullSize = uint32(size); x.ended {
		return true
	}
	if x.writer.Look().Bytes()+ring.Reserve > x.writer.Size() {
		return false
	}
	x.full = make([]byte, size)
	x.writer.JumpTo(x.full)
	return true
}

// store adds records to a receiver's ring, all at once, and reports whether they made sense.
func (r *networkRoute) store(x *proxy, records []byte) bool {
	if len(records) == 0 || len(records)%ring.Word != 0 {
		return false
	}
	for rest := records; len(rest) > 0; {
		kind, n := ring.Decode(binary.NativeEndian.Uint32(rest))
		if kind == 0 || kind == ring.Jump || ring.Span(n) > len(rest) || kind == ring.Ref && !r.expect(x, rest[ring.Word:][:n]) {
			return false
		}
		rest = rest[ring.Span(n):]
	}
	if !x.ended && !x.writer.Append(records) {
		return false
	}
	x.wakeIfParked(receiving)
	return true
}

// refused ends what a sender can expect of its receiver.
func (r *networkRoute) refused(x *proxy, flags uint32) {
	r.credited(x, x.outside)
	delete(x.to.out, x.number)
	x.flags.Or(refused | flags)
	x.signal(sending)
}

// Gone implements transport.Owner.
func (r *networkRoute) Gone(from *transport.Peer, cause error) {
	if r.gone[from.Rank] != nil && errors.Is(cause, fault.ErrPeerClosed) || r.host.Reaches(from.Rank) && from.Rank != r.rank {
		return
	}
	if p := r.peers[from.Rank]; p != nil {
		for _, x := range p.out {
			x.cut(cause)
			r.refused(x, 0)
		}
		for _, x := range p.in {
			x.cut(cause)
			x.flags.Or(senderClosed)
			x.signal(receiving)
		}
	}
	r.departed(from.Rank, cause)
}
