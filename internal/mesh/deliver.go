package mesh

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/transport"
)

// This file is what mirrors receive. mu is held.

// Deliver is for the link.
func (m *Mesh) Deliver(from *transport.Peer, notes []byte) error {
	p := m.remote(from.Rank)
	for len(notes) > 0 {
		n := *at[note](notes, 0)
		end := noteSize + padded(int(n.length))
		if end > len(notes) || !m.heed(p, n, notes[noteSize:][:n.length]) {
			return transport.ErrGarbled
		}
		notes = notes[end:]
	}
	return nil
}

func read[T any](payload []byte) (v T, ok bool) {
	raw := layout.One(&v)
	return v, copy(raw, payload) == len(raw)
}

// heed acts on a note, and reports whether it made sense.
func (m *Mesh) heed(p *remote, n note, payload []byte) bool {
	in, out := p.in[n.channel], p.out[n.channel]
	switch n.kind {
	case noteOpen:
		o, ok := read[opening](payload)
		if !ok || in != nil || o.size < minRing-headerSize || o.size > 2*maxBuffer || o.size%64 != 0 {
			return false
		}
		r := newRing(make([]byte, headerSize+o.size), 0, p.Rank, nil)
		r.id, r.hash, r.size, r.depth, r.name = o.id, o.hash, o.size, o.depth, o.name
		r.mirror = &mirror{ring: r, remote: p, number: n.channel, plays: sending}
		r.flags.Store(senderParked)
		p.in[n.channel] = r.mirror
		m.offer(r)
	case noteData:
		p.run = 0 // what this rank sends next may be an answer
		return in != nil && m.store(in, payload)
	case noteShut:
		if in == nil {
			return false
		}
		delete(p.in, n.channel)
		in.flags.Or(senderClosed)
		m.wakeIfParked(in.ring, receiving)
	case noteCredit:
		c, ok := read[credit](payload)
		if out != nil {
			m.repay(out, c.taken)
			out.head.Store(uint64(c.head))
			m.wakeIfParked(out.ring, sending)
		}
		return ok
	case noteRefusal:
		flags, ok := read[uint32](payload)
		if out != nil {
			m.refused(out, flags&wrongType)
		}
		return ok
	case noteLetter:
		if len(payload) < envelopeSize {
			return false
		}
		e := at[envelope](payload, 0)
		e.rank = int32(p.Rank)
		m.sort(e, payload[envelopeSize:])
	default:
		return false
	}
	return true
}

// refused ends what a sender can expect of its receiver.
func (m *Mesh) refused(mr *mirror, flags uint32) {
	m.repay(mr, mr.lent)
	delete(mr.remote.out, mr.number)
	mr.flags.Or(refused | flags)
	mr.signal(sending)
}

// store adds records to a receiver's ring, all at once, and reports whether they made sense.
func (m *Mesh) store(mr *mirror, records []byte) bool {
	used := (mr.crossed - count(mr.head.Load())).bytes()
	if len(records) == 0 || len(records)%wordSize != 0 || !mr.ended && used+len(records)+wordSize > len(mr.data) {
		return false
	}
	for rest := records; len(rest) > 0; {
		word := binary.NativeEndian.Uint32(rest)
		kind, n := word&kindMask, int(word>>kindBits)
		if kind == 0 || kind > abort || span(n) > len(rest) || kind == chunk && !m.expect(mr, rest[wordSize:][:n]) {
			return false
		}
		rest = rest[span(n):]
	}
	if mr.ended {
		return true
	}
	first := mr.at
	after := records[wordSize:]
	copy(mr.data, after[copy(mr.data[first+wordSize:], after):])
	mr.at, mr.crossed = mr.wrap(first+len(records)), mr.crossed+count(len(records))
	*mr.word(mr.at) = 0
	atomic.StoreUint32(mr.word(first), binary.NativeEndian.Uint32(records))
	m.wakeIfParked(mr.ring, receiving)
	return true
}

// Gone is for the link.
func (m *Mesh) Gone(from *transport.Peer, cause error) {
	if m.gone[from.Rank] != nil && errors.Is(cause, fault.ErrPeerClosed) {
		return
	}
	if p := m.remotes[from.Rank]; p != nil {
		for _, mr := range p.out {
			mr.cut(cause)
			m.refused(mr, 0)
		}
		for _, mr := range p.in {
			mr.cut(cause)
			mr.flags.Or(senderClosed)
			mr.signal(receiving)
		}
	}
	m.departed(from.Rank, cause)
}

// cut records why the other end will never be heard from again, unless it has simply closed.
func (r *ring) cut(cause error) {
	if errors.Is(cause, fault.ErrPeerLost) {
		lost := cause
		r.lost.Store(&lost)
	}
}
