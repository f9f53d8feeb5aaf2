package channel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/match"
)

// This file pairs the channels that senders announce with this rank's receivers: the k-th sender of a rank and an id goes
// to the k-th receiver. The mesh is locked throughout.

// anyPeer stands for the peer of an inbox.
const anyPeer = fault.None

// watchAfter is how long an inbox for any ranks waits for its senders before it watches every rank for silence. That
// costs a connection to each, which an inbox whose senders come promptly is spared.
const watchAfter = time.Second

type address struct{ peer, id int }

// binding is a receiver's claim to an address.
type binding struct {
	receiver *Receiver
	senders  int
	wanted   int // those that have yet to announce themselves
}

// debt is the senders that an inbox for any ranks was still waiting for when it closed.
type debt struct {
	senders int
	served  map[int]bool // a later sender of one of these ranks is taken to be for the next receiver
	repeats bool         // unless the inbox is known to be for several senders of one rank
}

// turn names the channels of one rank to one receiver, which reads them one after the other.
type turn struct {
	receiver *Receiver
	peer     int
}

type pairing struct {
	senders   map[address]*Sender
	bindings  map[address]*binding
	named     map[int]int                  // how many bindings that name a rank have each id
	unclaimed match.Queues[address, *pipe] // each channel under its address, and under its id with anyPeer
	waiting   map[*pipe]struct{}           // the same channels
	queued    match.Queues[turn, *pipe]    // the first of each queue is being read

	// The senders that belong to receivers which have closed, and that are refused when they come.
	owed  map[address]int
	debts map[int][]*debt

	gone map[int]error // the ranks that have closed their mesh, or have been lost
}

func newPairing() pairing {
	return pairing{
		senders: map[address]*Sender{}, bindings: map[address]*binding{}, named: map[int]int{}, waiting: map[*pipe]struct{}{},
		owed: map[address]int{}, debts: map[int][]*debt{}, gone: map[int]error{},
	}
}

