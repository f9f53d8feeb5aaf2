package mpi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

func reduction[T any](k *p2p.Call, kind libmpi.Kind, dst, src []T, from *Blocks, op Op[T], root int) *p2p.Call {
	k.Reducer = op.reducer()
	return describe(k, kind, dst, nil, src, from, root)
}

// Allreduce sets dst[i], on every rank, to the reduction of all ranks' src[i]. It works in place if dst and
// src are the same slice, as do [Reduce], [Scan] and [Exscan].
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Allreduce", reduction(&p2p.Call{}, libmpi.Allreduce, dst, src, nil, op, 0))
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iallreduce", reduction(&p2p.Call{}, libmpi.Allreduce, dst, src, nil, op, 0)))
}

// AllreduceOne returns the reduction of every rank's v.
func AllreduceOne[T any](c *Comm, v T, op Op[T]) (T, error) {
	buf := []T{v, v}
	return only(buf, c.core().Run("AllreduceOne", reduction(&p2p.Call{}, libmpi.Allreduce, buf[:1], buf[1:], nil, op, 0)))
}

// Reduce is [Allreduce] into root's dst alone. Other ranks' dst is ignored.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	return c.core().Run("Reduce", reduction(&p2p.Call{}, libmpi.Reduce, dst, src, nil, op, root))
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) (*Request, error) {
	return request(c.core().Begin("Ireduce", reduction(&p2p.Call{}, libmpi.Reduce, dst, src, nil, op, root)))
}

// Scan sets each rank's dst to the reduction of src over the ranks up to and including it.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Scan", reduction(&p2p.Call{}, libmpi.Scan, dst, src, nil, op, 0))
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iscan", reduction(&p2p.Call{}, libmpi.Scan, dst, src, nil, op, 0)))
}

// Exscan is [Scan] over the ranks before this one. It leaves rank 0's dst as it is.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("Exscan", reduction(&p2p.Call{}, libmpi.Exscan, dst, src, nil, op, 0))
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("Iexscan", reduction(&p2p.Call{}, libmpi.Exscan, dst, src, nil, op, 0)))
}

// ReduceScatter reduces all ranks' src, and fills each rank's dst from its block of the result. It works in
// place if dst is the start of src, the rest of which is then undefined.
func ReduceScatter[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.core().Run("ReduceScatter", reduction(&p2p.Call{}, libmpi.ReduceScatter, dst, src, nil, op, 0))
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) (*Request, error) {
	return request(c.core().Begin("IreduceScatter", reduction(&p2p.Call{}, libmpi.ReduceScatter, dst, src, nil, op, 0)))
}

// ReduceScatterv is [ReduceScatter] with counts[i] elements for rank i.
func ReduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return c.core().Run("ReduceScatterv", reduction(&p2p.Call{}, libmpi.ReduceScatterv, dst, src, &Blocks{Counts: counts}, op, 0))
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) (*Request, error) {
	return request(c.core().Begin("IreduceScatterv", reduction(&p2p.Call{}, libmpi.ReduceScatterv, dst, src, &Blocks{Counts: counts}, op, 0)))
}
