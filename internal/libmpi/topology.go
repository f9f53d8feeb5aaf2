package libmpi

// #include "weft_mpi.h"
import "C"

import "slices"

// DimsCreate replaces the zeros in dims, so that the grid has size ranks.
func DimsCreate(size int, dims []int) ([]int, error) {
	list := cInts(dims)
	err := failure(C.weft_mpi_dims_create(C.int(size), C.int(len(dims)), &list[0]))
	return goInts(list[:len(dims)]), err
}

func cFlags(flags []bool) *C.int {
	list := make([]C.int, len(flags)+1)
	for i, b := range flags {
		list[i] = flag(b)
	}
	return &list[0]
}

// CartCreate makes a grid. Ranks that it has no room for get the null handle.
func CartCreate(comm Handle, dims []int, periodic []bool, reorder bool) (Handle, error) {
	return made(C.weft_mpi_cart_create(C.weft_handle(comm), C.int(len(dims)), &cInts(dims)[0], cFlags(periodic), flag(reorder)))
}

// CartSub splits a grid into those that have only the dimensions to keep.
func CartSub(comm Handle, keep []bool) (Handle, error) {
	return made(C.weft_mpi_cart_sub(C.weft_handle(comm), cFlags(keep)))
}

// Edges is one rank's part of a graph.
type Edges struct {
	Adjacent       bool // the lists are this rank's neighbours; otherwise they pair up as edges
	Sources, Dests []int
	Weighted       bool
	// The weights go with the two lists. Edges that are not Adjacent have only the first.
	SourceWeights, DestWeights []int
}

// GraphCreate makes a graph.
func GraphCreate(comm Handle, e Edges, reorder bool) (Handle, error) {
	var weights *C.int
	if e.Weighted { // MPI takes any array for an empty list
		weights = &cInts(slices.Concat(e.SourceWeights, e.DestWeights))[0]
	}
	return made(C.weft_mpi_graph_create(C.weft_handle(comm), flag(e.Adjacent),
		C.int(len(e.Sources)), &cInts(e.Sources)[0], C.int(len(e.Dests)), &cInts(e.Dests)[0], weights, flag(reorder)))
}

// Topology is a kind of topology.
type Topology int

// The topologies. MPI's older kind of graph counts as none.
const (
	NoTopology Topology = C.WEFT_NO_TOPOLOGY
	Cartesian  Topology = C.WEFT_CARTESIAN
	Graph      Topology = C.WEFT_GRAPH
)

// CommTopology returns a grid's dimensions and whether each is periodic, or a graph's sources and destinations. If the graph
// has weights, it also returns those of both lists, end to end.
func CommTopology(comm Handle) (kind Topology, first, second, weights []int, err error) {
	r := C.weft_mpi_topology(C.weft_handle(comm))
	if kind = Topology(r.flag); kind == NoTopology {
		return kind, nil, nil, nil, check(r.err)
	}
	a, b, c := make([]C.int, r.source+1), make([]C.int, r.tag+1), make([]C.int, r.source+r.tag+1)
	err = failure(C.weft_mpi_topology_lists(C.weft_handle(comm), r.flag, r.source, &a[0], r.tag, &b[0], &c[0]))
	if r.value != 0 {
		weights = goInts(c[:r.source+r.tag])
	}
	return kind, goInts(a[:r.source]), goInts(b[:r.tag]), weights, err
}
