package mpi

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Root is MPI_ROOT. In a collective on an inter-communicator, the root passes Root as the argument root. The other
// ranks of its group pass [ProcNull], and their buffers are ignored. The ranks of the other group pass the root's rank.
//
// A mixed job (see [Init]) has two restrictions. An [Ibcast] or [Ireduce] in which some rank passes ProcNull must move
// at least one element. Under MPICH, the root of an Ibcast must be rank 0 of its group.
const Root = -3

// Blocks holds the counts and displacements of a collective such as [Gatherv] or [Alltoallv]. It divides a buffer into
// one block for each rank. Both lists count elements. Even a non-blocking call has read them when it returns.
//
// The blocks may span up to 2^31-1 elements, and those that are received into must not overlap. If only the senders
// know the counts, use [AlltoallSlices] or another of the calls whose names end in Slices.
type Blocks struct {
	Counts  []int // the length of each rank's block
	Offsets []int // where each block starts; nil if the blocks lie end to end from the start of the buffer
}

// describe fills in k, which is too long to return cheaply, for a collective that does not reduce.
func describe[T any](k *p2p.Call, kind libmpi.Kind, dst []T, to *Blocks, src []T, from *Blocks, root int) *p2p.Call {
	k.Kind, k.Root, k.Dst, k.Src = kind, root, layout.Bytes(dst), layout.Bytes(src)
	k.Layout, k.Err = layout.Of[T]()
	if to != nil {
		k.DstBlocks = p2p.Blocks(*to)
	}
	if from != nil {
		k.SrcBlocks = p2p.Blocks(*from)
	}
	return k
}

// Barrier returns when every rank of c has called it, as MPI_Barrier does.
func (c *Comm) Barrier() error {
	return c.core().Run("Comm.Barrier", &p2p.Call{Kind: libmpi.Barrier})
}

// Ibarrier starts a [Comm.Barrier] without waiting for it, as MPI_Ibarrier does. The request completes when every rank
// of c has called Ibarrier.
func (c *Comm) Ibarrier() (*Request, error) {
	return request(c.core().Begin("Comm.Ibarrier", &p2p.Call{Kind: libmpi.Barrier}))
}

// Bcast copies buf from rank root to every other rank, as MPI_Bcast does. It is collective, and buf must have the same
// length on all ranks.
func Bcast[T any](c *Comm, buf []T, root int) error {
	return c.core().Run("Bcast", describe(&p2p.Call{}, libmpi.Bcast, buf, nil, nil, nil, root))
}

// Ibcast starts a [Bcast] without waiting for it, as MPI_Ibcast does. The request owns buf until it has completed.
func Ibcast[T any](c *Comm, buf []T, root int) (*Request, error) {
	return request(c.core().Begin("Ibcast", describe(&p2p.Call{}, libmpi.Bcast, buf, nil, nil, nil, root)))
}

// Gather fills dst on rank root with the src of every rank, in rank order, as MPI_Gather does. It is collective. src
// must have the same length on all ranks, and the root's dst must have exactly c.Size()*len(src) elements. On the other
// ranks dst is ignored. The call works in place if the root's src is its own block of dst.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	return c.core().Run("Gather", describe(&p2p.Call{}, libmpi.Gather, dst, nil, src, nil, root))
}

// Igather starts a [Gather] without waiting for it, as MPI_Igather does. The request owns dst and src until it has
// completed.
func Igather[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Igather", describe(&p2p.Call{}, libmpi.Gather, dst, nil, src, nil, root)))
}

// Gatherv is like [Gather], but the ranks' src may differ in length, as in MPI_Gatherv. blocks says where each rank's
// elements go in dst. Only the root uses dst and blocks. It is collective.
func Gatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) error {
	return c.core().Run("Gatherv", describe(&p2p.Call{}, libmpi.Gatherv, dst, &blocks, src, nil, root))
}

// Igatherv starts a [Gatherv] without waiting for it, as MPI_Igatherv does. The request owns dst and src until it has
// completed.
func Igatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Igatherv", describe(&p2p.Call{}, libmpi.Gatherv, dst, &blocks, src, nil, root)))
}

// Scatter divides src on rank root into equal blocks, and copies block i to dst on rank i, as MPI_Scatter does. It is
// collective. dst must have the same length on all ranks, and the root's src must have exactly c.Size()*len(dst)
// elements. On the other ranks src is ignored. The call works in place if the root's dst is its own block of src.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	return c.core().Run("Scatter", describe(&p2p.Call{}, libmpi.Scatter, dst, nil, src, nil, root))
}

