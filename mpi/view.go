package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/p2p"
)

// View picks elements out of a slice, such as a column of a matrix or a face of a block, for MPI to move
// where they lie. They travel in ascending order, as a slice of that many would, so the two sides of a
// message need not have the same view.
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
