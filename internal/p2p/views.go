package p2p

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file checks and plans the collectives whose blocks are views. MPI has a datatype for each block only in its
// all-to-alls, so a gather or a scatter is one of those, in which most blocks are empty.

// checkViews is the rest of checkCall for such a collective. It works in place if src must be copied first.
func (c *Comm) checkViews(k *Call, dst, src *side) (inPlace bool, err error) {
	t, size := kinds[k.Kind], k.Layout.Size
	var sources, dests []int
	if t.flow == amongNeighbors {
		sources, dests = c.topology.Sources, c.topology.Dests
	}
	written := t.src != unused || !c.isRoot(k.Root)
	if err := cmp.Or(dst.pick("dst", size, k.DstViews, sources, written), src.pick("src", size, k.SrcViews, dests, false)); err != nil {
		return false, err
	}
	if dst.n > 0 && src.n > 0 && t.flow != amongNeighbors && !c.inter {
		d, s := dst.own(c.rank), src.own(c.rank)
		if d.Size(size) != s.Size(size) {
			return false, fault.Invalid("this rank's block has %d elements in dst and %d in src", d.Size(size)/size, s.Size(size)/size)
		}
		if d.Is(*s) { // it is where it belongs
			*d, *s = layout.Part{}, layout.Part{}
		}
	}
	inPlace = k.Kind == libmpi.Alltoallw && slices.EqualFunc(dst.parts, src.parts, layout.Part.Is)
	switch {
	case inPlace || !layout.Overlap(dst.mem, src.mem):
		if dst.n > 1 {
			err = layout.CheckApart(dst.parts, nil, size)
		}
	default:
		err = layout.CheckApart(dst.parts, src.parts, size)
	}
	return inPlace, err
}

// pick is measure for a side whose blocks are views. If they are those of neighbours, that of a ProcNull is left empty.
func (s *side) pick(name string, elemSize int, views []*layout.View, neighbors []int, written bool) error {
	switch s.form {
	case unused:
		s.mem, s.n, views = nil, 0, nil
	case whole:
		s.n = 1
	}
	if len(views) != s.n {
		return fault.Invalid("%s has %d views, for %d blocks", name, len(views), s.n)
	}
	s.parts = make([]layout.Part, s.n)
	for i, v := range views {
		if neighbors != nil && neighbors[i] == libmpi.ProcNull {
			continue
		}
		mem, err := v.Of(s.mem, elemSize)
		if err == nil && written {
			err = v.Writable()
		}
		if s.form == varied && err != nil {
			return fmt.Errorf("block %d of %s: %w", i, name, err)
		} else if err != nil {
			return err
		}
		s.parts[i] = layout.Part{Mem: mem, View: v.Gapped()}
	}
	if s.form == whole {
		s.count = s.parts[0].Size(elemSize) / elemSize
	}
	return nil
}

// own returns a rank's block for itself.
func (s *side) own(rank int) *layout.Part {
	if s.form == whole {
		rank = 0
	}
	return &s.parts[rank]
}

// detach makes s refer to copies of its blocks, and returns a function that brings those up to date.
func (s *side) detach(elemSize int) (again func()) {
	originals, copies := s.parts, make([]layout.Part, len(s.parts))
	s.mem = layout.Grow(nil, s.size(elemSize))
	for i, part := range originals {
		at := len(s.mem)
		s.mem = s.mem[:at+part.Size(elemSize)]
		copies[i].Mem = s.mem[at:]
	}
	s.parts, again = copies, func() {
		for i, part := range originals {
			layout.Copy(copies[i], part, elemSize)
		}
	}
	again()
	return again
}

// size returns how many bytes s holds.
func (s *side) size(elemSize int) (bytes int) {
	if s.parts == nil {
		return len(s.mem)
	}
	for _, part := range s.parts {
		bytes += part.Size(elemSize)
	}
	return bytes
}

// views chooses the call and the datatypes of a collective whose blocks are views.
func (p *plan) views(c *Comm, k *Call, dst, src *side, inPlace bool) (err error) {
	call, l := &p.first, k.Layout
	if inPlace {
		p.restage = src.detach(l.Size)
	}
	switch k.Kind {
	case libmpi.BcastView:
		var buf layout.Part
		if dst.form != unused {
			buf = dst.parts[0]
		}
		if !k.started && libmpi.Has(libmpi.SegmentsByDatatype) {
			buf, p.unpack = c.packBcast(k, buf)
		}
		call.Kind = libmpi.Bcast
		call.Dst, p.shapes[0], err = libmpi.SideOf(buf, l)
		return err
	case libmpi.NeighborAlltoallw:
		p.placeBlocks(c.topology, k, dst)
	default:
		call.Kind = libmpi.Alltoallw
		dst.spread(k.Root, c.peers)
		src.spread(k.Root, c.peers)
	}
	room := c.mostNeighbors()
	if call.Dst, err = libmpi.SideOfEach(dst.parts, l, room, &p.blockShapes); err == nil {
		call.Src, err = libmpi.SideOfEach(src.parts, l, room, &p.blockShapes)
	}
	return err
}

// spread gives a side of a gather or a scatter a block for each rank.
func (s *side) spread(root, ranks int) {
	if s.form != varied {
		parts := make([]layout.Part, ranks)
		if s.form == whole {
			parts[root] = s.parts[0]
		}
		s.parts = parts
	}
}

// mostNeighbors works around libmpi.ReadsPastTypes. It returns the length of this rank's longer list of neighbours.
func (c *Comm) mostNeighbors() int {
	mu.Lock()
	defer mu.Unlock()
	t, err := c.readTopology(false)
	if err != nil { // it has none
		return 0
	}
	return max(len(t.Sources), len(t.Dests))
}

// packBcast returns a contiguous buffer to take the place of a BcastView's, and what to call once that has been broadcast.
func (c *Comm) packBcast(k *Call, buf layout.Part) (packed layout.Part, unpack func()) {
	switch size := k.Layout.Size; {
	case buf.View == nil:
		return buf, func() {}
	case c.isRoot(k.Root):
		return layout.Part{Mem: buf.Packed(size)}, func() {}
	default:
		packed.Mem = make([]byte, buf.Size(size))
		return packed, func() { layout.Copy(buf, packed, size) }
	}
}

// bcastPacked is runTeam for a BcastView. Teams take contiguous buffers, and other ranks may have called Bcast.
func (c *Comm) bcastPacked(k *Call, buf layout.Part) (done bool, err error) {
	packed, unpack := c.packBcast(k, buf)
	if done, err = c.runTeam(&Call{Kind: libmpi.Bcast, Layout: k.Layout, Dst: packed.Mem, Root: k.Root}); done && err == nil {
		unpack()
	}
	return done, err
}
