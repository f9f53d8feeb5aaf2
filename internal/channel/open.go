package channel

import (
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/ring"
)

const (
	defaultSize = 32 << 10
	crowdedSize = 4 << 10
	maxBuffer   = 1 << 30
	// maxForDepth bounds the circle that a depth asks for by itself.
	maxForDepth = 16 << 20
)

// Limits are a sender's options. Nil means the default.
type Limits struct{ Depth, Buffer *int }

// sizes returns how large a ring may grow, and how large the options say that it must be. The default shrinks as a rank
// opens more senders, so that a few run at full speed and the rings of 20,000 take 25 MB.
func (lim Limits) sizes(l *layout.Layout, senders int) (full, least int) {
	if senders < 64 {
		full = defaultSize
	} else if senders < 1024 {
		full = crowdedSize
	}
	switch {
	case lim.Buffer != nil:
		full, least = 0, *lim.Buffer+*lim.Buffer/1024+64 // with the words that frame one such message
	case lim.Depth != nil:
		each := max(64, ring.Span(l.Size)+ring.Word) // with a Pad
		least = ring.Reserve + ring.Word + min(*lim.Depth, maxForDepth/each)*each
	}
	return (max(full, least) + 63) &^ 63, least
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
	if err := m.Enter(); err != nil {
		return nil, err
	}
	defer m.Leave()
	if err := fault.CheckRank(peer, m.size); err != nil {
		return nil, err
	}
	if err := lim.check(); err != nil {
		return nil, err
	}
	if m.senders[address{peer, id}] != nil {
		return nil, fault.New(fault.ErrInUse, "a sender with id %d is open", id)
	}
	p, err := m.routeTo(peer).open(peer)
	if err != nil {
		return nil, err
	}
	p.id, p.hash, p.from, p.depth = int64(id), l.Hash, int32(m.rank), math.MaxInt32
	if lim.Depth != nil {
		p.depth = uint32(min(*lim.Depth, math.MaxInt32))
	}
	copy(p.name[:], l.Name)
	p.refs.Store(2)

	s := &Sender{ring: ring.NewWriter(p.first, &p.head, p.depth), flags: &p.flags, pipe: p, mesh: m, address: address{peer, id}}
	s.Waiter = m.newWaiter(peer, id, []int{peer})
	s.Remote = p.route.remote()
	s.lock.Init(&s.Waiter)
	s.fitRing()
	var least int
	if s.fullSize, least = lim.sizes(l, len(m.senders)); least > firstSize {
		if err := s.grow(asOption); err != nil {
			p.flags.Or(refused) // it was never announced
			p.refs.Add(-1)
			p.route.closeSender(p)
			return nil, err
		}
	}
	p.sender.Store(&s.Signal)
	m.senders[s.address] = s
	p.route.announce(p)
	return s, nil
}

// NewReceiver opens the receiving end of a channel.
func (m *Mesh) NewReceiver(l *layout.Layout, peer, id int) (*Receiver, error) {
	return m.newReceiver(&Receiver{layout: l, address: address{peer, id}, ranks: []int{peer}, remaining: 1})
}

// NewInboxFrom opens a receiving end for one sender of each of the given ranks.
func (m *Mesh) NewInboxFrom(l *layout.Layout, id int, ranks []int) (*Receiver, error) {
	return m.newReceiver(&Receiver{layout: l, address: address{anyPeer, id}, ranks: append([]int{}, ranks...), remaining: len(ranks)})
}

// NewInbox opens a receiving end for the given number of senders, of any ranks.
func (m *Mesh) NewInbox(l *layout.Layout, id, senders int) (*Receiver, error) {
	if senders < 0 {
		return nil, fault.Invalid("the number of senders is %d", senders)
	}
	return m.newReceiver(&Receiver{layout: l, address: address{anyPeer, id}, served: map[int]bool{}, remaining: senders})
}

func (m *Mesh) newReceiver(r *Receiver) (*Receiver, error) {
	if err := m.Enter(); err != nil {
		return nil, err
	}
	defer m.Leave()
	if err := fault.CheckRanks(r.ranks, m.size); err != nil {
		return nil, err
	}
	r.mesh, r.Waiter = m, m.newWaiter(r.peer, r.id, r.ranks)
	r.Remote = r.served != nil && m.link != nil || slices.ContainsFunc(r.ranks, m.Remote)
	r.lock.Init(&r.Waiter)
	if err := m.bind(r); err != nil {
		return nil, err
	}
	return r, nil
}
