package mpi

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Root is what the root of a collective on an inter-communicator passes as root. The rest of its group pass
// [ProcNull], and the other group passes its rank. The buffers of a rank that passes ProcNull are ignored. In a mixed job
// (see [Init]), an [Ibcast] or [Ireduce] that has such ranks must move at least one element, and under MPICH
// the root of an Ibcast must be rank 0 of its group.
const Root = -3

// Blocks divides the buffer of a v form, such as [Gatherv], into a block for each rank. Both lists count
// elements, and are read before the call returns. The blocks may span up to 2^31-1 elements, and those that
// are written must not overlap. To have the counts worked out, see [AlltoallSlices].
type Blocks struct {
	Counts  []int
	Offsets []int // nil if the blocks lie end to end from the start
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

// Barrier returns when every rank of c has called it.
func (c *Comm) Barrier() error {
	return c.core().Run("Comm.Barrier", &p2p.Call{Kind: libmpi.Barrier})
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() (*Request, error) {
	return request(c.core().Begin("Comm.Ibarrier", &p2p.Call{Kind: libmpi.Barrier}))
}

// Bcast copies the buf of rank root into the buf of every other rank.
func Bcast[T any](c *Comm, buf []T, root int) error {
	return c.core().Run("Bcast", describe(&p2p.Call{}, libmpi.Bcast, buf, nil, nil, nil, root))
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) (*Request, error) {
	return request(c.core().Begin("Ibcast", describe(&p2p.Call{}, libmpi.Bcast, buf, nil, nil, nil, root)))
}

// Gather fills root's dst with every rank's src, in rank order. Other ranks' dst is ignored. It works in place
// if root's src is its own block of dst.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	return c.core().Run("Gather", describe(&p2p.Call{}, libmpi.Gather, dst, nil, src, nil, root))
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Igather", describe(&p2p.Call{}, libmpi.Gather, dst, nil, src, nil, root)))
}

// Gatherv is [Gather] into blocks of different lengths, which only root gives.
func Gatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) error {
	return c.core().Run("Gatherv", describe(&p2p.Call{}, libmpi.Gatherv, dst, &blocks, src, nil, root))
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Igatherv", describe(&p2p.Call{}, libmpi.Gatherv, dst, &blocks, src, nil, root)))
}

// Scatter fills each rank's dst from its block of root's src. Other ranks' src is ignored. It works in place
// if root's dst is its own block of src.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	return c.core().Run("Scatter", describe(&p2p.Call{}, libmpi.Scatter, dst, nil, src, nil, root))
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	return request(c.core().Begin("Iscatter", describe(&p2p.Call{}, libmpi.Scatter, dst, nil, src, nil, root)))
}

// Scatterv is [Scatter] from blocks of different lengths, which only root gives.
func Scatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) error {
	return c.core().Run("Scatterv", describe(&p2p.Call{}, libmpi.Scatterv, dst, nil, src, &blocks, root))
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) (*Request, error) {
	return request(c.core().Begin("Iscatterv", describe(&p2p.Call{}, libmpi.Scatterv, dst, nil, src, &blocks, root)))
}

// Allgather fills every rank's dst with every rank's src, in rank order. It works in place if src is the
// rank's own block of dst.
func Allgather[T any](c *Comm, dst, src []T) error {
	return c.core().Run("Allgather", describe(&p2p.Call{}, libmpi.Allgather, dst, nil, src, nil, 0))
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("Iallgather", describe(&p2p.Call{}, libmpi.Allgather, dst, nil, src, nil, 0)))
}

// Allgatherv is [Allgather] into blocks of different lengths.
func Allgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	return c.core().Run("Allgatherv", describe(&p2p.Call{}, libmpi.Allgatherv, dst, &blocks, src, nil, 0))
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	return request(c.core().Begin("Iallgatherv", describe(&p2p.Call{}, libmpi.Allgatherv, dst, &blocks, src, nil, 0)))
}

// Alltoall sends block j of rank i's src to block i of rank j's dst. It works in place if dst and src are the
// same slice.
func Alltoall[T any](c *Comm, dst, src []T) error {
	return c.core().Run("Alltoall", describe(&p2p.Call{}, libmpi.Alltoall, dst, nil, src, nil, 0))
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	return request(c.core().Begin("Ialltoall", describe(&p2p.Call{}, libmpi.Alltoall, dst, nil, src, nil, 0)))
}

// Alltoallv is [Alltoall] between blocks of different lengths.
func Alltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	return c.core().Run("Alltoallv", describe(&p2p.Call{}, libmpi.Alltoallv, dst, &to, src, &from, 0))
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	return request(c.core().Begin("Ialltoallv", describe(&p2p.Call{}, libmpi.Alltoallv, dst, &to, src, &from, 0)))
}

// AlltoallvInPlace is [Alltoallv] that replaces each block with the one that comes from that rank.
func AlltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) error {
	return c.core().Run("AlltoallvInPlace", describe(&p2p.Call{InPlace: true}, libmpi.Alltoallv, buf, &blocks, buf, &blocks, 0))
}

// IalltoallvInPlace starts an [AlltoallvInPlace].
func IalltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) (*Request, error) {
	return request(c.core().Begin("IalltoallvInPlace", describe(&p2p.Call{InPlace: true}, libmpi.Alltoallv, buf, &blocks, buf, &blocks, 0)))
}
