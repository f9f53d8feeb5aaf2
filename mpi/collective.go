package mpi

import (
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// Root is what the root of a collective on an inter-communicator passes as root. The rest of its group pass
// [ProcNull], and the other group passes its rank.
const Root = -3

// Blocks divides the buffer of a v form, such as [Gatherv], into a block for each rank. Both lists count
// elements, and are read before the call returns. The blocks may span up to 2^31-1 elements, and those that
// are written must not overlap. To have the counts worked out, see [AlltoallSlices].
type Blocks struct {
	Counts  []int
	Offsets []int // nil if the blocks lie end to end from the start
}

func (b *Blocks) core() engine.Blocks {
	if b == nil {
		return engine.Blocks{}
	}
	return engine.Blocks(*b)
}

// call describes a collective that does not reduce.
func call[T any](kind native.Kind, dst []T, to *Blocks, src []T, from *Blocks, root int) engine.Call {
	l, err := layout.Of[T]()
	return engine.Call{
		Kind: kind, Layout: l, Err: err, Root: root,
		Dst: layout.Bytes(dst), DstBlocks: to.core(), Src: layout.Bytes(src), SrcBlocks: from.core(),
	}
}

// Barrier returns when every rank of c has called it.
func (c *Comm) Barrier() error {
	return c.core().Run("Comm.Barrier", &engine.Call{Kind: native.Barrier})
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() (*Request, error) {
	return request(c.core().Begin("Comm.Ibarrier", &engine.Call{Kind: native.Barrier}))
}

// Bcast copies the buf of rank root into the buf of every other rank.
func Bcast[T any](c *Comm, buf []T, root int) error {
	k := call(native.Bcast, buf, nil, nil, nil, root)
	return c.core().Run("Bcast", &k)
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) (*Request, error) {
	k := call(native.Bcast, buf, nil, nil, nil, root)
	return request(c.core().Begin("Ibcast", &k))
}

// Gather fills root's dst with every rank's src, in rank order. Other ranks' dst is ignored. It works in place
// if root's src is its own block of dst.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	k := call(native.Gather, dst, nil, src, nil, root)
	return c.core().Run("Gather", &k)
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	k := call(native.Gather, dst, nil, src, nil, root)
	return request(c.core().Begin("Igather", &k))
}

// Gatherv is [Gather] into blocks of different lengths, which only root gives.
func Gatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) error {
	k := call(native.Gatherv, dst, &blocks, src, nil, root)
	return c.core().Run("Gatherv", &k)
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, blocks Blocks, src []T, root int) (*Request, error) {
	k := call(native.Gatherv, dst, &blocks, src, nil, root)
	return request(c.core().Begin("Igatherv", &k))
}

// Scatter fills each rank's dst from its block of root's src. Other ranks' src is ignored. It works in place
// if root's dst is its own block of src.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	k := call(native.Scatter, dst, nil, src, nil, root)
	return c.core().Run("Scatter", &k)
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) (*Request, error) {
	k := call(native.Scatter, dst, nil, src, nil, root)
	return request(c.core().Begin("Iscatter", &k))
}

// Scatterv is [Scatter] from blocks of different lengths, which only root gives.
func Scatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) error {
	k := call(native.Scatterv, dst, nil, src, &blocks, root)
	return c.core().Run("Scatterv", &k)
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) (*Request, error) {
	k := call(native.Scatterv, dst, nil, src, &blocks, root)
	return request(c.core().Begin("Iscatterv", &k))
}

// Allgather fills every rank's dst with every rank's src, in rank order. It works in place if src is the
// rank's own block of dst.
func Allgather[T any](c *Comm, dst, src []T) error {
	k := call(native.Allgather, dst, nil, src, nil, 0)
	return c.core().Run("Allgather", &k)
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) (*Request, error) {
	k := call(native.Allgather, dst, nil, src, nil, 0)
	return request(c.core().Begin("Iallgather", &k))
}

// Allgatherv is [Allgather] into blocks of different lengths.
func Allgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) error {
	k := call(native.Allgatherv, dst, &blocks, src, nil, 0)
	return c.core().Run("Allgatherv", &k)
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, blocks Blocks, src []T) (*Request, error) {
	k := call(native.Allgatherv, dst, &blocks, src, nil, 0)
	return request(c.core().Begin("Iallgatherv", &k))
}

// Alltoall sends block j of rank i's src to block i of rank j's dst. It works in place if dst and src are the
// same slice.
func Alltoall[T any](c *Comm, dst, src []T) error {
	k := call(native.Alltoall, dst, nil, src, nil, 0)
	return c.core().Run("Alltoall", &k)
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) (*Request, error) {
	k := call(native.Alltoall, dst, nil, src, nil, 0)
	return request(c.core().Begin("Ialltoall", &k))
}

// Alltoallv is [Alltoall] between blocks of different lengths.
func Alltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) error {
	k := call(native.Alltoallv, dst, &to, src, &from, 0)
	return c.core().Run("Alltoallv", &k)
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, to Blocks, src []T, from Blocks) (*Request, error) {
	k := call(native.Alltoallv, dst, &to, src, &from, 0)
	return request(c.core().Begin("Ialltoallv", &k))
}

// AlltoallvInPlace is [Alltoallv] that replaces each block with the one that comes from that rank.
func AlltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) error {
	k := call(native.Alltoallv, buf, &blocks, buf, &blocks, 0)
	k.InPlace = true
	return c.core().Run("AlltoallvInPlace", &k)
}

// IalltoallvInPlace starts an [AlltoallvInPlace].
func IalltoallvInPlace[T any](c *Comm, buf []T, blocks Blocks) (*Request, error) {
	k := call(native.Alltoallv, buf, &blocks, buf, &blocks, 0)
	k.InPlace = true
	return request(c.core().Begin("IalltoallvInPlace", &k))
}
