package collective

import (
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/scratch"
)

// maxActive bounds the operations that a poll looks at.
const maxActive = 16

// slots is what a machine needs of a Segment, where the methods are described.
type slots interface {
	Slot(slot int) *Slot
	Piece(slot, n int) []byte
	Clear()
	Put(member, slot int, stamp uint64, label *Label, piece []byte) error
	Signal(member int, value uint64)
	Signalled(member int) uint64
}

// operation is a call in progress.
type operation struct {
	Call
	label
	sequence      uint64
	builtin       combine.Func
	custom        func(dst, src []byte)
	ordered       bool // its reduction does not commute
	piece         int  // the most bytes in one
	stage, stages int

	next    *operation
	planned bool
	moves   []move
	uses    []use
	at      int // the first move that is not done

	limited  bool // its context can end, and is not that of the call that drives it
	panicked any
	finish   func(cause error) // nil if its caller drives it
	cause    error
}

// machine carries out one rank's operations, in order. It never waits.
type machine struct {
	segment     slots
	allocator   *scratch.Allocator
	shapes      [2]*shape // by host, and in order; they may be the same
	role        role
	first, last *operation
	body        int
	buffer      []byte // for a piece
}

func newMachine(hosts []int, self, scratchBytes int) (machine, Geometry) {
	var m machine
	m.shapes[0] = newShape(hosts, self, false)
	if m.shapes[1] = newShape(hosts, self, true); len(m.shapes[0].hosts) == len(m.shapes[1].hosts) {
		m.shapes[1] = m.shapes[0]
	}
	slots := max(m.shapes[0].slots(), m.shapes[1].slots())
	m.allocator, m.body = scratch.New(slots), max(scratchBytes/slots&^63, MinBody)
	return m, Geometry{Slots: slots, Body: m.body}
}

func (m *machine) enqueue(o *operation) {
	if o.next, o.planned = nil, false; m.first == nil {
		m.first = o
	} else {
		m.last.next = o
	}
	m.last = o
}

// advance does what can be done now, and reports whether there was anything. An operation that has ended leaves the
// queue. One that cannot go on is returned, with its cause set.
func (m *machine) advance() (moved bool, failed *operation) {
	var before *operation
	for o, active := m.first, 0; o != nil && active < maxActive; {
		if !o.planned {
			if !m.admit(o) {
				break
			}
			moved = true
		}
		if moved = m.run(o) || moved; o.cause != nil {
			return moved, o
		}
		if o.at < len(o.moves) {
			if o.stage+1 < o.stages {
				break
			}
			before, o, active = o, o.next, active+1
			continue
		}
		m.allocator.End()
		if o.stage, o.planned = o.stage+1, false; o.stage < o.stages {
			continue
		}
		ended := o
		o = o.next
		m.unlink(before, o)
		ended.end(nil)
	}
	return moved, nil
}

// unlink makes next follow before, either of which may be nil.
func (m *machine) unlink(before, next *operation) {
	if before == nil {
		m.first = next
	} else {
		before.next = next
	}
	if next == nil {
		m.last = before
	}
}

// abandon ends the operations from one on. The allocator is of no use for later ones.
func (m *machine) abandon(from uint64, cause error) {
	var before *operation
	o := m.first
	for o != nil && o.sequence < from {
		before, o = o, o.next
	}
	for m.unlink(before, nil); o != nil; {
		ended := o
		o = o.next
		ended.end(cause)
	}
}

func (o *operation) end(cause error) {
	if o.cause = cause; o.finish != nil {
		o.finish(cause)
	}
}

func (m *machine) admit(o *operation) bool {
	o.ordered = o.ordered && m.shapes[0] != m.shapes[1]
	config := o.config()
	admitted, change := m.allocator.Begin(config)
	if !admitted {
		return false
	}
	s := m.shapes[config.Kind/inOrder]
	if change {
		m.role.configure(s, config.Kind%inOrder, config.Variant)
		m.allocator.Configure(m.role.edges, m.role.lanes)
		m.segment.Clear()
		for _, l := range m.allocator.Lanes() {
			m.segment.Signal(l.Peer, uint64(l.Limit()))
		}
	}
	o.plan(s, &m.role, m.allocator.Lanes())
	o.planned = true
	return true
}

