package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

const (
	// AnySource lets a receive match a message from any rank.
	AnySource = -1
	// AnyTag lets a receive match a message with any tag.
	AnyTag = -1
)

// Status describes a message.
type Status struct {
	Source int // the sender's rank
	Tag    int
	Count  int // the number of elements
}

// Send sends buf to rank dest, and returns when buf may be used again. For all but short messages that is
// once dest has started to receive. Tags run from 0 to a limit that the library sets, 32767 or more.
//
// It takes no context because MPI cannot withdraw a send. To stop waiting for one, use [Isend].
func Send[T any](c *Comm, buf []T, dest, tag int) error {
	l, err := layout.Of[T]()
	if err != nil {
		return fault.Wrap("Send", dest, err)
	}
	return c.core().Send(l, layout.Bytes(buf), dest, tag)
}

// Recv receives a message of at most len(buf) elements. A longer one gives [ErrTruncated].
//
// If ctx ends before a message has matched, Recv returns its error and nothing is lost: the next receive
// gets the message. Once one has matched, Recv completes whatever ctx does.
func Recv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) (Status, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return Status{}, fault.Wrap("Recv", source, err)
	}
	status, err := c.core().Recv(ctx, l, layout.Bytes(buf), source, tag)
	return Status(status), err
}

// RecvAppend is [Recv] for a message of any length. It appends the message to buf and returns the result, or
// buf and an error. Goroutines may call it with the same tag, and each gets a whole message.
func RecvAppend[T any](ctx context.Context, c *Comm, buf []T, source, tag int) ([]T, Status, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return buf, Status{}, fault.Wrap("RecvAppend", source, err)
	}
	msg, status, err := c.core().RecvAppend(ctx, l, layout.Bytes(buf), source, tag)
	return layout.Elements[T](msg), Status(status), err
}

// Isend starts a [Send]. buf must not be written until the request has completed.
func Isend[T any](c *Comm, buf []T, dest, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Isend", dest, err)
	}
	r, err := c.core().Isend(l, layout.Bytes(buf), dest, tag)
	return (*Request)(r), err
}

// Irecv starts a [Recv]. buf must not be used until the request has completed.
func Irecv[T any](c *Comm, buf []T, source, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Irecv", source, err)
	}
	r, err := c.core().Irecv(l, layout.Bytes(buf), source, tag)
	return (*Request)(r), err
}
