package collective

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/scratch"
)

// A plan is rounds of moves. The moves of a round go on side by side, each piece by piece. Unless the call is loose, every
// plan makes each rank's end depend on every other's start, so an operation succeeds nowhere unless all have called it alike.

// splitFrom is the traffic in one round of an all-reduce from which each rank reduces only a part.
const splitFrom = 16 << 10

// move takes pieces from some lanes and from own, combines them if there are several, and gives the result to dst
// and to other lanes.
type move struct {
	own, dst     []byte
	ins, outs    []use
	size         int
	pieces, done int
	ownAt        int  // how many of ins come before own, or absent
	behind       bool // it overwrites what the move before it sends
	last         bool // of its round
}

const absent = -1

// use is a move's tickets in a lane.
type use struct {
	lane  *scratch.Lane
	first scratch.Ticket
}

type lanes = []*scratch.Lane

// add appends a move of size bytes.
func (o *operation) add(size int, ins, outs lanes) *move {
	pieces := 1
	if size > o.piece {
		pieces = (size + o.piece - 1) / o.piece
	}
	start := len(o.uses)
	for _, l := range ins {
		o.uses = append(o.uses, use{l, l.ReserveIn(pieces)})
	}
	for _, l := range outs {
		o.uses = append(o.uses, use{l, l.ReserveOut(pieces)})
	}
	o.moves = append(o.moves, move{})
	m, uses := &o.moves[len(o.moves)-1], o.uses[start:]
	m.ins, m.outs, m.size, m.pieces, m.ownAt = uses[:len(ins)], uses[len(ins):], size, pieces, absent
	return m
}

func (o *operation) send(buf []byte, to lanes) {
	if len(to) > 0 {
		m := o.add(len(buf), nil, to)
		m.own, m.ownAt = buf, 0
	}
}

// pass receives buf from one lane and forwards it, or without that lane sends it.
func (o *operation) pass(buf []byte, from, to lanes) {
	if len(from) == 0 {
		o.send(buf, to)
	} else {
		o.add(len(buf), from, to).dst = buf
	}
}

// fold combines what comes with own, at the given place, for a parent or else for dst.
func (o *operation) fold(dst, own []byte, ownAt int, from, to lanes) *move {
	m := o.add(len(own), from, to)
	if m.own, m.ownAt = own, ownAt; len(to) == 0 {
		m.dst = dst
	}
	return m
}

func (o *operation) endRound() {
	if len(o.moves) > 0 {
		o.moves[len(o.moves)-1].last = true
	}
}

// config returns that of the operation's present stage.
func (o *operation) config() scratch.Config {
	c := scratch.Config{Kind: dissemination}
	switch o.Kind {
	case Bcast, Reduce, Gather, Scatter:
		c = scratch.Config{Kind: tree, Variant: o.Root}
	case Alltoall:
		c = scratch.Config{Kind: swaps, Variant: o.stage}
	}
	if o.ordered {
		c.Kind += inOrder
	}
	return c
}

// plan reserves the lanes for the operation's present stage.
func (o *operation) plan(s *shape, r *role, all lanes) {
	o.moves, o.uses, o.at = o.moves[:0], o.uses[:0], 0
	parent, children, peers := all[:r.parents], all[r.parents:][:len(r.children)], all[r.parents+len(r.children):]
	switch o.Kind {
	case Bcast:
		o.sweepUp(parent, children)
		o.pass(o.Dst, parent, children)
	case Scatter:
		o.sweepUp(parent, children)
		o.blocks(s, r, parent, children)
	case Reduce:
		o.fold(o.Dst, o.Src, r.before, children, parent)
		o.sweepDown(parent, children)
	case Gather:
		o.blocks(s, r, parent, children)
		o.sweepDown(parent, children)
	case Allgather:
		o.allgather(s, r, parent, children, peers)
		o.pass(o.Dst, parent, children)
	case Alltoall:
		o.alltoall(s, peers)
	default:
		sofar := o.Src
		if len(parent)+len(children) > 0 || len(peers) == 0 {
			o.fold(o.Dst, o.Src, 0, children, parent)
			o.endRound()
			sofar = o.Dst
		}
		if len(peers) > 0 {
			o.allreduce(s, 0, o.Dst, sofar, peers)
		}
		o.pass(o.Dst, parent, children)
	}
	o.endRound()
}

// sweepUp tells the root that all have come.
func (o *operation) sweepUp(parent, children lanes) {
	if !o.loose {
		o.fold(nil, nil, 0, children, parent)
		o.endRound()
	}
}

