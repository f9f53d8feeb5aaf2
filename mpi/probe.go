package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/p2p"
)

// RecvAppend is [Recv] for a message of any length. It appends the message to buf and returns the result, or
// buf and an error. Goroutines may call it with the same tag, and each gets a whole message.
func RecvAppend[T any](ctx context.Context, c *Comm, buf []T, source, tag int) ([]T, Status, error) {
	s, err := c.core().Transfer(ctx, "RecvAppend", appending(&buf, source, tag))
	return buf, Status(s), err
}

// IrecvAppend starts a [RecvAppend], which sets *buf if it succeeds. *buf must not be used until the request
// has completed.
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

// Probe waits for the message that a [Recv] would get, and describes it without receiving it. Count is in
// elements of T.
//
// Another goroutine may then receive it first. To receive a message of unknown length, use [RecvAppend].
func Probe[T any](ctx context.Context, c *Comm, source, tag int) (Status, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return Status{}, fault.Wrap("Probe", source, err)
	}
	return status(c.core().Probe(ctx, l, source, tag))
}

// Iprobe is [Probe] that does not wait. A message that is on its way may take several calls to show.
func Iprobe[T any](c *Comm, source, tag int) (s Status, found bool, err error) {
	l, err := layout.Of[T]()
	if err != nil {
		return Status{}, false, fault.Wrap("Iprobe", source, err)
	}
	raw, found, err := c.core().Iprobe(l, source, tag)
	return Status(raw), found, err
}
