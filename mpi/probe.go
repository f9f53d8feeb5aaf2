package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/p2p"
)

// RecvAppend is like [Recv], for a message whose length is not known. It appends the message to buf, which grows if
// necessary, and returns the extended slice. After an error it returns buf as it was.
//
// It takes the place of MPI_Mprobe and MPI_Mrecv. So several goroutines may call it with the same source and tag, and
// each gets a whole message.
func RecvAppend[T any](ctx context.Context, c *Comm, buf []T, source, tag int) ([]T, Status, error) {
	s, err := c.core().Transfer(ctx, "RecvAppend", appending(&buf, source, tag))
	return buf, Status(s), err
}

// IrecvAppend starts a [RecvAppend] without waiting for it. If the receive succeeds, it stores the extended slice in
// *buf. Do not use *buf until the request has completed.
func IrecvAppend[T any](c *Comm, buf *[]T, source, tag int) (*Request, error) {
	if buf == nil {
		return nil, fault.Wrap("IrecvAppend", source, errNilPointer)
	}
	return request(c.core().Start("IrecvAppend", appending(buf, source, tag)))
}

var errNilPointer = fault.Invalid("the pointer is nil")

func appending[T any](buf *[]T, source, tag int) *p2p.Message {
	m := message(p2p.Append, *buf, View{}, source, tag)
	m.Grown = func(whole []byte) error {
		*buf = layout.Elements[T](whole)
		return nil
	}
	return m
}

// Probe waits for a message that [Recv] would match, and returns its status without receiving it, as MPI_Probe does.
// The status counts elements of T.
//
// Another goroutine may receive the message before the caller does. [RecvAppend] receives a message of unknown length
// without that risk.
func Probe[T any](ctx context.Context, c *Comm, source, tag int) (Status, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return Status{}, fault.Wrap("Probe", source, err)
	}
	return status(c.core().Probe(ctx, l, source, tag))
}

// Iprobe is like [Probe], but does not wait. It corresponds to MPI_Iprobe. found reports whether there is a matching
// message. It may take several calls to find a message that has already been sent.
func Iprobe[T any](c *Comm, source, tag int) (s Status, found bool, err error) {
	l, err := layout.Of[T]()
	if err != nil {
		return Status{}, false, fault.Wrap("Iprobe", source, err)
	}
	raw, found, err := c.core().Iprobe(l, source, tag)
	return Status(raw), found, err
}