// add adds n to a count in a map, which keeps no zeros.
func add[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func (p *pipe) addresses() [2]address { return [2]address{{p.peer, int(p.id)}, {anyPeer, int(p.id)}} }

// offer finds the receiver for a channel that has been announced, or keeps the channel for it.
func (m *Mesh) offer(p *pipe) {
	if m.ref.Closed() || m.settleDebt(p) {
		p.refuse(0)
		return
	}
	for _, a := range p.addresses() {
		if b := m.bindings[a]; b != nil && b.wanted > 0 {
			m.give(b, p)
			return
		}
	}
	for i, a := range p.addresses() {
		m.unclaimed.Push(a, &p.places[i], p)
	}
	m.waiting[p] = struct{}{}
}

// settleDebt reports whether a channel belongs to a receiver that has closed.
func (m *Mesh) settleDebt(p *pipe) bool {
	a := p.addresses()[0]
	if m.owed[a] > 0 {
		add(m.owed, a, -1)
		return true
	}
	debts := m.debts[a.id]
	i := slices.IndexFunc(debts, func(d *debt) bool { return d.repeats || !d.served[p.peer] })
	if i < 0 {
		return false
	}
	debts[i].served[p.peer] = true
	if debts[i].senders--; debts[i].senders == 0 {
		if m.debts[a.id] = slices.Delete(debts, i, i+1); len(debts) == 1 {
			delete(m.debts, a.id)
		}
	}
	return true
}

func (m *Mesh) claim(p *pipe) *pipe {
	for i, a := range p.addresses() {
		m.unclaimed.Remove(a, &p.places[i])
	}
	delete(m.waiting, p)
	return p
}

// refuseUnclaimed is for a mesh that closes, so that their senders' ranks can free them.
func (m *Mesh) refuseUnclaimed() {
	for p := range m.waiting {
		m.claim(p).refuse(0)
	}
}

func (p *pipe) refuse(flags uint32) {
	p.taken = true
	p.route.refuse(p, flags)
}

func (m *Mesh) give(b *binding, p *pipe) {
	r := b.receiver
	if b.wanted--; r.served != nil {
		r.served[p.peer] = true
	}
	if p.hash != r.layout.Hash {
		r.report(notice{p.peer, true, fault.New(fault.ErrType, "the sender has %s and the receiver has %s, which differ in name or fields",
			p.typeName(), r.layout.Name)})
		p.refuse(wrongType)
		return
	}
	p.index, r.pipes = len(r.pipes), append(r.pipes, p)
	if m.queued.Push(turn{r, p.peer}, &p.places[0], p); m.queued.Oldest(turn{r, p.peer}).Value == p {
		r.admitLater(p)
	}
}

// retire ends the receiving side of a channel that r has been given, and lets the same rank's next one be read.
func (m *Mesh) retire(r *Receiver, p *pipe) {
	last := r.pipes[len(r.pipes)-1]
	r.pipes[p.index], last.index = last, p.index
	r.pipes = slices.Delete(r.pipes, len(r.pipes)-1, len(r.pipes))
	if rd := p.reader.Swap(nil); rd != nil {
		p.stopped, p.jumped = uint32(rd.ring.Position()), rd.jumped
	}
	m.queued.Remove(turn{r, p.peer}, &p.places[0])
	if next := m.queued.Oldest(turn{r, p.peer}); next != nil {
		r.admitLater(next.Value)
	}
	p.refuse(0)
}

// addresses returns those that r binds.
func (r *Receiver) addresses() (all []address) {
	if r.served != nil {
		return []address{r.address}
	}
	for _, rank := range r.ranks {
		all = append(all, address{rank, r.id})
	}
	return all
}

// bind opens a receiver's addresses, and gives it the channels that have been waiting there.
func (m *Mesh) bind(r *Receiver) error {
	m.Listen()
	addresses := r.addresses()
	if m.bindings[address{anyPeer, r.id}] != nil || r.served != nil && m.named[r.id] > 0 ||
		slices.ContainsFunc(addresses, func(a address) bool { return m.bindings[a] != nil }) {
		return fault.New(fault.ErrInUse, "a receiver or an inbox with id %d is open", r.id)
	}
	add(m.named, r.id, len(r.ranks))
	for _, a := range addresses {
		b := &binding{r, r.remaining / len(addresses), r.remaining / len(addresses)}
		m.bindings[a] = b
		for b.wanted > 0 && m.unclaimed.Oldest(a) != nil {
			m.give(b, m.claim(m.unclaimed.Oldest(a).Value))
		}
		switch {
		case b.wanted == 0:
		case a.peer != anyPeer:
			m.network.watch(a.peer)
			b.abandon(a.peer, m.gone[a.peer])
		case r.Remote:
			r.timer = time.AfterFunc(watchAfter, func() { m.Locked(func() { m.watchAll(b) }) })
			for _, rank := range slices.Sorted(maps.Keys(m.gone)) {
				b.abandon(rank, m.gone[rank])
			}
		}
	}
	return nil
}

func (m *Mesh) watchAll(b *binding) {
	for rank := 0; rank < m.size && b.wanted > 0 && !m.ref.Closed(); rank++ {
		m.network.watch(rank)
	}
}

// unbind undoes bind, and refuses the channels that the receiver has not finished.
func (m *Mesh) unbind(r *Receiver) {
	addresses := r.addresses()
	if len(addresses) == 0 { // the mesh does not know of it, and so may have closed first
		return
	}
	if m.Listen(); r.timer != nil {
		r.timer.Stop()
	}
	for _, a := range addresses {
		switch b := m.bindings[a]; {
		case b.wanted == 0:
		case a.peer == anyPeer:
			repeats := b.senders > m.size || b.senders-b.wanted > len(r.served)
			m.debts[a.id] = append(m.debts[a.id], &debt{b.wanted, r.served, repeats})
		default:
			m.owed[a]++
		}
		m.bindings[a].wanted = 0
		delete(m.bindings, a)
	}
	add(m.named, r.id, -len(r.ranks))
	for len(r.pipes) > 0 {
		m.retire(r, r.pipes[len(r.pipes)-1])
	}
}

// abandon tells a receiver that still waits for senders why a rank will open none, unless the cause is nil.
func (b *binding) abandon(rank int, cause error) {
	switch r := b.receiver; {
	case cause == nil || b.wanted == 0:
	case r.served == nil:
		b.wanted = 0
		r.report(notice{rank, true, fmt.Errorf("%w, without having opened the channel", cause)})
	case errors.Is(cause, fault.ErrPeerLost) && !r.served[rank]: // it cannot know whether that rank was to come
		r.report(notice{rank, false, fmt.Errorf("%w, and %d of the inbox's senders have not opened", cause, b.wanted)})
	}
}

// departed fails the ends that would wait for ever for a rank that has closed its mesh, or has been lost.
func (m *Mesh) departed(rank int, cause error) {
	if m.gone[rank] != nil {
		return
	}
	m.gone[rank] = cause
	for a, s := range m.senders {
		if a.peer == rank {
			s.flags.Or(refused)
			s.Signal.Wake()
		}
	}
	for a, b := range m.bindings {
		if a.peer == rank || a.peer == anyPeer {
			b.abandon(rank, cause)
		}
	}
	maps.DeleteFunc(m.owed, func(a address, _ int) bool { return a.peer == rank })
	m.service.Departed(rank, cause)
}
