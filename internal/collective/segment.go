package collective

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/copier"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
)

// A Segment is one rank's scratch segment for a team, and its way to those of the other members. Members on this
// host write straight into it. For the others, the mesh does, as their control messages come. This file moves the pieces, and
// roster.go has how segments find each other and end.
//
//	parked | a signal for each member on this host | the slots | their bodies
//
// Only what comes before the bodies is committed at first. A body is committed by whoever first writes to it.

// Label says which operation a piece belongs to. The mesh does not look into it.
type Label [3]uint64

// Slot is the head of a piece, and all of a short one.
type Slot struct {
	Stamp  uint64 // stored last, and loaded atomically
	Label  Label
	inline [96]byte
}

const (
	slotSize   = int(unsafe.Sizeof(Slot{}))
	inlineSize = len(Slot{}.inline)
	// MinBody is the least size of a slot's body.
	MinBody = 1 << 10
)

// Geometry is the shape of a segment, on which all members agree.
type Geometry struct{ Slots, Body int }

// mapping is a view of a segment's memory.
type mapping struct {
	parked    *atomic.Uint32
	signals   []uint64
	slots     []Slot
	bodies    []byte // on the heap, nil until one is used
	start     uint64 // where those lie in shared memory, or 0
	committed []bool // by slot
}

// Segment is described at the top of this file. Unless its methods say otherwise, one goroutine at a time may call them.
type Segment struct {
	mapping
	Geometry
	mesh    *channel.Mesh
	all     *registry
	key     teamKey
	terms   Label // what the members must agree on
	members []int // their ranks in the mesh
	self    int
	locals  []int  // the members on this host
	place   int    // this one's among them
	offset  uint64 // of the segment, or 0 on the heap
	channel.Waiter
	dirty []*contact // have had a piece or a signal since the last Flush
	known []*contact // by member, those that the segment's user has asked for
	stop  func()     // closes that user

	failsFrom atomic.Uint64 // the first operation that cannot succeed

	// Guarded by the mesh's lock:
	contacts map[int]*contact // by rank
	cause    error
	told     uint64 // what the contacts have been told of that
	probe    Probe
	closed   bool
}

// contact is another member that this one deals with.
type contact struct {
	rank   int
	remote bool                    // it is on another host
	view   atomic.Pointer[mapping] // if not, once its hello has come
	signal *uint64                 // where this rank's for it go, or for a remote one where its own do
	dirty  bool
	copier copier.Copier
	// Guarded by the mesh's lock:
	farewell uint64 // a slot for a message, kept in hand, so that a failure can be told when memory has run out
	greeted  bool   // its hello has come
	left     bool   // and its bye
}

func (b *Segment) headSize() int {
	const page = 4 << 10
	return (b.slotsAt() + b.Slots*slotSize + page - 1) &^ (page - 1)
}

func (b *Segment) slotsAt() int { return (2*slotSize + 8*len(b.locals) - 1) &^ (slotSize - 1) }

func (b *Segment) size() int { return b.headSize() + b.Slots*b.Body }

// viewOf returns the segment at an offset in shared memory, or for 0 a new one on the heap.
func (b *Segment) viewOf(offset uint64) (s mapping, err error) {
	var mem []byte
	if offset == 0 {
		mem = make([]byte, b.headSize())
	} else if mem, err = b.mesh.Memory().Bytes(offset, b.size()); err != nil {
		return s, err
	} else {
		s.bodies, s.start, s.committed = mem[b.headSize():], offset+uint64(b.headSize()), make([]bool, b.Slots)
	}
	s.parked = at[atomic.Uint32](mem, 0)
	s.signals = unsafe.Slice(at[uint64](mem, uint64(slotSize)), len(b.locals))
	s.slots = unsafe.Slice(at[Slot](mem, uint64(b.slotsAt())), b.Slots)
	return s, nil
}

func at[T any](mem []byte, offset uint64) *T { return (*T)(unsafe.Pointer(&mem[offset])) }

// room returns where a piece of n bytes goes.
func (b *Segment) room(s *mapping, slot, n int) ([]byte, error) {
	switch {
	case n <= inlineSize:
		return s.slots[slot].inline[:n], nil
	case s.bodies == nil:
		s.bodies = make([]byte, b.Slots*b.Body)
	case s.start != 0 && !s.committed[slot]:
		if err := b.mesh.Memory().Commit(s.start+uint64(slot*b.Body), b.Body); err != nil {
			return nil, err
		}
		s.committed[slot] = true
	}
	return s.bodies[slot*b.Body:][:n], nil
}

// Slot returns the head of one of this rank's slots.
func (b *Segment) Slot(slot int) *Slot { return &b.slots[slot] }

