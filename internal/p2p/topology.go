package p2p

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Topology is a communicator's grid or graph. Its exported fields never change.
type Topology struct {
	Grid           bool
	Dims           []int
	Periodic       []bool
	Sources, Dests []int // of this rank, in the order of the neighbour collectives' blocks
	Weights        []int // of the sources and then the dests; nil if there are none

	landings [reversed + 1][]int // what landing has worked out
}

// Topology returns c's topology, which must be a grid if one is asked for.
func (c *Comm) Topology(op string, grid bool) (*Topology, error) {
	return Local(c, op, func(libmpi.Handle) (*Topology, error) { return c.readTopology(grid) })
}

// readTopology is Topology with mu held.
func (c *Comm) readTopology(grid bool) (*Topology, error) {
	if c.topology == nil && !c.inter {
		kind, first, second, weights, err := libmpi.CommTopology(c.handle)
		switch {
		case err != nil:
			return nil, err
		case kind == libmpi.Graph:
			c.topology = &Topology{Sources: first, Dests: second, Weights: weights}
		case kind == libmpi.Cartesian:
			c.topology = newGrid(c.rank, first, second)
		}
	}
	switch t := c.topology; {
	case grid && (t == nil || !t.Grid):
		return nil, fault.Invalid("the communicator has no grid; make one with Cartesian")
	case t == nil:
		return nil, fault.Invalid("the communicator has no neighbours; make one with Cartesian or DistGraph")
	}
	return c.topology, nil
}

func newGrid(rank int, dims, periodic []int) *Topology {
	t := &Topology{Grid: true, Dims: dims}
	for _, flag := range periodic {
		t.Periodic = append(t.Periodic, flag != 0)
	}
	for dim := range dims {
		t.Sources = append(t.Sources, t.Step(rank, dim, -1), t.Step(rank, dim, 1))
	}
	t.Dests = t.Sources
	return t
}

// Coords returns where a rank lies in the grid, whose last dimension varies fastest.
func (t *Topology) Coords(rank int) []int {
	coords := make([]int, len(t.Dims))
	for i, dim := range slices.Backward(t.Dims) {
		coords[i], rank = rank%dim, rank/dim
	}
	return coords
}

// Rank is the inverse of Coords. It wraps round periodic dimensions, and gives ProcNull beyond the others.
func (t *Topology) Rank(coords []int) (rank int) {
	for i, dim := range t.Dims {
		at := (coords[i]%dim + dim) % dim
		if at != coords[i] && !t.Periodic[i] {
			return libmpi.ProcNull
		}
		rank = rank*dim + at
	}
	return rank
}

// Step returns the rank that lies some way from another along one dimension.
func (t *Topology) Step(rank, dim, by int) int {
	coords := t.Coords(rank)
	if t.Periodic[dim] {
		by %= t.Dims[dim]
	}
	coords[dim] += by // if this overflows, it is outside the grid all the same
	return t.Rank(coords)
}

// Cartesian makes a grid, and chooses the dimensions that are 0.
func (c *Comm) Cartesian(dims []int, periodic []bool, reorder bool) (*Comm, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	terms := fmt.Sprintf("dims %v, periodic %v, reorder %v", dims, periodic, reorder)
	return c.derive(shapeOf("Comm.Cartesian", terms), func() (_ libmpi.Handle, err error) {
		if len(periodic) != len(dims) {
			return 0, fault.Invalid("there are %d dimensions and %d periodic flags", len(dims), len(periodic))
		}
		fixed := 1
		for _, dim := range dims {
			if dim < 0 || dim > c.size/fixed {
				return 0, fault.Invalid("%d ranks cannot fill the dimensions %v", c.size, dims)
			}
			fixed *= max(dim, 1)
		}
		switch open := slices.Contains(dims, 0); {
		case c.inter:
			return 0, errInter
		case open && c.size%fixed != 0:
			return 0, fault.Invalid("%d ranks do not divide evenly by the dimensions %v", c.size, dims)
		case open:
			if dims, err = libmpi.DimsCreate(c.size, dims); err != nil {
				return 0, err
			}
		}
		return libmpi.CartCreate(c.handle, dims, periodic, reorder)
	})
}

// CartSub splits a grid into those that have only the dimensions to keep.
func (c *Comm) CartSub(keep []bool) (*Comm, error) {
	return c.derive(shapeOf("Comm.CartSub", fmt.Sprint("keep ", keep)), func() (libmpi.Handle, error) {
		mu.Lock()
		t, err := c.readTopology(true)
		mu.Unlock()
		switch {
		case err != nil:
			return 0, err
		case len(keep) != len(t.Dims):
			return 0, fault.Invalid("keep has %d flags, for %d dimensions", len(keep), len(t.Dims))
		}
		h, err := libmpi.CartSub(c.handle, keep)
		if h == 0 && err == nil && libmpi.Has(libmpi.NoEmptySubgrid) {
			mu.Lock()
			defer mu.Unlock()
			return libmpi.CartCreate(libmpi.Self, nil, nil, false)
		}
		return h, err
	})
}