// Iscatter starts a [Scatter] without waiting for it, as MPI_Iscatter does. The request owns dst and src until it has
// completed.
func Iscatter[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Iscatter", describe(&p2p.Call{}, libmpi.Scatter, dst, nil, src, nil, root)))
}

// Scatterv is like [Scatter], but the ranks' dst may differ in length, as in MPI_Scatterv. blocks says where each
// rank's elements lie in src. Only the root uses src and blocks. It is collective.
func Scatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) error {
	return c.core().Run("Scatterv", describe(&p2p.Call{}, libmpi.Scatterv, dst, nil, src, &blocks, root))
}

// Iscatterv starts a [Scatterv] without waiting for it, as MPI_Iscatterv does. The request owns dst and src until it
// has completed.
func Iscatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) (*Request, error) {
	return request(c.core().Begin("Iscatterv", describe(&p2p.Call{}, libmpi.Scatterv, dst, nil, src, &blocks, root)))
}

// Allgather fills dst on every rank with the src of every rank, in rank order, as MPI_Allgather does. It is collective.
// src must have the same length on all ranks, and dst must have exactly c.Size()*len(src) elements. The call works in
// place if src is the rank's own block of dst.
func Allgather[T any](c *Comm, dst, src []T) error {
	return c.core().Run("Allgather", describe(&p2p.Call{}, libmpi.Allgather, dst, nil, src, nil, 0))
}

// Iallgather starts an [Allgather] without waiting for it, as MPI_Iallgather does. The request owns dst and src until
// it has completed.
func Iallgather[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("Iallgather", describe(&p2p.Call{}, libmpi.Allgather, dst, nil, src, nil, 0)))
}

// Allgatherv is like [Allgather], but the ranks' src may differ in length, as in MPI_Allgatherv. blocks says where each
// rank's elements go in dst. It is collective.
func Allgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	return c.core().Run("Allgatherv", describe(&p2p.Call{}, libmpi.Allgatherv, dst, &blocks, src, nil, 0))
}

// Iallgatherv starts an [Allgatherv] without waiting for it, as MPI_Iallgatherv does. The request owns dst and src
// until it has completed.
func Iallgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	return request(c.core().Begin("Iallgatherv", describe(&p2p.Call{}, libmpi.Allgatherv, dst, &blocks, src, nil, 0)))
}

// Alltoall sends block j of src on rank i to block i of dst on rank j, as MPI_Alltoall does. It is collective. The
// buffers must have the same length on all ranks, and each is divided into c.Size() equal blocks. The call works in
// place if dst and src are the same slice.
func Alltoall[T any](c *Comm, dst, src []T) error {
	return c.core().Run("Alltoall", describe(&p2p.Call{}, libmpi.Alltoall, dst, nil, src, nil, 0))
}

// Ialltoall starts an [Alltoall] without waiting for it, as MPI_Ialltoall does. The request owns dst and src until it
// has completed.
func Ialltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("Ialltoall", describe(&p2p.Call{}, libmpi.Alltoall, dst, nil, src, nil, 0)))
}

// Alltoallv is like [Alltoall], but the blocks may differ in length, as in MPI_Alltoallv. from divides src into the
// blocks to send, and to divides dst into the blocks to receive. It is collective. To work in place, use
// [AlltoallvInPlace].
func Alltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	return c.core().Run("Alltoallv", describe(&p2p.Call{}, libmpi.Alltoallv, dst, &to, src, &from, 0))
}

// Ialltoallv starts an [Alltoallv] without waiting for it, as MPI_Ialltoallv does. The request owns dst and src until
// it has completed.
func Ialltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	return request(c.core().Begin("Ialltoallv", describe(&p2p.Call{}, libmpi.Alltoallv, dst, &to, src, &from, 0)))
}

// AlltoallvInPlace is MPI_Alltoallv with MPI_IN_PLACE. It sends block i of buf to rank i, and replaces it with the
// block that rank i sends here, which must have the same length. It is collective, and all ranks must use this form.
func AlltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) error {
	return c.core().Run("AlltoallvInPlace", describe(&p2p.Call{InPlace: true}, libmpi.Alltoallv, buf, &blocks, buf, &blocks, 0))
}

// IalltoallvInPlace starts an [AlltoallvInPlace] without waiting for it. The request owns buf until it has completed.
func IalltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) (*Request, error) {
	return request(c.core().Begin("IalltoallvInPlace", describe(&p2p.Call{InPlace: true}, libmpi.Alltoallv, buf, &blocks, buf, &blocks, 0)))
}
