package mpi

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// asBytes returns the memory of each slice, and the layout of an element.
func asBytes[T any](src [][]T) (out [][]byte, l *layout.Layout, err error) {
	l, err = layout.Of[T]()
	out = make([][]byte, len(src))
	for i, s := range src {
		out[i] = layout.Bytes(s)
	}
	return out, l, err
}

func ragged[T any](c *Comm, op string, kind libmpi.Kind, src [][]T, root int) ([][]T, error) {
	out, l, err := asBytes(src)
	in, err := c.core().Slices(op, kind, l, out, root, err)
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
// Each call allocates its result; in a loop, use [AlltoallAppend].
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

func appendRagged[T any](c *Comm, op string, kind libmpi.Kind, dst []T, counts []int, src [][]T, root int) ([]T, error) {
	out, l, err := asBytes(src)
	grown, err := c.core().AppendSlices(op, kind, l, layout.Bytes(dst), counts, out, root, err)
	if err != nil {
		return dst, err
	}
	return layout.Elements[T](grown), nil
}

// AlltoallAppend is [AlltoallSlices] into memory that can be used again. It appends what each rank sent to dst, in the
// order of the ranks, and returns the result, or dst and an error. counts is nil, or has an element for each rank, which
// is set to the length of that rank's part.
//
//	keys, err = mpi.AlltoallAppend(c, keys[:0], nil, buckets)
//
// As in the other Append forms, dst grows if it has too little capacity, and src must not lie in its unused capacity.
// Each matches its Slices form on another rank.
func AlltoallAppend[T any](c *Comm, dst []T, counts []int, src [][]T) ([]T, error) {
	return appendRagged(c, "AlltoallAppend", libmpi.Alltoall, dst, counts, src, 0)
}

// GatherAppend appends every rank's src to root's dst, as [AlltoallAppend] does. Elsewhere it returns dst, and ignores counts.
func GatherAppend[T any](c *Comm, dst []T, counts []int, src []T, root int) ([]T, error) {
	return appendRagged(c, "GatherAppend", libmpi.Gather, dst, counts, [][]T{src}, root)
}

// AllgatherAppend appends every rank's src to dst, as [AlltoallAppend] does.
func AllgatherAppend[T any](c *Comm, dst []T, counts []int, src []T) ([]T, error) {
	return appendRagged(c, "AllgatherAppend", libmpi.Allgather, dst, counts, [][]T{src}, 0)
}

// ScatterAppend appends root's src[i] to dst on rank i.
func ScatterAppend[T any](c *Comm, dst []T, src [][]T, root int) ([]T, error) {
	return appendRagged(c, "ScatterAppend", libmpi.Scatter, dst, nil, src, root)
}
