package direct

import (
	"math"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
)

// send is one that Quick could not make.
type send struct {
	Envelope
	Buffer
	request Request
	kind    ring.Kind // of its next record
	at, end int       // how much has been written, and how much is to be
}

// Quick sends a short message if it can go at once, and reports whether it has.
func (p *Peer) Quick(e Envelope, data []byte) bool {
	n := envelopeSize + roomFor(len(data))
	if len(data) > p.link.piece || p.waiting.len() > 0 || !p.out.Straight(n) && (p.outHead == nil || !p.makeRoom(n)) {
		return false
	}
	record := p.out.Claim(n)
	copy(dataIn(unsafe.Add(record, envelopeSize), n-envelopeSize), data)
	put(record, e)
	ring.PublishAs(short, record, n)
	return true
}

// Send starts a send, which may end before it returns. A synchronous one ends only once a receive has matched.
func (p *Peer) Send(e Envelope, b Buffer, synchronous bool, r Request) {
	l := p.link
	s, ok := l.sends.Take()
	if !ok {
		s = new(send)
	}
	*s = send{Envelope: e, Buffer: b, request: r, kind: short, end: b.Size()}
	l.unfinished++
	if err := p.connect(); err != nil {
		l.finishSend(s, err)
		return
	}
	if synchronous || s.end > MaxEager {
		s.kind = announce
	} else if s.end > l.piece {
		s.kind = eager
	}
	p.waiting.push(s)
	p.startWriting()
}

func (l *Link) finishSend(s *send, err error) {
	r, e, size := s.request, s.Envelope, s.Size()
	if *s = (send{}); len(l.sends) < maxSpares {
		l.sends.Put(s)
	}
	l.unfinished--
	r.Moved(e, size, err)
}

// connect makes the ring to p, if there is none.
func (p *Peer) connect() error {
	if p.outHead != nil {
		return nil
	}
	l := p.link
	offset, err := l.host.Alloc(l.ringSize, l.ringSize)
	if err != nil {
		return err
	}
	mem, _ := l.host.Bytes(offset, l.ringSize) // Alloc has mapped it, and it is zero, since nothing here is ever freed
	h, circle := split(mem)
	h.from = int64(l.rank)
	p.outHead, p.outOffset, p.out = h, offset, ring.NewWriter(circle, &h.read, math.MaxUint32)
	p.post(newTag)
	return nil
}

func (p *Peer) post(tag uint64) {
	if !p.outHead.posted.Swap(true) {
		p.link.host.Post(p.rank, p.outOffset+tag)
	}
}

func (p *Peer) knockIfStalled() {
	switch now := progress.Now(); {
	case p.stalled == 0:
		p.stalled = now
	case now-p.stalled >= knockAfter:
		if p.stalled = now; p.out.Look().Bytes() > 0 {
			p.post(knockTag)
		}
	}
}

// startWriting writes what it can now, and leaves the rest to Advance.
func (p *Peer) startWriting() {
	if p.write(); !p.writing {
		p.writing, p.stalled, p.link.writers = true, 0, append(p.link.writers, p)
	}
}

// makeRoom reports whether a record of n bytes can be written now.
func (p *Peer) makeRoom(n int) bool {
	p.out.Look()
	if rest := p.out.Size() - p.out.Position(); ring.Span(n) >= rest && rest <= p.out.Room() {
		p.out.Pad(padding)
	}
	return p.out.Straight(n)
}

// writeRecord writes a record that has no data, and reports whether there was room.
func writeRecord[T any](p *Peer, kind ring.Kind, v T) bool {
	n := int(unsafe.Sizeof(v))
	if !p.out.Straight(n) && !p.makeRoom(n) {
		return false
	}
	record := p.out.Claim(n)
	put(record, v)
	ring.PublishAs(kind, record, n)
	return true
}

// writeData writes the next piece of s, or all of a short one, and reports whether there was room.
func (p *Peer) writeData(s *send) bool {
	size, skip := min(s.end-s.at, p.link.piece), 0
	if s.kind == short {
		skip = envelopeSize
	}
	n := skip + roomFor(size)
	if !p.out.Straight(n) && !p.makeRoom(n) {
		return false
	}
	record := p.out.Claim(n)
	if data := dataIn(unsafe.Add(record, skip), n-skip); s.View == nil {
		p.copier.Copy(data, s.Mem[s.at:])
	} else {
		s.View.Pack(data, s.Mem, s.at, s.ElemSize)
	}
	if s.at += size; s.kind == short {
		put(record, s.Envelope)
	}
	ring.PublishAs(s.kind, record, n)
	return true
}

// write writes up to a ring's worth of what is waiting, and reports whether it has written anything. Answers go first,
// since the peer is waiting for them, and the pieces of long messages last.
func (p *Peer) write() (moved bool) {
	l := p.link
	for ; p.answers.len() > 0; moved = true {
		if !writeRecord(p, answer, p.answers.peek()) {
			return moved
		}
		p.answers.pop()
		l.unfinished--
	}
	for budget := l.ringSize; budget > 0; moved = true {
		q := &p.waiting
		if q.len() == 0 {
			if q = &p.streams; q.len() == 0 {
				break
			}
		}
		s := q.peek()
		if s.kind == eager || s.kind == announce {
			if !p.writeEnvelope(s) {
				break
			}
			continue
		}
		before := s.at
		if !p.writeData(s) {
			break
		}
		if budget -= cacheLine + s.at - before; s.at == s.end {
			l.finishSend(q.pop(), nil)
		}
	}
	return moved
}

// writeEnvelope begins the first of the waiting sends, which is not short, and reports whether there was room.
func (p *Peer) writeEnvelope(s *send) bool {
	if !writeRecord(p, s.kind, announceRecord{s.Envelope, s.end, p.lastID + 1}) {
		return false
	}
	if s.kind == eager {
		s.kind = eagerPiece
		return true
	}
	if p.announced == nil {
		p.announced = map[uint64]*send{}
	}
	p.lastID++
	p.announced[p.lastID] = p.waiting.pop()
	return true
}

// gotAnswer lets an announced send go on.
func (p *Peer) gotAnswer(a answerRecord) {
	s := p.announced[a.id]
	delete(p.announced, a.id)
	if s.kind, s.end = piece, a.size; s.end == 0 {
		p.link.finishSend(s, nil)
	} else {
		p.streams.push(s)
	}
}
