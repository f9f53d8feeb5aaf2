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
	transfer
	Size int

	from    *Peer
	claimed bool
	held    int // its share of Link.held

	// Of a short one:
	data []byte
	room []byte // memory for that, which outlasts the message

	// Of an announced one:
	id     uint64 // never 0
	source uintptr
	waits  bool
	left   span // what this rank has yet to read from source
}

// part is a range of a message that this rank has asked the sender for.
type part struct {
	message *Message
	span
}

// reply is an answer that has yet to be written.
type reply struct {
	message *Message
	answerRecord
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
			p.arrive(announceRecord{Envelope: get[Envelope](record), size: len(data)}, data)
		case announce:
			p.arrive(get[announceRecord](record), nil)
		case answer:
			p.gotAnswer(get[answerRecord](record))
		case piece:
			data, first := dataIn(record, n), p.asked.peek()
			first.message.store(first.at, data)
			p.got(len(data))
		case pushed:
			p.got(get[int](record))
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

// got notes that n more bytes of the first part have come.
func (p *Peer) got(n int) {
	first := p.asked.peek()
	if first.at += n; first.at == first.end {
		p.asked.pop().message.endPart(nil)
	}
}

// arrive offers a message to the handler, and keeps the data of one that it does not claim at once.
func (p *Peer) arrive(a announceRecord, data []byte) {
	l := p.link
	m, ok := l.messages.Take()
	if !ok {
		m = new(Message)
	}
	m.Envelope, m.Size, m.from, m.data, m.claimed = a.Envelope, a.size, p, data, false
	m.id, m.source, m.waits = a.id, a.address, a.waits
	if l.handler.Arrived(m); !m.claimed {
		m.room = append(m.room[:0], data...)
		m.data, m.held = m.room, overhead+cap(m.room)
		l.held += m.held
	}
}

// Receive moves m into a buffer, as far as it fits. That may end before it returns. The caller must not use m again.
func (m *Message) Receive(into Buffer, r Request) {
	p, l := m.from, m.from.link
	m.claimed, m.Buffer, m.request, m.open = true, into, r, 1
	l.unfinished, l.held, m.held = l.unfinished+1, l.held-m.held, 0
	if m.id == 0 {
		m.store(0, m.data)
		m.endPart(nil)
		return
	}
	if err := p.Connect(); err != nil {
		m.endPart(err)
		return
	}
	m.left = span{0, min(m.Size, into.Size())}
	if m.left.end == 0 || m.source == 0 || into.View != nil || !p.reaches() {
		m.ask(m.left, 0, true)
		return
	}
	if p.pulls.push(m); m.waits && m.left.end >= minShared {
		half := m.left.end / 2 &^ (cacheLine - 1)
		m.ask(span{half, m.left.end}, into.address(), false)
		m.left.end = half
	} else {
		p.startWriting()
	}
}

// ask answers the sender. m ends once its last answer has been written and all that was asked for has come. It must not end
// before that answer is out, since the owner might then stop polling.
func (m *Message) ask(s span, address uintptr, last bool) {
	p := m.from
	if s.at < s.end {
		m.open++
		p.asked.push(part{m, s})
	}
	p.answers.push(reply{m, answerRecord{m.id, s, address, last}})
	p.startWriting()
}

// pullNext reads the next bytes from the sender's memory, and reports whether there were any.
func (p *Peer) pullNext() bool {
	if p.pulls.len() == 0 {
		return false
	}
	m := *p.pulls.peek()
	n := min(m.left.end-m.left.at, maxAttach)
	ok := p.pull(m.Mem[m.left.at:][:n], m.source+uintptr(m.left.at))
	if ok {
		m.left.at += n
	}
	if !ok || m.left.at == m.left.end {
		p.pulls.pop().ask(m.left, 0, true)
	}
	return true
}

// Drop receives m into nothing, so that its sender can go on.
func (m *Message) Drop() { m.Receive(Buffer{}, nil) }

// endPart ends a part that m has asked for, or its own share of the work. The last of those ends m.
func (m *Message) endPart(err error) {
	if m.open--; m.open > 0 {
		return
	}
	l, r := m.from.link, m.request
	if m.Buffer, m.request, m.data = (Buffer{}), nil, nil; len(l.messages) < maxSpares {
		l.messages.Put(m)
	}
	if l.unfinished--; r != nil {
		r.Moved(m.Envelope, m.Size, err)
	}
}