// Graph makes a distributed graph, as libmpi.GraphCreate does.
func (c *Comm) Graph(op string, e libmpi.Edges, reorder bool) (*Comm, error) {
	made, err := c.derive(c.describeGraph(op, e, reorder), func() (libmpi.Handle, error) {
		err := c.checkEdges(e)
		if err == nil && !e.Adjacent && libmpi.Has(libmpi.GraphHangs) {
			e, err = c.distributeEdges(e)
		}
		if err != nil {
			return 0, err
		}
		return c.graphCreate(e, reorder)
	})
	if errors.Is(err, fault.ErrMismatch) { // this rank's own mistake may be the cause, and says more
		err = cmp.Or(fault.Wrap(op, fault.None, c.checkEdges(e)), err)
	}
	return made, err
}

func (c *Comm) checkEdges(e libmpi.Edges) error {
	err := cmp.Or(c.CheckIntra(), checkWeights(e))
	for _, rank := range slices.Concat(e.Sources, e.Dests) {
		err = cmp.Or(err, fault.CheckRank(rank, c.size))
	}
	return err
}

// describeGraph says what the ranks must agree on in making a graph. If they list their own neighbours, both ends of an
// edge must list it, or a neighbour collective would wait for ever.
func (c *Comm) describeGraph(op string, e libmpi.Edges, reorder bool) *audit.Call {
	shape := shapeOf(op, fmt.Sprint("reorder ", reorder))
	mu.Lock()
	defer mu.Unlock()
	if !e.Adjacent || c.usable() != nil || c.audit == nil || c.inter {
		return shape
	}
	count := func(neighbors []int) []audit.Block {
		blocks := make([]audit.Block, c.size)
		for rank := range blocks {
			blocks[rank].Rank = c.worldRank(rank)
		}
		for _, rank := range neighbors {
			if uint(rank) < uint(c.size) { // or else the call refuses it
				blocks[rank].Bytes++
			}
		}
		return blocks
	}
	shape.Blocks, shape.Edges, shape.Out, shape.In = true, true, count(e.Dests), count(e.Sources)
	return shape
}

func checkWeights(e libmpi.Edges) error {
	switch {
	case !e.Weighted:
	case !e.Adjacent && len(e.SourceWeights) != len(e.Sources):
		return fault.Invalid("there are %d edges and %d weights", len(e.Sources), len(e.SourceWeights))
	case e.Adjacent && (len(e.SourceWeights) != len(e.Sources) || len(e.DestWeights) != len(e.Dests)):
		return fault.Invalid("there are %d sources with %d weights, and %d dests with %d",
			len(e.Sources), len(e.SourceWeights), len(e.Dests), len(e.DestWeights))
	}
	for _, weight := range slices.Concat(e.SourceWeights, e.DestWeights) {
		if weight < 0 || weight > math.MaxInt32 {
			return fault.Invalid("the weight %d is outside 0 to %d", weight, math.MaxInt32)
		}
	}
	return nil
}

// graphCreate is libmpi.GraphCreate that works around libmpi.GraphSharesParent.
func (c *Comm) graphCreate(e libmpi.Edges, reorder bool) (libmpi.Handle, error) {
	switch {
	case !libmpi.Has(libmpi.GraphSharesParent):
	case c.AllWeft():
		fresh, err := libmpi.CommSplit(c.handle, 0, c.rank)
		if err != nil {
			return 0, err
		}
		h, err := libmpi.GraphCreate(fresh, e, reorder)
		return h, errors.Join(err, libmpi.CommFree(fresh))
	case e.Adjacent && strings.Contains(libmpi.Version(), " v5."):
		if _, err := c.Topology("", true); err == nil {
			return 0, fault.New(errors.ErrUnsupported, "%s crashes on a graph that is made from a grid; Split the grid first", libmpi.Version())
		}
	}
	return libmpi.GraphCreate(c.handle, e, reorder)
}

// distributeEdges tells each edge to the ranks at its ends, and returns this rank's neighbours.
func (c *Comm) distributeEdges(given libmpi.Edges) (libmpi.Edges, error) {
	type edge struct{ from, to, weight int }
	blocks := make([][]byte, c.size)
	for i, from := range given.Sources {
		e := edge{from: from, to: given.Dests[i]}
		if given.Weighted {
			e.weight = given.SourceWeights[i]
		}
		blocks[from] = append(blocks[from], layout.One(&e)...)
		if e.to != from {
			blocks[e.to] = append(blocks[e.to], layout.One(&e)...)
		}
	}
	blocks, err := c.runSlices(libmpi.Alltoall, 1, new([]byte), blocks, 0, nil)
	own := libmpi.Edges{Adjacent: true, Weighted: given.Weighted}
	for _, block := range blocks {
		for _, e := range layout.Elements[edge](block) {
			if e.to == c.rank {
				own.Sources, own.SourceWeights = append(own.Sources, e.from), append(own.SourceWeights, e.weight)
			}
			if e.from == c.rank {
				own.Dests, own.DestWeights = append(own.Dests, e.to), append(own.DestWeights, e.weight)
			}
		}
	}
	return own, err
}
