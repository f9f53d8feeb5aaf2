package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/p2p"
)

// View picks elements out of a slice, such as a column of a matrix or a face of a block, for MPI to move
// where they lie. They travel as a slice of that many would, so the two sides of a message need not have the
// same view. The order is ascending, except in an [Indexed] view.
//
// A View is an immutable value for slices of any type, and needs no closing. The zero View picks all of a
// slice. One that was made from bad arguments gives an error where it is used.
type View struct{ inner layout.Handle }

func (v View) core() *layout.View { return v.inner.View() }

// Strided picks count blocks of length elements, which start at offset and are stride apart. Column j of a
// matrix that is stored by rows is Strided(j, rows, 1, columns).
func Strided(offset, count, length, stride int) View {
	return View{layout.Strided(offset, count, length, stride).Handle()}
}

// Subarray picks a box out of an array that has the dimensions dims, whose last index varies fastest. In each
// dimension i, the box has size[i] elements from start[i] on. For Fortran's order, reverse all three.
func Subarray(dims, start, size []int) View { return View{layout.Subarray(dims, start, size).Handle()} }

// Indexed picks the elements at offsets, such as the nodes of a mesh that a neighbour needs. They travel in the order of
// the list, which need not be sorted. With one length, a block of that many elements starts at each offset. With as many
// lengths as offsets, each block has its own, of up to 2^31-1. The lists are copied.
//
// A view that picks an element twice can be sent, but is an error to receive into. Making a view, and its first use, take
// time in line with the list, so keep one that is needed again.
func Indexed[I Integer](offsets []I, lengths ...I) View {
	return View{layout.Indexed(offsets, lengths).Handle()}
}

// BlockCyclic picks one rank's part of an array that is dealt out over a grid of ranks, as ScaLAPACK's matrices are. The
// array has the dimensions dims, and its last index varies fastest. Dimension i is cut into blocks of blocks[i] elements,
// which go to the grid[i] ranks along it in turn, and the view has those that go to coords[i]. A block of 0 stands for the
// shortest with which each rank gets at most one. For Fortran's order, reverse all four.
func BlockCyclic(dims, blocks, grid, coords []int) View {
	return View{layout.BlockCyclic(dims, blocks, grid, coords).Handle()}
}

// Len returns the number of elements that v picks. It is 0 for the zero View, and for one that was made from bad arguments.
func (v View) Len() int {
	if v.core() == nil {
		return 0
	}
	return v.core().Count
}

// SendView is [Send] of the elements that v picks.
func SendView[T any](c *Comm, buf []T, v View, dest, tag int) error {
	return c.send("SendView", message(p2p.Standard, buf, v, dest, tag))
}

// RecvView is [Recv] into the elements that v picks. It leaves the others alone.
func RecvView[T any](ctx context.Context, c *Comm, buf []T, v View, source, tag int) (Status, error) {
	return status(c.core().Transfer(ctx, "RecvView", message(p2p.Receive, buf, v, source, tag)))
}

// IsendView starts a [SendView]. The request owns only the elements that v picks.
func IsendView[T any](c *Comm, buf []T, v View, dest, tag int) (*Request, error) {
	return request(c.core().Start("IsendView", message(p2p.Standard, buf, v, dest, tag)))
}

// IrecvView starts a [RecvView]. The request owns only the elements that v picks.
func IrecvView[T any](c *Comm, buf []T, v View, source, tag int) (*Request, error) {
	return request(c.core().Start("IrecvView", message(p2p.Receive, buf, v, source, tag)))
}

// SendrecvView is [Sendrecv] between two views of one buffer, as in a halo exchange. They must share no element.
func SendrecvView[T any](ctx context.Context, c *Comm, buf []T, out View, dest, sendTag int, in View, source, recvTag int) (Status, error) {
	return status(c.core().Sendrecv(ctx, "SendrecvView",
		message(p2p.Standard, buf, out, dest, sendTag), message(p2p.Receive, buf, in, source, recvTag)))
}

// SendrecvReplace sends the elements that v picks, or all of buf for the zero [View], and receives into the same ones. It
// is a [Sendrecv] that sends from a copy. A message that is shorter leaves the rest as they were.
func SendrecvReplace[T any](ctx context.Context, c *Comm, buf []T, v View, dest, sendTag, source, recvTag int) (Status, error) {
	return status(c.core().SendrecvReplace(ctx, "SendrecvReplace",
		message(p2p.Standard, buf, v, dest, sendTag), message(p2p.Receive, buf, v, source, recvTag)))
}
