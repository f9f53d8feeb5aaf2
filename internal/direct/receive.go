package direct

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
)

const (
	// maxSpares is how many sends, and how many messages, are kept for reuse.
	maxSpares = 64
	// overhead is about what an unexpected message takes beyond its data.
	overhead = 384
)

// Message is one that has begun to arrive.
type Message struct {
	Envelope
	Size int

	from    *Peer
	id      uint64 // of an announced one, or 0
	at, end int    // how much has been read, and how much is to be
	data    []byte // what has been read, until it is claimed
	room    []byte // memory for that, which outlasts the message
	held    int    // its share of Link.held
	claimed bool
	into    Buffer
	request Request
}

// Peek returns the next record if it is a short message. With linger, it watches an empty ring for a moment.
func (p *Peer) Peek(linger bool) (e Envelope, data []byte, ok bool) {
	if p.inHead == nil {
		return e, nil, false
	}
	kind, n := p.in.Peek()
	if kind == 0 && linger {
		kind, n = ring.Decode(progress.Linger(p.in.Word()))
	}
	if kind != short {
		return e, nil, false
	}
	record := unsafe.Add(unsafe.Pointer(p.in.Word()), ring.Word)
	return get[Envelope](record), dataIn(unsafe.Add(record, envelopeSize), n-envelopeSize), true
}

// Pass consumes the message whose data Peek has returned. It tells the writer only now and then, which saves a fence.
func (p *Peer) Pass(data []byte) {
	n := envelopeSize + roomFor(len(data))
	p.in.Take(n)
	if p.unfreed += n; p.unfreed >= p.link.ringSize/8 {
		p.free()
	}
}

func (p *Peer) free() {
	p.unfreed = 0
	p.in.Free()
}

// read is Advance for one ring.
func (p *Peer) read(all bool) (moved bool) {
	l := p.link
	for budget := l.ringSize; budget > 0 && (all || l.wants()); moved = true {
		kind, n := p.in.Peek()
		if kind == 0 {
			break
		}
		if budget -= overhead + n; kind == padding {
			p.in.Advance(n, false)
			continue
		}
		switch record := p.in.Take(n); kind {
		case short:
			data := dataIn(unsafe.Add(record, envelopeSize), n-envelopeSize)
			p.arrive(kind, announceRecord{Envelope: get[Envelope](record), size: len(data)}, data)
		case eager, announce:
			p.arrive(kind, get[announceRecord](record), nil)
		case answer:
			p.gotAnswer(get[answerRecord](record))
		case eagerPiece:
			if m := p.eager; m.add(dataIn(record, n)) {
				if p.eager = nil; m.claimed {
					m.finish(nil)
				}
			}
		case piece:
			if p.answered.peek().add(dataIn(record, n)) {
				p.answered.pop().finish(nil)
			}
		}
		if p.unfreed += n; p.unfreed >= l.ringSize/8 {
			p.free()
		}
	}
	if all {
		p.free()
	}
	return moved
}

// arrive offers a message to the handler, and keeps the data of one that it does not claim at once.
func (p *Peer) arrive(kind ring.Kind, a announceRecord, data []byte) {
	l := p.link
	m, ok := l.messages.Take()
	if !ok {
		m = new(Message)
	}
	m.Envelope, m.Size, m.from, m.id, m.at, m.end, m.data, m.claimed = a.Envelope, a.size, p, 0, len(data), a.size, data, false
	switch kind {
	case eager:
		p.eager = m
	case announce:
		m.id = a.id
	}
	if l.handler.Arrived(m); m.claimed {
		return
	}
	if m.held = overhead; kind != announce {
		if cap(m.room) < m.Size {
			m.room = make([]byte, 0, m.Size)
		}
		m.data, m.held = append(m.room, data...), overhead+m.Size
	}
	l.held += m.held
}

// add takes the next piece, and reports whether that was the last.
func (m *Message) add(data []byte) (last bool) {
	if m.claimed {
		m.into.store(m.at, data)
	} else {
		m.data = append(m.data, data...)
	}
	m.at += len(data)
	return m.at == m.end
}

// Receive moves m into a buffer, as far as it fits. That may end before it returns. The caller must not use m again.
func (m *Message) Receive(into Buffer, r Request) {
	p, l := m.from, m.from.link
	m.claimed, m.into, m.request = true, into, r
	m.into.store(0, m.data)
	l.unfinished, l.held, m.held, m.data = l.unfinished+1, l.held-m.held, 0, nil
	if m.id != 0 {
		if err := p.connect(); err != nil {
			m.finish(err)
			return
		}
		m.end = min(m.Size, into.Size())
		p.answers.push(answerRecord{m.id, m.end})
		l.unfinished++
		if p.startWriting(); m.end > 0 {
			p.answered.push(m)
		}
	}
	if m.at == m.end {
		m.finish(nil)
	}
}

// Drop receives m into nothing, so that its sender can go on.
func (m *Message) Drop() { m.Receive(Buffer{}, nil) }

func (m *Message) finish(err error) {
	l, r := m.from.link, m.request
	if m.into, m.request = (Buffer{}), nil; len(l.messages) < maxSpares {
		l.messages.Put(m)
	}
	if l.unfinished--; r != nil {
		r.Moved(m.Envelope, m.Size, err)
	}
}
