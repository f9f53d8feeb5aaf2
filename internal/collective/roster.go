package collective

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// This file is the life of a segment. It says hello to its two neighbours in the team at once, and to other members
// when it first needs them, and answers any hello with its own. A failure spreads from contact to contact, even
// through ranks that are busy elsewhere. A closed segment keeps its memory until its contacts have all said bye.

// registry is a mesh's segments, and its channel.Service. The mesh's lock guards it.
type registry struct {
	mesh        *channel.Mesh
	segments    map[teamKey]*Segment // with those that linger
	teams       map[int]*Segment     // the open ones, by id
	generations generations
	early       map[teamKey][]unexpected // for teams that this rank has yet to make
}

// NewService returns the state of a new mesh's teams.
func NewService(m *channel.Mesh) channel.Service {
	return &registry{m, map[teamKey]*Segment{}, map[int]*Segment{}, generations{}, map[teamKey][]unexpected{}}
}

// Departed implements channel.Service.
func (r *registry) Departed(rank int, cause error) {
	for _, b := range r.segments {
		b.deserted(rank, cause)
	}
}

// Close implements channel.Service.
func (r *registry) Close() {
	var open []*Segment
	r.mesh.Locked(func() { open = slices.Collect(maps.Values(r.teams)) })
	for _, b := range open {
		b.stop()
	}
}

// Probe is what the member before this one last said that it was waiting in.
type Probe struct {
	Operation uint64
	Label     Label
	Valid     bool
}

const healthy = math.MaxUint64

func mix(x uint64) uint64 {
	x = (x ^ x>>32 + 1) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9
}

// newSegment opens this rank's segment for a team, which it is in. stop must call Close, and is for when the mesh closes.
func newSegment(m *channel.Mesh, id int, members []int, g Geometry, stop func()) (*Segment, error) {
	if err := m.Enter(); err != nil {
		return nil, err
	}
	defer m.Leave()
	all := m.Service().(*registry)
	if all.teams[id] != nil {
		return nil, fault.New(fault.ErrInUse, "a team with id %d is open", id)
	}
	m.Listen()
	b := &Segment{
		mesh: m, all: all, Geometry: g, members: members, self: slices.Index(members, m.Rank()), stop: stop,
		Waiter: channel.NewWaiter(fault.None, "team", id), known: make([]*contact, len(members)), contacts: map[int]*contact{},
		told: healthy, terms: Label{0, uint64(g.Slots), uint64(g.Body)},
	}
	b.failsFrom.Store(healthy)
	b.key.id = int64(id)
	for i, rank := range members {
		b.key.members, b.terms[0] = b.key.members+mix(uint64(rank)), mix(b.terms[0]+uint64(rank))
		if !m.Remote(rank) {
			b.locals = append(b.locals, i)
		}
	}
	if b.place = b.local(b.self); len(b.locals) > 1 {
		var err error
		if b.offset, err = m.Memory().Alloc(b.size(), b.headSize()); err != nil {
			return nil, err
		}
		head, _ := m.Memory().Bytes(b.offset, b.headSize()) // Alloc has mapped it
		clear(head)
	}
	b.mapping, _ = b.viewOf(b.offset) // likewise
	b.key.generation = all.generations.next(b.key.teamName)
	all.segments[b.key], all.teams[id] = b, b

	if n := len(members); n > 1 {
		b.contact((b.self + 1) % n)
		b.contact((b.self + n - 1) % n)
	}
	for _, l := range all.early[b.key] { // these come first, since a neighbour may have closed this team and opened the next
		b.receive(&l.envelope, l.enclosed)
	}
	for key, messages := range all.early {
		for i := range messages {
			if l := &messages[i]; key != b.key && key.id == b.key.id && l.kind == hello {
				b.suspect(&l.envelope)
			}
		}
	}
	delete(all.early, b.key)
	return b, nil
}

// contact returns that for a member, and greets a new one. The mesh's lock is held, here and in the unexported
// methods below.
func (b *Segment) contact(member int) *contact {
	m, rank := b.mesh, b.members[member]
	c := b.contacts[rank]
	if c != nil {
		return c
	}
	c = &contact{rank: rank}
	if b.contacts[rank] = c; m.Remote(rank) {
		c.remote, c.signal = true, new(uint64)
	} else {
		c.signal = &b.signals[b.local(member)]
		c.farewell, _ = m.Memory().NewMessage() // if there is none, the hello fails
	}
	b.send(c, envelope{kind: hello, value: b.offset, label: b.terms}, nil)
	if b.told != healthy {
		b.tell(c)
	}
	if cause := m.Gone(rank); cause != nil {
		b.deserted(rank, cause)
	}
	return c
}

func (b *Segment) send(c *contact, e envelope, enclosed []byte) {
	var spare *uint64
	if e.key = b.key; e.kind == failure || e.kind == bye {
		spare = &c.farewell
	}
	if c.left && e.kind != bye {
		return
	}
	if err := b.all.send(c.rank, e, enclosed, spare); err != nil && spare == nil {
		b.fail(0, err)
	}
}

