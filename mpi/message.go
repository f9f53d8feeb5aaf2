package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// These values may be passed instead of a rank or a tag.
const (
	// AnySource is MPI_ANY_SOURCE. It lets a receive match a message from any rank.
	AnySource = -1
	// AnyTag is MPI_ANY_TAG. It lets a receive match a message with any tag.
	AnyTag = -1
	// ProcNull is MPI_PROC_NULL, which stands for a missing neighbour, as at the edge of a grid. A send to it, or a
	// receive from it, succeeds at once and transfers nothing.
	ProcNull = -2
)

// Status describes a message that has been received or probed, as MPI_Status does.
type Status struct {
	Source int // the sender's rank
	Tag    int // the message's tag
	Count  int // the number of elements in the message, as from MPI_Get_count
}

// Send sends buf to rank dest, as MPI_Send does, and returns when buf may be reused. A short message may be buffered.
// For a longer one, Send waits until dest has started to receive it. The tag may be from 0 to [Environment].MaxTag,
// which is at least 32767.
//
// Send takes no context, because MPI cannot cancel a send. If you need to be able to stop waiting, use [Isend].
func Send[T any](c *Comm, buf []T, dest, tag int) error {
	l, err := layout.Of[T]()
	if err != nil {
		return fault.Wrap("Send", dest, err)
	}
	return c.core().Send(l, layout.Bytes(buf), dest, tag)
}

// Recv receives a message from rank source into buf, as MPI_Recv does. source may be [AnySource], and tag may be
// [AnyTag]. The message may be shorter than buf, and the status has its length. A longer message gives [ErrTruncated].
//
// If ctx ends before a message has matched, Recv returns the context's error, and the message is left for a later
// receive. Once a message has matched, Recv completes even if ctx ends.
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

// Isend starts a [Send] without waiting for it, as MPI_Isend does. Do not write to buf until the request has completed.
func Isend[T any](c *Comm, buf []T, dest, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Isend", dest, err)
	}
	return request(c.core().Isend(l, layout.Bytes(buf), dest, tag))
}

// Irecv starts a [Recv] without waiting for it, as MPI_Irecv does. Do not read or write buf until the request has
// completed.
func Irecv[T any](c *Comm, buf []T, source, tag int) (*Request, error) {
	l, err := layout.Of[T]()
	if err != nil {
		return nil, fault.Wrap("Irecv", source, err)
	}
	return request(c.core().Irecv(l, layout.Bytes(buf), source, tag))
}

// Ssend is the synchronous send, MPI_Ssend. It is like [Send], but always waits until dest has started to receive,
// however short the message is.
func Ssend[T any](c *Comm, buf []T, dest, tag int) error {
	return c.send("Ssend", message(p2p.Synchronous, buf, View{}, dest, tag))
}

// Issend starts an [Ssend] without waiting for it, as MPI_Issend does. Do not write to buf until the request has
// completed.
func Issend[T any](c *Comm, buf []T, dest, tag int) (*Request, error) {
	return request(c.core().Start("Issend", message(p2p.Synchronous, buf, View{}, dest, tag)))
}

// Sendrecv sends out to rank dest and receives from rank source into in, as MPI_Sendrecv does. The two run at the same
// time, so ranks that exchange messages in a ring do not deadlock. The buffers must not overlap. The status is that of
// the receive.
//
// If ctx ends during the call, that cancels only the receive, and Sendrecv still waits for the send.
func Sendrecv[T any](ctx context.Context, c *Comm, out []T, dest, sendTag int, in []T, source, recvTag int) (Status, error) {
	return status(c.core().Sendrecv(ctx, "Sendrecv",
		message(p2p.Standard, out, View{}, dest, sendTag), message(p2p.Receive, in, View{}, source, recvTag)))
}
