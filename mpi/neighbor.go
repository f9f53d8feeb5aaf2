package mpi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// NeighborAllgather sends src to each of this rank's destinations, and receives one block of dst from each of its
// sources, as MPI_Neighbor_allgather does. c must be a grid or a graph, and [Comm.Neighbors] lists the sources in the
// order of the blocks. It is collective over all of c.
//
// In this and the other neighbour collectives, the block of a neighbour that is [ProcNull] is left unchanged. None of
// them works in place.
func NeighborAllgather[T any](c *Comm, dst, src []T) error {
	return c.core().Run("NeighborAllgather", describe(&p2p.Call{}, libmpi.NeighborAllgather, dst, nil, src, nil, 0))
}

// IneighborAllgather starts a [NeighborAllgather] without waiting for it, as MPI_Ineighbor_allgather does. The request
// owns dst and src until it has completed.
func IneighborAllgather[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAllgather", describe(&p2p.Call{}, libmpi.NeighborAllgather, dst, nil, src, nil, 0)))
}

// NeighborAllgatherv is like [NeighborAllgather], but the blocks may differ in length, as in MPI_Neighbor_allgatherv.
// blocks says where each source's elements go in dst. It is collective.
func NeighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	return c.core().Run("NeighborAllgatherv", describe(&p2p.Call{}, libmpi.NeighborAllgatherv, dst, &blocks, src, nil, 0))
}

// IneighborAllgatherv starts a [NeighborAllgatherv] without waiting for it, as MPI_Ineighbor_allgatherv does. The
// request owns dst and src until it has completed.
func IneighborAllgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAllgatherv", describe(&p2p.Call{}, libmpi.NeighborAllgatherv, dst, &blocks, src, nil, 0)))
}

// NeighborAlltoall is like [NeighborAllgather], but divides src into equal blocks and sends one to each destination, as
// MPI_Neighbor_alltoall does. It is collective.
//
// In a grid, the block that a rank sends to its upper neighbour in some dimension arrives in that neighbour's block for
// the lower one. In a graph with several edges from one rank to another, their blocks arrive in the order in which they
// were sent.
func NeighborAlltoall[T any](c *Comm, dst, src []T) error {
	return c.core().Run("NeighborAlltoall", describe(&p2p.Call{}, libmpi.NeighborAlltoall, dst, nil, src, nil, 0))
}

// IneighborAlltoall starts a [NeighborAlltoall] without waiting for it, as MPI_Ineighbor_alltoall does. The request
// owns dst and src until it has completed.
func IneighborAlltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoall", describe(&p2p.Call{}, libmpi.NeighborAlltoall, dst, nil, src, nil, 0)))
}

// NeighborAlltoallv is like [NeighborAlltoall], but the blocks may differ in length, as in MPI_Neighbor_alltoallv. from
// divides src among the destinations, and to divides dst among the sources. dst and src may be the same slice, if no
// block of dst overlaps any other block. It is collective.
func NeighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	return c.core().Run("NeighborAlltoallv", describe(&p2p.Call{}, libmpi.NeighborAlltoallv, dst, &to, src, &from, 0))
}

// IneighborAlltoallv starts a [NeighborAlltoallv] without waiting for it, as MPI_Ineighbor_alltoallv does. The request
// owns dst and src until it has completed.
func IneighborAlltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	return request(c.core().Begin("IneighborAlltoallv", describe(&p2p.Call{}, libmpi.NeighborAlltoallv, dst, &to, src, &from, 0)))
}
