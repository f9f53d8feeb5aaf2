package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/p2p"
)

// View selects elements of a slice, such as a column of a matrix or a face of a block. It takes the place of a derived
// datatype, so the program does not have to pack the elements. Make one with [Strided], [Subarray], [Indexed] or
// [BlockCyclic].
//
// The selected elements are sent as if they were one contiguous slice, so the sender and the receiver need not use the
// same view. They are sent in ascending order, except with an Indexed view.
//
// A View is an immutable value that works with slices of any type, and does not have to be committed or freed. The zero
// View selects the whole slice. If a View was made from invalid arguments, the call that uses it returns the error.
type View struct{ inner layout.Handle }

func (v View) core() *layout.View { return v.inner.View() }

// Strided returns a view of count blocks of length elements each, like MPI_Type_vector. The first block starts at
// offset, and each further one starts stride elements after the start of the one before. For example, column j of a
// matrix that is stored by rows is Strided(j, rows, 1, columns).
func Strided(offset, count, length, stride int) View {
	return View{layout.Strided(offset, count, length, stride).Handle()}
}

// Subarray returns a view of a rectangular part of an array, like MPI_Type_create_subarray. The array has the
// dimensions dims, and its last index varies fastest. In dimension i, the part has size[i] elements, beginning at
// start[i]. For an array in Fortran's order, reverse all three lists.
func Subarray(dims, start, size []int) View { return View{layout.Subarray(dims, start, size).Handle()} }

// Indexed returns a view of the elements at the given offsets, like MPI_Type_indexed. Those might be the nodes of a
// mesh that a neighbour needs. The elements are sent in the order of the list, which need not be sorted.
//
// With no lengths, each offset selects one element. With one length, each offset starts a block of that many elements.
// With as many lengths as offsets, each block has its own length, of up to 2^31-1. Indexed copies both lists.
//
// A view that selects an element twice can be sent from, but receiving into it is an error. Making the view, and using
// it for the first time, take time in proportion to the length of the list. So keep a view that is needed again.
func Indexed[I Integer](offsets []I, lengths ...I) View {
	return View{layout.Indexed(offsets, lengths).Handle()}
}

// BlockCyclic returns a view of one rank's part of an array that is distributed over a grid of ranks, as ScaLAPACK's
// matrices are. It corresponds to MPI_Type_create_darray.
//
// The array has the dimensions dims, and its last index varies fastest. Dimension i is cut into blocks of blocks[i]
// elements, which are assigned in turn to the grid[i] ranks along that dimension. The view selects the blocks that are
// assigned to position coords[i]. A block length of 0 means the smallest length with which no rank gets more than one
// block. For an array in Fortran's order, reverse all four lists.
func BlockCyclic(dims, blocks, grid, coords []int) View {
	return View{layout.BlockCyclic(dims, blocks, grid, coords).Handle()}
}

// Len returns the number of elements that v selects. It returns 0 for the zero View, and for one that was made from
// invalid arguments.
func (v View) Len() int {
	if v.core() == nil {
		return 0
	}
	return v.core().Count
}

// SendView is like [Send], but sends only the elements of buf that v selects.
func SendView[T any](c *Comm, buf []T, v View, dest, tag int) error {
	return c.send("SendView", message(p2p.Standard, buf, v, dest, tag))
}

// RecvView is like [Recv], but receives into the elements of buf that v selects. It leaves the other elements
// unchanged.
func RecvView[T any](ctx context.Context, c *Comm, buf []T, v View, source, tag int) (Status, error) {
	return status(c.core().Transfer(ctx, "RecvView", message(p2p.Receive, buf, v, source, tag)))
}

// IsendView starts a [SendView] without waiting for it. Until it has completed, the request owns the elements that v
// selects. The program may use the rest of buf.
func IsendView[T any](c *Comm, buf []T, v View, dest, tag int) (*Request, error) {
	return request(c.core().Start("IsendView", message(p2p.Standard, buf, v, dest, tag)))
}

// IrecvView starts a [RecvView] without waiting for it. Until it has completed, the request owns the elements that v
// selects. The program may use the rest of buf.
func IrecvView[T any](c *Comm, buf []T, v View, source, tag int) (*Request, error) {
	return request(c.core().Start("IrecvView", message(p2p.Receive, buf, v, source, tag)))
}

// SendrecvView is like [Sendrecv], with two views of one buffer, as in a halo exchange. It sends the elements that out
// selects, and receives into those that in selects. The two views must have no element in common.
func SendrecvView[T any](ctx context.Context, c *Comm, buf []T, out View, dest, sendTag int, in View, source, recvTag int) (Status, error) {
	return status(c.core().Sendrecv(ctx, "SendrecvView",
		message(p2p.Standard, buf, out, dest, sendTag), message(p2p.Receive, buf, in, source, recvTag)))
}

// SendrecvReplace sends elements of buf, and replaces them with those that it receives, as MPI_Sendrecv_replace does.
// It uses the elements that v selects, or all of buf for the zero [View]. It works by calling [Sendrecv] with a copy of
// them. If the received message is shorter, the remaining elements keep their values.
func SendrecvReplace[T any](ctx context.Context, c *Comm, buf []T, v View, dest, sendTag, source, recvTag int) (Status, error) {
	return status(c.core().SendrecvReplace(ctx, "SendrecvReplace",
		message(p2p.Standard, buf, v, dest, sendTag), message(p2p.Receive, buf, v, source, recvTag)))
}
