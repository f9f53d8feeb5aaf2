package mpi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

func reduction[T any](k *p2p.Call, kind libmpi.Kind, dst, src []T, from *Blocks, op Op[T], root int) *p2p.Call {
	k.Reducer = op.reducer()
	return describe(k, kind, dst, nil, src, from, root)
}

// Allreduce combines the src of all ranks with op, element by element, and stores the result in dst on every rank, as
// MPI_Allreduce does. It is collective, and dst and src must have the same length on all ranks. The call works in place
// if dst and src are the same slice.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Allreduce", reduction(&p2p.Call{}, libmpi.Allreduce, dst, src, nil, op, 0))
}

// Iallreduce starts an [Allreduce] without waiting for it, as MPI_Iallreduce does. The request owns dst and src until
// it has completed.
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iallreduce", reduction(&p2p.Call{}, libmpi.Allreduce, dst, src, nil, op, 0)))
}

// AllreduceOne is like [Allreduce], for a single element. It combines the v of all ranks with op, and returns the
// result on every rank. It is collective.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (T, error) {
	buf := []T{v, v}
	return only(buf, c.core().Run("AllreduceOne", reduction(&p2p.Call{}, libmpi.Allreduce, buf[:1], buf[1:], nil, op, 0)))
}

// Reduce is like [Allreduce], but only rank root gets the result, as in MPI_Reduce. On the other ranks dst is ignored.
// It is collective, and works in place if the root's dst and src are the same slice.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	return c.core().Run("Reduce", reduction(&p2p.Call{}, libmpi.Reduce, dst, src, nil, op, root))
}

// Ireduce starts a [Reduce] without waiting for it, as MPI_Ireduce does. The request owns dst and src until it has
// completed.
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) (*Request, error) {
	return request(c.core().Begin("Ireduce", reduction(&p2p.Call{}, libmpi.Reduce, dst, src, nil, op, root)))
}

// Scan computes an inclusive prefix reduction, as MPI_Scan does: on rank i, dst gets the result of combining the src of
// ranks 0 to i. It is collective, and works in place if dst and src are the same slice.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Scan", reduction(&p2p.Call{}, libmpi.Scan, dst, src, nil, op, 0))
}

// Iscan starts a [Scan] without waiting for it, as MPI_Iscan does. The request owns dst and src until it has completed.
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iscan", reduction(&p2p.Call{}, libmpi.Scan, dst, src, nil, op, 0)))
}

// Exscan computes an exclusive prefix reduction, as MPI_Exscan does: on rank i, dst gets the result of combining the
// src of ranks 0 to i-1. On rank 0, dst is left unchanged. It is collective, and works in place if dst and src are the
// same slice.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Exscan", reduction(&p2p.Call{}, libmpi.Exscan, dst, src, nil, op, 0))
}

// Iexscan starts an [Exscan] without waiting for it, as MPI_Iexscan does. The request owns dst and src until it has
// completed.
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iexscan", reduction(&p2p.Call{}, libmpi.Exscan, dst, src, nil, op, 0)))
}

// ReduceScatter combines the src of all ranks with op, divides the result into equal blocks, and stores block i in dst
// on rank i. It corresponds to MPI_Reduce_scatter_block, and is collective. src must have exactly c.Size()*len(dst)
// elements.
//
// The call works in place if dst is the start of src. The rest of src is undefined afterwards.
func ReduceScatter[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("ReduceScatter", reduction(&p2p.Call{}, libmpi.ReduceScatter, dst, src, nil, op, 0))
}

// IreduceScatter starts a [ReduceScatter] without waiting for it, as MPI_Ireduce_scatter_block does. The request owns
// dst and src until it has completed.
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("IreduceScatter", reduction(&p2p.Call{}, libmpi.ReduceScatter, dst, src, nil, op, 0)))
}

// ReduceScatterv is like [ReduceScatter], but rank i gets counts[i] elements of the result. It corresponds to
// MPI_Reduce_scatter, and is collective. All ranks must pass the same counts.
func ReduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return c.core().Run("ReduceScatterv", reduction(&p2p.Call{}, libmpi.ReduceScatterv, dst, src, &Blocks{Counts: counts}, op, 0))
}

// IreduceScatterv starts a [ReduceScatterv] without waiting for it, as MPI_Ireduce_scatter does. The request owns dst
// and src until it has completed.
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) (*Request, error) {
	return request(c.core().Begin("IreduceScatterv", reduction(&p2p.Call{}, libmpi.ReduceScatterv, dst, src, &Blocks{Counts: counts}, op, 0)))
}
