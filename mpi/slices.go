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

// AlltoallSlices sends src[i] to rank i, and returns the slices that the ranks have sent to this one, indexed by rank.
// It is collective, and takes the place of an MPI_Alltoall of the counts followed by an MPI_Alltoallv.
//
// In all the calls whose names end in Slices, each slice may have any length, which only its sender has to know. These
// calls exchange the lengths first, so every rank of c must run Weft. They do not work on an inter-communicator. Each
// call allocates its result; to reuse memory in a loop, call [AlltoallAppend].
func AlltoallSlices[T any](c *Comm, src [][]T) ([][]T, error) {
	return ragged(c, "AlltoallSlices", libmpi.Alltoall, src, 0)
}

// GatherSlices returns the src of every rank on rank root, indexed by rank, and returns nil on the other ranks. It is
// collective. The slices may differ in length; see [AlltoallSlices].
func GatherSlices[T any](c *Comm, src []T, root int) ([][]T, error) {
	return ragged(c, "GatherSlices", libmpi.Gather, [][]T{src}, root)
}

// AllgatherSlices returns the src of every rank, indexed by rank, on all ranks. It is collective. The slices may differ
// in length; see [AlltoallSlices].
func AllgatherSlices[T any](c *Comm, src []T) ([][]T, error) {
	return ragged(c, "AllgatherSlices", libmpi.Allgather, [][]T{src}, 0)
}

// ScatterSlices returns, on rank i, a copy of the root's src[i]. On the other ranks src is ignored. It is collective.
// The slices may differ in length; see [AlltoallSlices].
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

// AlltoallAppend is like [AlltoallSlices], but can reuse memory. It appends what each rank has sent to dst, in rank
// order, and returns the extended slice. After an error it returns dst as it was. counts may be nil. Otherwise it must
// have one element for each rank, which is set to the number of elements that came from that rank.
//
//	keys, err = mpi.AlltoallAppend(c, keys[:0], nil, buckets)
//
// In all the collectives whose names end in Append, dst grows if its capacity is too small, and src must not overlap
// the unused capacity of dst. Some ranks may call the Append form while others call the corresponding Slices form.
func AlltoallAppend[T any](c *Comm, dst []T, counts []int, src [][]T) ([]T, error) {
	return appendRagged(c, "AlltoallAppend", libmpi.Alltoall, dst, counts, src, 0)
}

// GatherAppend is like [GatherSlices], but appends the src of every rank to the root's dst, as [AlltoallAppend] does.
// On the other ranks it returns dst unchanged, and ignores counts. It is collective.
func GatherAppend[T any](c *Comm, dst []T, counts []int, src []T, root int) ([]T, error) {
	return appendRagged(c, "GatherAppend", libmpi.Gather, dst, counts, [][]T{src}, root)
}

// AllgatherAppend is like [AllgatherSlices], but appends the src of every rank to dst, as [AlltoallAppend] does. It is
// collective.
func AllgatherAppend[T any](c *Comm, dst []T, counts []int, src []T) ([]T, error) {
	return appendRagged(c, "AllgatherAppend", libmpi.Allgather, dst, counts, [][]T{src}, 0)
}

// ScatterAppend is like [ScatterSlices], but on rank i it appends the root's src[i] to dst, and returns the extended
// slice. It is collective.
func ScatterAppend[T any](c *Comm, dst []T, src [][]T, root int) ([]T, error) {
	return appendRagged(c, "ScatterAppend", libmpi.Scatter, dst, nil, src, root)
}