// run takes turns among the moves of a round, a piece at a time, so that sending does not hold up receiving.
func (m *machine) run(o *operation) (moved bool) {
	for again := true; again && o.at < len(o.moves); moved = moved || again {
		again = false
		for i := o.at; ; i++ {
			mv := &o.moves[i]
			if mv.done < mv.pieces && (!mv.behind || mv.done < o.moves[i-1].done) && m.ready(o, mv) {
				m.step(o, mv)
				again = true
			}
			if i == o.at && mv.done == mv.pieces {
				o.at++
			}
			if o.cause != nil {
				return true
			}
			if mv.last {
				break
			}
		}
	}
	return moved
}

// ready reports whether a move's next piece has come from all its lanes, and has room in the others.
func (m *machine) ready(o *operation, mv *move) bool {
	for _, u := range mv.ins {
		ticket := u.first + scratch.Ticket(mv.done)
		slot, turn := u.lane.Readable(ticket)
		if !turn {
			return false
		}
		head := m.segment.Slot(slot)
		if atomic.LoadUint64(&head.Stamp) != uint64(ticket) {
			return false
		}
		if theirs := labelOf(&head.Label); !o.matches(theirs) {
			o.cause = disagreement(o.label, theirs)
			return false
		}
	}
	for _, u := range mv.outs {
		if u.lane.Full() {
			u.lane.Signal(scratch.Ticket(m.segment.Signalled(u.lane.Peer)))
		}
		if _, ok := u.lane.Writable(u.first + scratch.Ticket(mv.done)); !ok {
			return false
		}
	}
	return true
}

// step moves a piece that is ready.
func (m *machine) step(o *operation, mv *move) {
	start := mv.done * o.piece
	n := min(o.piece, mv.size-start)
	var piece, dst []byte
	if n > 0 {
		if mv.dst != nil {
			dst = mv.dst[start:][:n]
		}
		if piece = m.combine(o, mv, start, n, dst); o.cause != nil {
			return
		}
	}
	for _, u := range mv.outs {
		ticket := u.first + scratch.Ticket(mv.done)
		slot, _ := u.lane.Writable(ticket)
		if o.cause = m.segment.Put(u.lane.Peer, slot, uint64(ticket), o.raw(), piece); o.cause != nil {
			return
		}
		u.lane.Wrote()
	}
	if dst != nil && layout.Address(dst) != layout.Address(piece) {
		copy(dst, piece)
	}
	for _, u := range mv.ins {
		if u.lane.Read() {
			m.segment.Signal(u.lane.Peer, uint64(u.lane.Limit()))
		}
	}
	mv.done++
}

// operand returns the i-th of the pieces that a move combines.
func (m *machine) operand(mv *move, i, start, n int) []byte {
	if i == mv.ownAt {
		return mv.own[start:][:n]
	}
	if mv.ownAt != absent && i > mv.ownAt {
		i--
	}
	slot, _ := mv.ins[i].lane.Readable(0)
	return m.segment.Piece(slot, n)
}

// combine returns a move's next piece, which it may have put in dst.
func (m *machine) combine(o *operation, mv *move, start, n int, dst []byte) []byte {
	i := len(mv.ins)
	if mv.ownAt == absent {
		i--
	}
	piece := m.operand(mv, i, start, n)
	for i--; i >= 0; i-- {
		left, out := m.operand(mv, i, start, n), dst
		// dst may be own, which must last until its turn.
		if dst == nil || layout.Overlap(mv.dst, mv.own) && (mv.ownAt < i || mv.ownAt == i && o.custom != nil) {
			out = m.spare(n)
		}
		if o.custom == nil {
			o.builtin(out, left, piece)
		} else if o.apply(out, left, piece); o.cause != nil {
			break
		}
		piece = out
	}
	return piece
}

func (m *machine) spare(n int) []byte {
	if m.buffer == nil {
		m.buffer = layout.Grow(nil, m.body)
	}
	return m.buffer[:n]
}

// apply calls a reduction that is written in Go. out is not left.
func (o *operation) apply(out, left, right []byte) {
	defer func() {
		if o.panicked = recover(); o.panicked != nil {
			o.cause = fmt.Errorf("the reduction panicked: %v", o.panicked)
		}
	}()
	if layout.Address(out) != layout.Address(right) {
		copy(out, right)
	}
	o.custom(out[:len(out):len(out)], left[:len(left):len(left)])
}
