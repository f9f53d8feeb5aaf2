package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

const (
	// AnySource lets a receive match a message from any rank.
	AnySource = -1
	// AnyTag lets a receive match a message with any tag.
	AnyTag = -1
	// ProcNull is the rank beyond the edge of a grid. A send to it, or a receive from it, succeeds at once
	// and moves nothing.
	ProcNull = -2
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

// message describes a send or a receive.
func message[T any](mode p2p.Mode, buf []T, v View, peer, tag int) *p2p.Message {
	return filled(new(p2p.Message), mode, buf, v, peer, tag)
}

// filled is the part of message that is not inlined, so that the message can stay on its caller's stack.
func filled[T any](m *p2p.Message, mode p2p.Mode, buf []T, v View, peer, tag int) *p2p.Message {
	m.Mode, m.Buf, m.View, m.Peer, m.Tag = mode, layout.Bytes(buf), v.core(), peer, tag
	m.Layout, m.Err = layout.Of[T]()
	return m
}

func status(s p2p.Status, err error) (Status, error) { return Status(s), err }

func request(r *p2p.Request, err error) (*Request, error) { return opaque.Cast[Request](r), err }

func (c *Comm) send(op string, m *p2p.Message) error {
	_, err := c.core().Transfer(context.Background(), op, m)
	return err
}

// Isend starts a [Send]. buf must not be written until the request has completed.
func Isend[T any](c *Comm, buf []T, dest, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Isend", dest, err)
	}
	return request(c.core().Isend(l, layout.Bytes(buf), dest, tag))
}

// Irecv starts a [Recv]. buf must not be used until the request has completed.
func Irecv[T any](c *Comm, buf []T, source, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Irecv", source, err)
	}
	return request(c.core().Irecv(l, layout.Bytes(buf), source, tag))
}

// Ssend is [Send] that returns only once dest has started to receive, however short the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int) error {
	return c.send("Ssend", message(p2p.Synchronous, buf, View{}, dest, tag))
}

// Issend starts an [Ssend].
func Issend[T any](c *Comm, buf []T, dest, tag int) (*Request, error) {
	return request(c.core().Start("Issend", message(p2p.Synchronous, buf, View{}, dest, tag)))
}

// Sendrecv sends out and receives into in, side by side, so that ranks in a ring do not wait for each other.
// The buffers must not overlap. Once it has begun, ctx ends only the receive.
func Sendrecv[T any](ctx context.Context, c *Comm, out []T, dest, sendTag int, in []T, source, recvTag int) (Status, error) {
	return status(c.core().Sendrecv(ctx, "Sendrecv",
		message(p2p.Standard, out, View{}, dest, sendTag), message(p2p.Receive, in, View{}, source, recvTag)))
}
