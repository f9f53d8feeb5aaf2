package mpi

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

func ragged[T any](c *Comm, op string, kind libmpi.Kind, src [][]T, root int) ([][]T, error) {
	l, err := layout.Of[T]()
	size, out := 1, make([][]byte, len(src))
	if err == nil {
		size = l.Size
	}
	for i, s := range src {
		out[i] = layout.Bytes(s)
	}
	in, err := c.core().Slices(op, kind, size, out, root, err)
	if len(in) == 0 {
		return nil, err
	}
	dst := make([][]T, len(in))
	for i, b := range in {
		dst[i] = layout.Elements[T](b)
	}
	return dst, nil
}

// AlltoallSlices sends src[i] to rank i, and returns what each rank sent this one.
//
// As in the other Slices forms, each slice may have any length, which only its sender has to know. They first
// exchange the lengths, so every rank must be Weft's, and they do not work on an inter-communicator.
func AlltoallSlices[T any](c *Comm, src [][]T) ([][]T, error) {
	return ragged(c, "AlltoallSlices", libmpi.Alltoall, src, 0)
}

// GatherSlices returns every rank's src on root, and nil elsewhere.
func GatherSlices[T any](c *Comm, src []T, root int) ([][]T, error) {
	return ragged(c, "GatherSlices", libmpi.Gather, [][]T{src}, root)
}

// AllgatherSlices returns every rank's src.
func AllgatherSlices[T any](c *Comm, src []T) ([][]T, error) {
	return ragged(c, "AllgatherSlices", libmpi.Allgather, [][]T{src}, 0)
}

// ScatterSlices returns, on rank i, a copy of root's src[i].
func ScatterSlices[T any](c *Comm, src [][]T, root int) ([]T, error) {
	return only(ragged(c, "ScatterSlices", libmpi.Scatter, src, root))
}
