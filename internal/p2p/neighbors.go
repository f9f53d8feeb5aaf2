package p2p

import (
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file works around libmpi.MixesUpNeighbors. Where a rank is a neighbour several times, a library may match its
// blocks by the order of the receives alone, and some post those backwards.

// placement is where a library puts the blocks that come from one rank.
type placement uint8

const (
	asSpecified placement = iota
	inOrderSent           // which is wrong in a grid, where what is sent up must arrive from below
	reversed
)

// exchangeForm is one form of the neighbour all-to-all, on one kind of topology.
type exchangeForm struct {
	kind          libmpi.Kind
	grid, started bool
}

// placements is fixed once Weft has first started.
var placements map[exchangeForm]placement

// findPlacements tries each form on a grid and a graph of one rank, which is its own neighbour four times. mu is held.
func findPlacements() error {
	placements = map[exchangeForm]placement{}
	if tolerant { // Open MPI 5 has no such fault, and would warn that a topology may not survive a death
		return nil
	}
	own := make([]int, 4)
	grid, err := libmpi.CartCreate(libmpi.Self, []int{1, 1}, []bool{true, true}, false)
	if err != nil {
		return err
	}
	graph, err := libmpi.GraphCreate(libmpi.Self, libmpi.Edges{Adjacent: true, Sources: own, Dests: own}, false)
	if err != nil {
		return err
	}
	exchanges := [...]libmpi.Kind{libmpi.NeighborAlltoall, libmpi.NeighborAlltoallv, libmpi.NeighborAlltoallw}
	for i := 0; i < 4*len(exchanges) && err == nil; i++ {
		form, comm := exchangeForm{exchanges[i/4], i&1 != 0, i&2 != 0}, graph
		if form.grid {
			comm = grid
		}
		placements[form], err = tryExchange(comm, form)
	}
	return errors.Join(err, libmpi.CommFree(grid), libmpi.CommFree(graph))
}

func tryExchange(comm libmpi.Handle, form exchangeForm) (placement, error) {
	buf := []byte("....0123")
	dst := libmpi.Side{Mem: buf[:4], Count: 1, Type: libmpi.TypeOf(layout.Opaque)}
	switch form.kind {
	case libmpi.NeighborAlltoallv:
		dst.List = []int32{1, 1, 1, 1, 0, 1, 2, 3}
	case libmpi.NeighborAlltoallw: // single bytes need no datatype, so this cannot fail
		dst, _ = libmpi.SideOfEach([]layout.Part{{Mem: buf[:1]}, {Mem: buf[1:2]}, {Mem: buf[2:3]}, {Mem: buf[3:4]}}, byteLayout, 0, nil)
	}
	k := libmpi.Collective{Kind: form.kind, Dst: dst, Src: dst}
	k.Src.Mem = buf[4:]
	dst.Pin(&firstPin)
	defer firstPin.Unpin()
	request, err := k.Call(comm, form.started)
	for request != 0 && err == nil {
		o, done := libmpi.Test(request, false, 1)
		if err = o.Err; done {
			break
		}
	}
	switch got := string(buf[:4]); {
	case got == "3210":
		return reversed, err
	case got == "0123" && form.grid:
		return inOrderSent, err
	}
	return asSpecified, err
}

// landing returns, for each block of dst, the block in which the library would put its data. It is empty if that
// is always the right one. The caller is in a collective on the topology's communicator.
func (t *Topology) landing(p placement) []int {
	if p == asSpecified {
		return nil
	}
	if t.landings[p] == nil {
		blocksOf := map[int][]int{}
		for block, rank := range t.Sources {
			blocksOf[rank] = append(blocksOf[rank], block)
		}
		lands := make([]int, len(t.Sources))
		for rank, blocks := range blocksOf {
			for i, block := range blocks {
				switch sent := t.sentAs(i); {
				case len(blocks) == 1 || rank == libmpi.ProcNull:
					lands[block] = block
				case p == reversed:
					lands[block] = blocks[len(blocks)-1-sent]
				default:
					lands[block] = blocks[sent]
				}
			}
		}
		if slices.IsSorted(lands) {
			lands = []int{}
		}
		t.landings[p] = lands
	}
	return t.landings[p]
}

// sentAs returns which of a neighbour's blocks for this rank belongs in the i-th block from it.
func (t *Topology) sentAs(i int) int {
	if t.Grid {
		return i ^ 1
	}
	return i
}

// placeBlocks sees to it that each block of dst gets its own data. A v or w form can tell the library other places. The
// other form has the blocks moved afterwards, so that the call is the one that a C rank makes.
func (p *plan) placeBlocks(t *Topology, k *Call, dst *side) {
	lands := t.landing(placements[exchangeForm{k.Kind, t.Grid, k.started}])
	switch {
	case len(lands) == 0:
	case dst.parts != nil:
		parts := slices.Clone(dst.parts)
		for block, at := range lands {
			dst.parts[at] = parts[block]
		}
	case dst.form == varied:
		list := slices.Clone(dst.list)
		for block, at := range lands {
			dst.list[at], dst.list[dst.n+at] = list[block], list[dst.n+block]
		}
	default:
		p.misplaced, p.lands = dst.mem, lands
	}
}

// moveBlocks is what placeBlocks has left for the end. Every placement exchanges blocks in pairs.
func (p *plan) moveBlocks() {
	size := len(p.misplaced) / len(p.lands)
	var held [1024]byte
	for block, at := range p.lands {
		a, b := p.misplaced[block*size:][:size], p.misplaced[at*size:][:size]
		for block < at && len(a) > 0 {
			n := copy(held[:], a)
			copy(a, b[:n])
			copy(b, held[:n])
			a, b = a[n:], b[n:]
		}
	}
}
