package mpi

import (
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// Barrier returns when every rank of c has called it. It holds an OS thread, and spins as MPI does.
func (c *Comm) Barrier() error { return c.core().Barrier() }

// Bcast copies the buf of rank root into the buf of every other rank. All must pass the same length and
// root. It holds an OS thread, and spins as MPI does.
func Bcast[T any](c *Comm, buf []T, root int) error {
	l, err := layout.Of[T]()
	if err != nil {
		return fault.Wrap("Bcast", fault.None, err)
	}
	return c.core().Bcast(l, layout.Bytes(buf), root)
}

// Allreduce sets dst[i], on every rank, to the reduction of all ranks' src[i]. All slices must have the
// same length. It works in place when dst and src are the same slice, which they must be on every rank or
// on none. It holds an OS thread, and spins as MPI does.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	l, err := layout.Of[T]()
	if err != nil {
		return fault.Wrap("Allreduce", fault.None, err)
	}
	var r Reducer[T]
	if op != nil {
		r = op()
	}
	return c.core().Allreduce(l, layout.Bytes(dst), layout.Bytes(src), engine.Reducer(r))
}
