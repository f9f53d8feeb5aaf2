package mpi

import (
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Cartesian returns a new communicator whose ranks form a grid, as MPI_Cart_create does. They are numbered with the
// last dimension varying fastest. It is collective, and all ranks must pass the same arguments.
//
// dims has the size of each dimension. Sizes that are 0 are chosen as by MPI_Dims_create, so that the grid uses all
// ranks and is as even as possible. If no size is 0, the grid may be smaller than c, and the ranks that are left over
// get nil. periodic says which dimensions wrap round; nil means none. If reorder is true, the library may renumber the
// ranks to suit the network.
func (c *Comm) Cartesian(dims []int, periodic []bool, reorder bool) (*Comm, error) {
	return comm(c.core().Cartesian(dims, periodic, reorder))
}

// CartSub splits a grid into smaller grids, such as its rows, and returns the one that contains this rank, as
// MPI_Cart_sub does. keep has one element for each dimension, which says whether the smaller grids have that dimension.
// If all are false, each rank gets a grid with no dimensions and one rank. It is collective.
func (c *Comm) CartSub(keep ...bool) (*Comm, error) { return comm(c.core().CartSub(keep)) }

// CartDims returns the size of each dimension of a grid, and whether it wraps round, as MPI_Cart_get does. It fails if
// c is not a grid.
func (c *Comm) CartDims() (dims []int, periodic []bool, err error) {
	t, err := c.core().Topology("Comm.CartDims", true)
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(t.Dims), slices.Clone(t.Periodic), nil
}

// CartCoords returns the coordinates of a rank in a grid, as MPI_Cart_coords does.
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

// CartRank returns the rank at the given coordinates of a grid, as MPI_Cart_rank does. It returns [ProcNull] for
// coordinates beyond an edge that does not wrap round.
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

// CartShift returns the ranks that this one receives from and sends to when data is shifted along dimension dim of a
// grid by the given number of steps, as MPI_Cart_shift does. A rank beyond an edge that does not wrap round is
// [ProcNull]. The call does not communicate.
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

// Edge is an edge of a directed graph, which leads from rank From to rank To. See [Comm.DistGraph].
type Edge struct{ From, To int }

// DistGraph returns a new communicator whose ranks form a directed graph, as MPI_Dist_graph_create does. The graph
// consists of the edges that all the ranks pass, and any rank may pass any edge. reorder is as in [Comm.Cartesian]. It
// is collective.
func (c *Comm) DistGraph(edges []Edge, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraph", paired(edges), reorder))
}

func paired(edges []Edge) (list libmpi.Edges) {
	for _, e := range edges {
		list.Sources, list.Dests = append(list.Sources, e.From), append(list.Dests, e.To)
	}
	return list
}

// DistGraphWeighted is like [Comm.DistGraph], but gives edges[i] the weight weights[i], which is from 0 to 2^31-1. If
// reorder is true, the library may place the ends of heavy edges close together. Every rank must call this form, even
// one that passes no edges.
func (c *Comm) DistGraphWeighted(edges []Edge, weights []int, reorder bool) (*Comm, error) {
	list := paired(edges)
	list.Weighted, list.SourceWeights = true, weights
	return comm(c.core().Graph("Comm.DistGraphWeighted", list, reorder))
}

// DistGraphAdjacent is like [Comm.DistGraph], but each rank lists its own neighbours, as in
// MPI_Dist_graph_create_adjacent. sources has the ranks that it receives from, and dests those that it sends to, in the
// order of their blocks in the neighbour collectives. Both ends of an edge must list it. It is collective.
func (c *Comm) DistGraphAdjacent(sources, dests []int, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraphAdjacent", libmpi.Edges{Adjacent: true, Sources: sources, Dests: dests}, reorder))
}

// DistGraphAdjacentWeighted is like [Comm.DistGraphAdjacent], with a weight for each edge as in
// [Comm.DistGraphWeighted]. Both ends of an edge must give it the same weight.
func (c *Comm) DistGraphAdjacentWeighted(sources, sourceWeights, dests, destWeights []int, reorder bool) (*Comm, error) {
	return comm(c.core().Graph("Comm.DistGraphAdjacentWeighted", libmpi.Edges{
		Adjacent: true, Sources: sources, Dests: dests, Weighted: true, SourceWeights: sourceWeights, DestWeights: destWeights,
	}, reorder))
}

// Neighbors returns the ranks that this one receives from and sends to in the neighbour collectives, in the order of
// their blocks. For a graph it corresponds to MPI_Dist_graph_neighbors. For a grid, both lists have two ranks for each
// dimension: the lower neighbour, and then the upper one.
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
