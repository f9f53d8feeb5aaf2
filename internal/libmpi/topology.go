package libmpi

// #include "weft_mpi.h"
import "C"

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

// GraphCreate makes a graph: from this rank's neighbours if adjacent, or else from the edges that the two
// lists make in pairs.
func GraphCreate(comm Handle, adjacent bool, sources, dests []int, reorder bool) (Handle, error) {
	return made(C.weft_mpi_graph_create(C.weft_handle(comm), flag(adjacent),
		C.int(len(sources)), &cInts(sources)[0], C.int(len(dests)), &cInts(dests)[0], flag(reorder)))
}

// Topology is a kind of topology.
type Topology int

// The topologies. MPI's older kind of graph counts as none.
const (
	NoTopology Topology = C.WEFT_NO_TOPOLOGY
	Cartesian  Topology = C.WEFT_CARTESIAN
	Graph      Topology = C.WEFT_GRAPH
)

// CommTopology returns a grid's dimensions and whether each is periodic, or a graph's sources and destinations.
func CommTopology(comm Handle) (kind Topology, first, second []int, err error) {
	r := C.weft_mpi_topology(C.weft_handle(comm))
	if kind = Topology(r.flag); kind == NoTopology {
		return kind, nil, nil, check(r.err)
	}
	a, b := make([]C.int, r.source+1), make([]C.int, r.tag+1)
	err = failure(C.weft_mpi_topology_lists(C.weft_handle(comm), r.flag, r.source, &a[0], r.tag, &b[0]))
	return kind, goInts(a[:r.source]), goInts(b[:r.tag]), err
}
