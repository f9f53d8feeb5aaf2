package mpi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// NeighborAllgather sends src to each destination that [Comm.Neighbors] lists, and fills a block of dst from
// each source. Like the other neighbour collectives, it leaves the block of a [ProcNull] as it is, and does not
// work in place.
func NeighborAllgather[T any](c *Comm, dst, src []T) error {
	return c.core().Run("NeighborAllgather", describe(&p2p.Call{}, libmpi.NeighborAllgather, dst, nil, src, nil, 0))
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAllgather", describe(&p2p.Call{}, libmpi.NeighborAllgather, dst, nil, src, nil, 0)))
}

// NeighborAllgatherv is [NeighborAllgather] into blocks of different lengths.
func NeighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	return c.core().Run("NeighborAllgatherv", describe(&p2p.Call{}, libmpi.NeighborAllgatherv, dst, &blocks, src, nil, 0))
}

// IneighborAllgatherv starts a [NeighborAllgatherv].
func IneighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAllgatherv", describe(&p2p.Call{}, libmpi.NeighborAllgatherv, dst, &blocks, src, nil, 0)))
}

// NeighborAlltoall is [NeighborAllgather] with a block of src for each destination. In a grid, what is sent
// up a dimension arrives in the block from below. In a graph, the blocks that one rank sends another keep their order.
func NeighborAlltoall[T any](c *Comm, dst, src []T) error {
	return c.core().Run("NeighborAlltoall", describe(&p2p.Call{}, libmpi.NeighborAlltoall, dst, nil, src, nil, 0))
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoall", describe(&p2p.Call{}, libmpi.NeighborAlltoall, dst, nil, src, nil, 0)))
}

// NeighborAlltoallv is [NeighborAlltoall] between blocks of different lengths. dst and src may be one array, if
// no block of dst overlaps another block.
func NeighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	return c.core().Run("NeighborAlltoallv", describe(&p2p.Call{}, libmpi.NeighborAlltoallv, dst, &to, src, &from, 0))
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoallv", describe(&p2p.Call{}, libmpi.NeighborAlltoallv, dst, &to, src, &from, 0)))
}