func (b *Segment) receive(e *envelope, enclosed []byte) {
	rank := int(e.rank)
	c := b.contacts[rank]
	if c == nil {
		member := slices.Index(b.members, rank)
		if member < 0 || member == b.self {
			return
		}
		c = b.contact(member)
	}
	switch c.greeted = true; {
	case e.kind == bye:
		c.left = true
		b.markFailed(e.value, fmt.Errorf("%w: rank %d has closed the team", fault.ErrPeerClosed, rank))
		b.retire()
	case b.closed:
	case e.kind == hello && e.label != b.terms:
		b.fail(0, fault.New(fault.ErrMismatch, "ranks %d and %d list the members in another order, or ask for different Scratch",
			rank, b.mesh.Rank()))
	case e.kind == hello && !c.remote:
		if view, err := b.viewOf(e.value); err != nil {
			b.fail(0, err)
		} else {
			c.view.Store(&view)
		}
	case e.kind == probe:
		b.probe = Probe{e.value, e.label, true}
	case e.kind == failure:
		packed, _ := layout.Read[fault.Packed](enclosed)
		b.fail(e.value, relayed{packed.Unpack(int(e.at)), packed, e.at})
	case e.kind == signal && c.remote:
		atomic.StoreUint64(c.signal, e.value)
	case e.kind == fragment:
		if err := b.store(e, enclosed); err != nil {
			b.fail(0, err)
		}
	}
	b.Wake()
}

// suspect takes a hello for another team of this id. If it comes from a neighbour here, which would have said bye
// first, then that has never made this team.
func (b *Segment) suspect(e *envelope) {
	n, rank := len(b.members), int(e.rank)
	if neighbour := rank == b.members[(b.self+1)%n] || rank == b.members[(b.self+n-1)%n]; neighbour && !b.contacts[rank].left && !b.contacts[rank].greeted {
		cause := fault.New(fault.ErrMismatch, "ranks %d and %d list different members for team %d", rank, b.mesh.Rank(), b.key.id)
		b.fail(0, cause)
		packed := fault.Pack(cause)
		_ = b.all.send(rank, envelope{key: e.key, kind: failure, at: uint32(b.mesh.Rank())}, layout.One(&packed), &b.contacts[rank].farewell)
	}
}

// relayed is a cause that arose on another rank.
type relayed struct {
	error
	packed fault.Packed
	rank   uint32
}

func (r relayed) Unwrap() error { return r.error }

// markFailed notes that the operations from one on cannot succeed.
func (b *Segment) markFailed(from uint64, cause error) {
	if from < b.failsFrom.Load() {
		b.cause = cause
		b.failsFrom.Store(from)
		b.Wake()
	}
}

// fail is markFailed that also tells the other members.
func (b *Segment) fail(from uint64, cause error) {
	if b.markFailed(from, cause); b.failsFrom.Load() >= b.told || b.closed {
		return
	}
	b.told = b.failsFrom.Load()
	for _, c := range b.contacts {
		b.tell(c)
	}
}

func (b *Segment) tell(c *contact) {
	r, ok := b.cause.(relayed) //nolint:errorlint // never wrapped
	if !ok {
		r.packed, r.rank = fault.Pack(b.cause), uint32(b.mesh.Rank())
	}
	b.send(c, envelope{kind: failure, value: b.failsFrom.Load(), at: r.rank}, layout.One(&r.packed))
}

// deserted says that a rank has closed its mesh, or has been lost.
func (b *Segment) deserted(rank int, cause error) {
	if c := b.contacts[rank]; c != nil && !c.left {
		c.left = true
		b.fail(0, fmt.Errorf("rank %d: %w", rank, cause))
		b.retire()
	} else if c == nil && errors.Is(cause, fault.ErrPeerLost) && slices.Contains(b.members, rank) {
		b.fail(0, fmt.Errorf("rank %d: %w", rank, cause))
	}
}

// Fail makes the operations from one on fail, on every member, and returns the cause of the earliest failure. Any
// goroutine may call it.
func (b *Segment) Fail(from uint64, cause error) (first error) {
	b.mesh.Locked(func() {
		b.fail(from, cause)
		first = b.cause
	})
	return first
}

// FailsFrom returns the first operation that cannot succeed.
func (b *Segment) FailsFrom() uint64 { return b.failsFrom.Load() }

// Probe tells the next member what this one is waiting in.
func (b *Segment) Probe(operation uint64, label *Label) {
	b.mesh.Locked(func() {
		b.send(b.contact((b.self+1)%len(b.members)), envelope{kind: probe, value: operation, label: *label}, nil)
	})
}

// Probed returns what the member before this one has said.
func (b *Segment) Probed() (p Probe) {
	b.mesh.Locked(func() { p = b.probe })
	return p
}

// Close says that this rank has finished the operations before one, and will take part in no other.
func (b *Segment) Close(from uint64) {
	b.mesh.Locked(func() {
		b.closed = true
		delete(b.all.teams, int(b.key.id))
		for _, c := range b.contacts {
			if b.send(c, envelope{kind: bye, value: from}, nil); c.farewell != 0 {
				b.mesh.Memory().DropMessage(c.farewell)
				c.farewell = 0
			}
		}
		b.retire()
	})
}

// retire frees a closed segment once no member can touch its memory.
func (b *Segment) retire() {
	if !b.closed || b.all.segments[b.key] != b {
		return
	}
	for _, c := range b.contacts {
		if !c.remote && !c.left {
			return
		}
	}
	if delete(b.all.segments, b.key); b.offset != 0 {
		b.mesh.Memory().Free(b.offset, b.size())
	}
}
