package mpi

import "github.com/weft-hpc/weft/internal/native"

// NeighborAllgather sends src to each destination that [Comm.Neighbors] lists, and fills a block of dst from
// each source. Like the other neighbour collectives, it leaves the block of a [ProcNull] as it is, and does not
// work in place.
func NeighborAllgather[T any](c *Comm, dst, src []T) error {
	k := call(native.NeighborAllgather, dst, nil, src, nil, 0)
	return c.core().Run("NeighborAllgather", &k)
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](c *Comm, dst, src []T) (*Request, error) {
	k := call(native.NeighborAllgather, dst, nil, src, nil, 0)
	return request(c.core().Begin("IneighborAllgather", &k))
}

// NeighborAllgatherv is [NeighborAllgather] into blocks of different lengths.
func NeighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	k := call(native.NeighborAllgatherv, dst, &blocks, src, nil, 0)
	return c.core().Run("NeighborAllgatherv", &k)
}

// IneighborAllgatherv starts a [NeighborAllgatherv].
func IneighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	k := call(native.NeighborAllgatherv, dst, &blocks, src, nil, 0)
	return request(c.core().Begin("IneighborAllgatherv", &k))
}

// NeighborAlltoall is [NeighborAllgather] with a block of src for each destination. In a grid, what is sent
// up a dimension arrives in the block from below.
func NeighborAlltoall[T any](c *Comm, dst, src []T) error {
	k := call(native.NeighborAlltoall, dst, nil, src, nil, 0)
	return c.core().Run("NeighborAlltoall", &k)
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	k := call(native.NeighborAlltoall, dst, nil, src, nil, 0)
	return request(c.core().Begin("IneighborAlltoall", &k))
}

// NeighborAlltoallv is [NeighborAlltoall] between blocks of different lengths. dst and src may be one array, if
// no block of dst overlaps another block.
func NeighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	k := call(native.NeighborAlltoallv, dst, &to, src, &from, 0)
	return c.core().Run("NeighborAlltoallv", &k)
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	k := call(native.NeighborAlltoallv, dst, &to, src, &from, 0)
	return request(c.core().Begin("IneighborAlltoallv", &k))
}
