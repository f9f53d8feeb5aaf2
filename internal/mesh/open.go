package mesh

import (
	"math"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

const (
	minRing   = 1 << 10
	maxBuffer = 1 << 30
	// maxForDepth bounds the ring that a depth asks for by itself.
	maxForDepth = 16 << 20
)

// Limits are a sender's options. Nil means the default.
type Limits struct{ Depth, Buffer *int }

// ringSize returns the size of a ring with its header. The default shrinks as a rank opens more senders, so
// that a few run at full speed and 20,000 take 25 MB.
func (lim Limits) ringSize(l *layout.Layout, senders int) int {
	size := minRing
	if senders < 64 {
		size = 32 << 10
	} else if senders < 1024 {
		size = 4 << 10
	}
	switch {
	case lim.Buffer != nil:
		size = headerSize + *lim.Buffer + *lim.Buffer/1024 + 64 // with the words that frame one such message
	case lim.Depth != nil:
		each := max(64, span(l.Size))
		size = max(size, headerSize+reserve+min(*lim.Depth, maxForDepth/each)*each)
	}
	return (max(size, minRing) + 63) &^ 63
}

func (lim Limits) check() error {
	if lim.Depth != nil && *lim.Depth < 1 {
		return fault.Invalid("Depth(%d) is less than one message", *lim.Depth)
	}
	if lim.Buffer != nil && (*lim.Buffer < 1 || *lim.Buffer > maxBuffer) {
		return fault.Invalid("Buffer(%d) is outside 1 to %d bytes", *lim.Buffer, maxBuffer)
	}
	return nil
}

// NewSender opens the sending end of a channel, and announces it.
func (m *Mesh) NewSender(l *layout.Layout, peer, id int, lim Limits) (*Sender, error) {
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	if err := fault.CheckRank(peer, m.size); err != nil {
		return nil, err
	}
	if err := lim.check(); err != nil {
		return nil, err
	}
	s := &Sender{mesh: m, address: address{peer, id}, pool: m.pool, waiter: newWaiter(peer, "channel", id)}
	if m.senders[s.address] != nil {
		return nil, fault.New(fault.ErrInUse, "a sender with id %d is open", id)
	}
	m.answer()

	size := lim.ringSize(l, len(m.senders))
	switch {
	case peer == m.rank:
		s.pool = m.selfPool()
		s.ring = newRing(make([]byte, size), 0, peer, &s.pool.chunks)
	case m.far(peer):
		s.ring = newRing(make([]byte, size), 0, peer, nil)
	default:
		offset, err := m.arena.alloc(size, size)
		if err != nil {
			return nil, err
		}
		mem := m.file.Mem[offset : offset+uint64(size)]
		clear(mem[:headerSize+wordSize])
		s.ring = newRing(mem, offset, peer, &s.pool.chunks)
		m.rings[offset] = s.ring
	}
	r := s.ring
	r.id, r.hash, r.from, r.size, r.depth = int64(id), l.Hash, int32(m.rank), uint32(len(r.data)), math.MaxInt32
	if lim.Depth != nil {
		r.depth = uint32(min(*lim.Depth, math.MaxInt32))
	}
	copy(r.name[:], l.Name)
	r.refs.Store(2)
	r.wakes[sending].Store(&s.wake)
	s.lock.Init()
	s.quick = r.shortcuts()
	s.wholeMax = min(len(r.data)/4, maxWhole) &^ (wordSize - 1)
	s.look()
	m.senders[s.address] = s

	switch {
	case peer == m.rank:
		m.offer(r)
	case m.far(peer):
		s.wholeMax = min(s.wholeMax, maxFarWhole)
		m.announce(r)
		if cause := m.gone[peer]; cause != nil {
			r.cut(cause)
			m.refused(r.mirror, 0)
		}
	case m.gone[peer] != nil:
		r.flags.Or(refused)
		r.refs.Add(-1)
	default:
		m.notify(r, receiving)
	}
	return s, nil
}

// NewReceiver opens the receiving end of a channel.
func (m *Mesh) NewReceiver(l *layout.Layout, peer, id int) (*Receiver, error) {
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	if err := fault.CheckRank(peer, m.size); err != nil {
		return nil, err
	}
	return m.newReceiver("Receiver.Recv", l, address{peer, id}, 1)
}

// NewInbox opens a receiving end for the given number of senders, of any ranks.
func (m *Mesh) NewInbox(l *layout.Layout, id, senders int) (*Receiver, error) {
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	if senders < 0 {
		return nil, fault.Invalid("the number of senders is %d", senders)
	}
	return m.newReceiver("Inbox.Recv", l, address{anyPeer, id}, senders)
}

func (m *Mesh) newReceiver(op string, l *layout.Layout, a address, senders int) (*Receiver, error) {
	r := &Receiver{
		mesh: m, op: op, address: a, layout: l, remaining: senders, intake: intake{wanted: senders}, waiter: newWaiter(a.peer, "channel", a.id),
		far: m.far(a.peer),
	}
	r.lock.Init()
	if err := m.bind(r); err != nil {
		return nil, err
	}
	return r, nil
}
