package mpi

import (
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Cartesian returns a new communicator whose ranks form a grid, numbered with the last dimension varying
// fastest. Dimensions that are 0 are chosen to use all ranks, as evenly as can be; otherwise, ranks that are
// left over get nil. periodic says which dimensions wrap round, and may be nil. With reorder, the library may
// renumber the ranks to suit the network. It is collective.
func (c *Comm) Cartesian(dims []int, periodic []bool, reorder bool) (*Comm, error) {
	return comm(c.core().Cartesian(dims, periodic, reorder))
}

// CartSub splits a grid into those that have only the dimensions to keep, such as its rows. If it keeps none, each rank
// gets a grid of no dimension, which has one rank. It is collective.
func (c *Comm) CartSub(keep ...bool) (*Comm, error) { return comm(c.core().CartSub(keep)) }

// CartDims returns the dimensions of a grid, and which of them wrap round.
func (c *Comm) CartDims() (dims []int, periodic []bool, err error) {
	t, err := c.core().Topology("Comm.CartDims", true)
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(t.Dims), slices.Clone(t.Periodic), nil
}

// CartCoords returns where a rank lies in a grid.
func (c *Comm) CartCoords(rank int) ([]int, error) {
	const op = "Comm.CartCoords"
	t, err := c.core().Topology(op, true)
	if err == nil {
		err = fault.Wrap(op, fault.None, fault.CheckRank(rank, c.Size()))
	}
	if err != nil {
		return nil, err
	}
	return t.Coords(rank), nil
}

// CartRank returns the rank at a place in a grid, which is [ProcNull] beyond an edge that does not wrap round.
func (c *Comm) CartRank(coords ...int) (int, error) {
	const op = "Comm.CartRank"
	t, err := c.core().Topology(op, true)
	if err == nil && len(coords) != len(t.Dims) {
		err = fault.Wrap(op, fault.None, fault.Invalid("there are %d coordinates, for %d dimensions", len(coords), len(t.Dims)))
	}
	if err != nil {
		return ProcNull, err
	}
	return t.Rank(coords), nil
}

// CartShift returns the ranks that this one receives from and sends to, when data moves some steps along one
// dimension of a grid. Either may be [ProcNull].
func (c *Comm) CartShift(dim, steps int) (source, dest int, err error) {
	const op = "Comm.CartShift"
	t, err := c.core().Topology(op, true)
	if err == nil && uint(dim) >= uint(len(t.Dims)) {
		err = fault.Wrap(op, fault.None, fault.Invalid("dimension %d is outside 0 to %d", dim, len(t.Dims)-1))
	}
	if err != nil {
		return ProcNull, ProcNull, err
	}
	return t.Step(c.Rank(), dim, -steps), t.Step(c.Rank(), dim, steps), nil
}

// Edge leads from one rank to another.
type Edge struct{ From, To int }

// DistGraph returns a new communicator whose ranks form a directed graph, of the edges that all ranks pass.
// Any rank may pass any edge. reorder is as in [Comm.Cartesian]. It is collective.
func (c *Comm) DistGraph(edges []Edge, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraph", paired(edges), reorder))
}

func paired(edges []Edge) (list libmpi.Edges) {
	for _, e := range edges {
		list.Sources, list.Dests = append(list.Sources, e.From), append(list.Dests, e.To)
	}
	return list
}

// DistGraphWeighted is [Comm.DistGraph] with a weight for each edge, from 0 to 2^31-1. With reorder, the library may
// place the ends of heavy edges close together. Every rank must call this form, even one that passes no edges.
func (c *Comm) DistGraphWeighted(edges []Edge, weights []int, reorder bool) (*Comm, error) {
	list := paired(edges)
	list.Weighted, list.SourceWeights = true, weights
	return comm(c.core().Graph("Comm.DistGraphWeighted", list, reorder))
}

// DistGraphAdjacent is [Comm.DistGraph] in which each rank passes its own neighbours, and so fixes their order.
// Both ends of an edge must list it.
func (c *Comm) DistGraphAdjacent(sources, dests []int, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraphAdjacent", libmpi.Edges{Adjacent: true, Sources: sources, Dests: dests}, reorder))
}

// DistGraphAdjacentWeighted is [Comm.DistGraphAdjacent] with weights, as in [Comm.DistGraphWeighted]. Both ends of an edge
// must give it the same weight.
func (c *Comm) DistGraphAdjacentWeighted(sources, sourceWeights, dests, destWeights []int, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraphAdjacentWeighted", libmpi.Edges{
		Adjacent: true, Sources: sources, Dests: dests, Weighted: true, SourceWeights: sourceWeights, DestWeights: destWeights,
	}, reorder))
}

// Neighbors returns the ranks that the neighbour collectives receive from and send to, in the order of their
// blocks. In a grid, both lists have the rank below and then the one above in each dimension.
func (c *Comm) Neighbors() (sources, dests []int, err error) {
	t, err := c.core().Topology("Comm.Neighbors", false)
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(t.Sources), slices.Clone(t.Dests), nil
}

// NeighborWeights returns the weights of the edges that [Comm.Neighbors] lists, in the same order. Both lists are nil for a
// grid, and for a graph that was made without weights.
func (c *Comm) NeighborWeights() (sources, dests []int, err error) {
	t, err := c.core().Topology("Comm.NeighborWeights", false)
	if err != nil || t.Weights == nil {
		return nil, nil, err
	}
	return slices.Clone(t.Weights[:len(t.Sources)]), slices.Clone(t.Weights[len(t.Sources):]), nil
}