// Piece returns the n bytes in a slot whose stamp has been seen.
func (b *Segment) Piece(slot, n int) []byte {
	if n <= inlineSize {
		return b.slots[slot].inline[:n]
	}
	return b.bodies[slot*b.Body:][:n]
}

// Clear forgets the stamps. No member may have room here.
func (b *Segment) Clear() {
	for i := range b.slots {
		if stamp := &b.slots[i].Stamp; atomic.LoadUint64(stamp) != 0 {
			progress.StoreRelease(stamp, 0)
		}
	}
}

// Put writes a piece into the slot of a member whose signal has made room for it.
func (b *Segment) Put(member, slot int, stamp uint64, label *Label, piece []byte) error {
	c := b.known[member]
	if c.remote {
		b.putRemote(c, slot, stamp, label, piece)
		return nil
	}
	s := c.view.Load()
	room, err := b.room(s, slot, len(piece))
	if err != nil {
		return err
	}
	c.copier.Copy(room, piece)
	s.slots[slot].Label = *label
	progress.StoreRelease(&s.slots[slot].Stamp, stamp)
	b.touch(c)
	return nil
}

func (b *Segment) touch(c *contact) {
	if !c.dirty {
		c.dirty, b.dirty = true, append(b.dirty, c)
	}
}

// Signal gives a member a number that is greater than the last. The first makes contact, as Signalled needs.
func (b *Segment) Signal(member int, value uint64) {
	c := b.known[member]
	if c == nil {
		b.mesh.Locked(func() { c = b.contact(member) })
		b.known[member], b.Remote = c, b.Remote || c.remote
	}
	if b.touch(c); c.remote {
		b.mesh.Locked(func() { b.send(c, envelope{kind: signal, value: value}, nil) })
	} else {
		progress.StoreRelease(c.signal, value)
	}
}

// Signalled returns the last signal from a member, or 0.
func (b *Segment) Signalled(member int) uint64 {
	c := b.known[member]
	if c.remote {
		return atomic.LoadUint64(c.signal)
	}
	if s := c.view.Load(); s != nil {
		return atomic.LoadUint64(&s.signals[b.place])
	}
	return 0
}

// Flush makes sure that members notice what they have been sent.
func (b *Segment) Flush() {
	if len(b.dirty) == 0 {
		return
	}
	progress.Fence()
	for _, c := range b.dirty {
		c.dirty = false
		if c.remote {
			b.mesh.Locked(func() { b.mesh.Flush(c.rank) })
		} else if s := c.view.Load(); s == nil || s.parked.Load() == 1 && s.parked.Swap(0) == 1 {
			b.mesh.Locked(func() { b.send(c, envelope{kind: wake}, nil) })
		}
	}
	b.dirty = b.dirty[:0]
}

// Await waits until ready returns true or ctx ends. size is that of the operation. parking is called before
// each sleep.
func (b *Segment) Await(ctx context.Context, size int, ready func() bool, parking func()) error {
	return b.mesh.Await(ctx, &b.Waiter, size, ready, func(parked bool) {
		if parked {
			parking()
			b.parked.Store(1)
		} else {
			b.parked.Store(0)
		}
	})
}

// Wake has Await call ready. Any goroutine may call it.
func (b *Segment) Wake() { b.Waiter.Signal.Wake() }

// putRemote sends a piece as control messages, each with as much as its frame takes. The last has the stamp.
func (b *Segment) putRemote(c *contact, slot int, stamp uint64, label *Label, piece []byte) {
	b.touch(c)
	b.mesh.Locked(func() {
		e := envelope{kind: fragment, label: *label, slot: uint32(slot), size: uint32(len(piece))}
		for e.value == 0 {
			n := min(len(piece), b.mesh.FrameRoom(c.rank, envelopeSize+min(len(piece), MinBody))-envelopeSize)
			if n == len(piece) {
				e.value = stamp
			}
			b.send(c, e, piece[:n])
			piece, e.at = piece[n:], e.at+uint32(n)
		}
	})
}

// store puts a fragment in its slot. The mesh's lock is held.
func (b *Segment) store(e *envelope, data []byte) error {
	if int(e.slot) >= b.Slots || int(e.size) > b.Body || int(e.at)+len(data) > int(e.size) {
		return transport.ErrGarbled
	}
	room, err := b.room(&b.mapping, int(e.slot), int(e.size))
	if err != nil {
		return err
	}
	if copy(room[e.at:], data); e.value != 0 {
		b.slots[e.slot].Label = e.label
		atomic.StoreUint64(&b.slots[e.slot].Stamp, e.value)
	}
	return nil
}