// sweepDown tells all that the root has come.
func (o *operation) sweepDown(parent, children lanes) {
	if !o.loose {
		o.endRound()
		o.pass(nil, parent, children)
	}
}

func (o *operation) block(buf []byte, member int32) []byte {
	return buf[int(member)*o.bytes:][:o.bytes]
}

// blocks moves those of a gather up the tree, or those of a scatter down. Ranks between pass them from slot to slot.
func (o *operation) blocks(s *shape, r *role, parent, children lanes) {
	child := 0
	for place := r.subtree.lo; place < r.subtree.hi; place++ {
		var below lanes
		if place != s.self {
			if !r.children[child].has(place) {
				child++
			}
			below = children[child:][:1]
		}
		from, to, src, dst := below, parent, o.Src, o.Dst
		if o.Kind == Scatter {
			if from, to = parent, below; len(parent) == 0 {
				src = o.block(src, s.order[place])
			}
		} else if len(parent) == 0 {
			dst = o.block(dst, s.order[place])
		}
		m := o.add(o.bytes, from, to)
		if len(from) == 0 {
			m.own, m.ownAt = src, 0
		}
		if len(to) == 0 {
			m.dst = dst
		}
	}
}

// allreduce does the rounds from one on. For a long buffer, each rank of a round takes one part through the later
// rounds, and then gives it to the others. Either way, each element is combined in the same order.
func (o *operation) allreduce(s *shape, i int, dst, src []byte, peers lanes) {
	r := s.round(i)
	peers, later := peers[:r.radix-1], peers[r.radix-1:]
	if len(src)*len(peers) < splitFrom || r.radix == 2 && len(later) == 0 {
		o.send(src, peers)
		o.fold(dst, src, r.digit, peers, nil).behind = layout.Overlap(dst, src)
		if o.endRound(); len(later) > 0 {
			o.allreduce(s, i+1, dst, dst, later)
		}
		return
	}
	part := func(buf []byte, digit int) []byte {
		n := len(buf) / o.Layout.Size
		return buf[n*digit/r.radix*o.Layout.Size : n*(digit+1)/r.radix*o.Layout.Size]
	}
	for j := range peers {
		o.send(part(src, r.other(j)), peers[j:][:1])
	}
	mine := part(dst, r.digit)
	o.fold(mine, part(src, r.digit), r.digit, peers, nil)
	if o.endRound(); len(later) > 0 {
		o.allreduce(s, i+1, mine, mine, later)
	}
	o.send(mine, peers)
	for j := range peers {
		o.pass(part(dst, r.other(j)), peers[j:][:1], nil)
	}
	o.endRound()
}

// stretch moves the blocks of some places between lanes and Dst, joining those that lie together there.
func (o *operation) stretch(s *shape, places span, from, to lanes) {
	for lo := places.lo; lo < places.hi; {
		hi := lo + 1
		for hi < places.hi && s.order[hi] == s.order[hi-1]+1 {
			hi++
		}
		o.pass(o.Dst[int(s.order[lo])*o.bytes:][:(hi-lo)*o.bytes], from, to)
		lo = hi
	}
}

// allgather collects all blocks at the cells' leaders.
func (o *operation) allgather(s *shape, r *role, parent, children, peers lanes) {
	o.fold(o.block(o.Dst, s.order[s.self]), o.Src, 0, nil, nil)
	for i, places := range r.children {
		o.stretch(s, places, children[i:][:1], nil)
	}
	o.endRound()
	if len(parent) > 0 {
		o.stretch(s, r.subtree, nil, parent)
		o.endRound()
		return
	}
	for i := range s.radices {
		r := s.round(i)
		held := func(digit int) span {
			first := s.cell - s.cell%r.stride + (digit-r.digit)*r.stride
			return s.cellSpan(first, first+r.stride)
		}
		o.stretch(s, held(r.digit), nil, peers[:r.radix-1])
		for j := range r.radix - 1 {
			o.stretch(s, held(r.other(j)), peers[j:][:1], nil)
		}
		o.endRound()
		peers = peers[r.radix-1:]
	}
}

func (o *operation) alltoall(s *shape, peers lanes) {
	for i, l := range peers {
		o.send(o.block(o.Src, int32(l.Peer)), peers[i:][:1])
		o.pass(o.block(o.Dst, int32(l.Peer)), peers[i:][:1], nil)
		o.moves[len(o.moves)-1].behind = layout.Overlap(o.Dst, o.Src)
	}
	if self := s.order[s.self]; o.stage == 0 {
		o.fold(o.block(o.Dst, self), o.block(o.Src, self), 0, nil, nil)
	}
}
