package direct

import (
	"math"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
)

// send is one that Quick could not make.
type send struct {
	transfer
	mode Mode
}

// Mode is how a send is made. It is a set of flags.
type Mode uint8

// The flags.
const (
	Synchronous Mode = 1 << iota // it ends only once a receive has matched
	Blocking                     // its caller polls until it has ended, and has no other work
)

// stream is the range of a send that an answer has asked for.
type stream struct {
	send *send
	span
	address uintptr
}

// Quick sends a short message if it can go at once, and reports whether it has.
func (p *Peer) Quick(e Envelope, data []byte) bool {
	n := envelopeSize + roomFor(len(data))
	if len(data) > p.link.short || p.waiting.len() > 0 || !p.out.Straight(n) && (p.outHead == nil || !p.makeRoom(n)) {
		return false
	}
	record := p.out.Claim(n)
	copy(dataIn(unsafe.Add(record, envelopeSize), n-envelopeSize), data)
	put(record, e)
	ring.PublishAs(short, record, n)
	return true
}

// Send starts a send, which may end before it returns.
func (p *Peer) Send(e Envelope, b Buffer, mode Mode, r Request) {
	l := p.link
	s, ok := l.sends.Take()
	if !ok {
		s = new(send)
	}
	*s = send{transfer{e, b, r, 1}, mode}
	l.unfinished++
	if err := p.Connect(); err != nil {
		l.endPart(s, err)
		return
	}
	p.waiting.push(s)
	p.startWriting()
}

// endPart ends a stream of s, or its wait for an answer. The last of those ends s.
func (l *Link) endPart(s *send, err error) {
	if s.open--; s.open > 0 {
		return
	}
	r, e, size := s.request, s.Envelope, s.Size()
	if *s = (send{}); len(l.sends) < maxSpares {
		l.sends.Put(s)
	}
	l.unfinished--
	r.Moved(e, size, err)
}

// Connect makes the ring to p, if there is none. Send and Receive do that themselves when they need it.
func (p *Peer) Connect() error {
	if p.outHead != nil {
		return nil
	}
	return p.makeRing()
}

func (p *Peer) makeRing() error {
	l := p.link
	offset, err := l.host.Alloc(l.ringSize, l.ringSize)
	if err != nil {
		return err
	}
	mem, _ := l.host.Bytes(offset, l.ringSize) // Alloc has mapped it, and it is zero, since nothing here is ever freed
	h, circle := split(mem)
	h.from, h.owner = int64(l.rank), self
	p.outHead, p.outOffset, p.out = h, offset, ring.NewWriter(circle, &h.read, math.MaxUint32)
	p.announced = map[uint64]*send{}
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

// hasRoom is makeRoom with its common case first.
func (p *Peer) hasRoom(n int) bool { return p.out.Straight(n) || p.makeRoom(n) }

// writeRecord writes a record that has no data, and reports whether there was room.
func writeRecord[T any](p *Peer, kind ring.Kind, v T) bool {
	n := int(unsafe.Sizeof(v))
	if !p.hasRoom(n) {
		return false
	}
	record := p.out.Claim(n)
	put(record, v)
	ring.PublishAs(kind, record, n)
	return true
}

// writeData writes some bytes of s as a piece or a short message, and reports whether there was room.
func (p *Peer) writeData(kind ring.Kind, s *send, at, size int) bool {
	skip := 0
	if kind == short {
		skip = envelopeSize
	}
	n := skip + roomFor(size)
	if !p.hasRoom(n) {
		return false
	}
	record := p.out.Claim(n)
	if data := dataIn(unsafe.Add(record, skip), n-skip); s.View == nil {
		p.copier.Copy(data, s.Mem[at:])
	} else {
		s.View.Pack(data, s.Mem, at, s.ElemSize)
	}
	if kind == short {
		put(record, s.Envelope)
	}
	ring.PublishAs(kind, record, n)
	return true
}

// write writes up to a ring's worth of what is waiting, and reports whether it has written anything. Answers go first,
// since the peer is waiting for them, and the pieces of long messages last.
func (p *Peer) write() (moved bool) {
	for budget := p.link.ringSize; budget > 0; moved = true {
		n, ok := 0, false
		switch {
		case p.answers.len() > 0:
			ok = p.writeAnswer()
		case p.waiting.len() > 0:
			n, ok = p.writeWaiting()
		case p.streams.len() > 0:
			n, ok = p.writeStream()
		}
		if !ok {
			break
		}
		budget -= cacheLine + n
	}
	return moved
}

// writeAnswer writes the first of the answers, and reports whether there was room.
func (p *Peer) writeAnswer() bool {
	if !writeRecord(p, answer, p.answers.peek().answerRecord) {
		return false
	}
	if a := p.answers.pop(); a.last {
		a.message.endPart(nil)
	}
	return true
}

// writeWaiting writes or announces the first of the waiting sends. It returns how much it has copied.
func (p *Peer) writeWaiting() (n int, ok bool) {
	s := *p.waiting.peek()
	if n = s.Size(); n <= p.link.short && s.mode&Synchronous == 0 {
		if ok = p.writeData(short, s, 0, n); ok {
			p.link.endPart(p.waiting.pop(), nil)
		}
		return n, ok
	}
	if ok = writeRecord(p, announce, announceRecord{s.Envelope, p.lastID + 1, n, s.address(), s.mode&Blocking != 0}); ok {
		p.lastID++
		p.announced[p.lastID] = p.waiting.pop()
	}
	return 0, ok
}

// writeStream moves the next bytes of the first stream. It returns how many.
func (p *Peer) writeStream() (n int, ok bool) {
	t := p.streams.peek()
	s := t.send
	if t.address != 0 && p.reaches() {
		if n = min(t.end-t.at, maxAttach); !p.hasRoom(int(unsafe.Sizeof(n))) {
			return 0, false
		}
		if !p.push(t.address+uintptr(t.at), s.Mem[t.at:][:n]) {
			t.address, n = 0, 0
		} else {
			writeRecord(p, pushed, n)
		}
	} else if n = min(t.end-t.at, p.link.piece); !p.writeData(piece, s, t.at, n) {
		return 0, false
	}
	if t.at += n; t.at == t.end {
		p.link.endPart(p.streams.pop().send, nil)
	}
	return n, true
}

// gotAnswer lets an announced send go on.
func (p *Peer) gotAnswer(a answerRecord) {
	s := p.announced[a.id]
	if a.at < a.end {
		s.open++
		p.streams.push(stream{s, a.span, a.address})
	}
	if a.last {
		delete(p.announced, a.id)
		p.link.endPart(s, nil)
	}
}
