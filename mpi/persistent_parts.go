package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// PsendInit creates a partitioned send, as MPI_Psend_init does. buf is divided into the given number of parts, of equal
// length. After each [Persistent.Start], goroutines fill the parts, and mark each with [Persistent.Ready]. A marked
// part can be sent without waiting for the others. The request completes when the receive has started and all parts
// have been sent.
//
// A partitioned send matches only a [PrecvInit], and never an ordinary receive or probe. If two ranks have several with
// the same tag, the sends and receives are paired in the order in which they were created. That pairing holds for all
// their starts.
//
// In a mixed job (see [Init]), and on a communicator from [FromC], Weft calls the library's own MPI_Psend_init, so the
// peer may be written in another language. The error is then [errors.ErrUnsupported] if the library lacks that
// function.
func PsendInit[T any](c *Comm, buf []T, parts, dest, tag int) (*Persistent, error) {
	return c.partitioned("PsendInit", message(p2p.Standard, buf, View{}, dest, tag), parts)
}

// PrecvInit creates the partitioned receive for a [PsendInit], as MPI_Precv_init does. The two buffers must have the
// same length, but may be divided into different numbers of parts. [AnySource] and [AnyTag] are not allowed, and the
// requests cannot be cancelled.
func PrecvInit[T any](c *Comm, buf []T, parts, source, tag int) (*Persistent, error) {
	return c.partitioned("PrecvInit", message(p2p.Receive, buf, View{}, source, tag), parts)
}

func (c *Comm) partitioned(op string, m *p2p.Message, parts int) (*Persistent, error) {
	inner, err := c.core().PartitionedInit(op, m, parts)
	if err != nil {
		return nil, err
	}
	return &Persistent{op: op, peer: m.Peer, inner: inner}, nil
}

func (p *Persistent) partitioned(op string) (*p2p.Partitioned, error) {
	if err := p.usable(op); err != nil {
		return nil, err
	}
	if inner, ok := p.inner.(*p2p.Partitioned); ok {
		return inner, nil
	}
	return nil, fault.Wrap(op, p.peer, fault.Invalid("this %s is not partitioned", p.op))
}

// Ready marks parts of a partitioned send as ready to be sent, as MPI_Pready does. Parts are numbered from 0. Each must
// be marked exactly once after each [Persistent.Start], by any goroutine, and must not be written again until the
// request has completed. Ready does not wait for the receiver. If it refuses one of the parts, it marks none of them.
func (p *Persistent) Ready(parts ...int) error {
	const op = "Persistent.Ready"
	inner, err := p.partitioned(op)
	if err != nil {
		return err
	}
	return inner.Ready(op, parts)
}

// Arrived reports whether a part of a partitioned receive has arrived since the last [Persistent.Start], as
// MPI_Parrived does. It does not wait. Once a part has arrived, the program may read it, even though the request has
// not completed. Arrived fails before the first Start.
func (p *Persistent) Arrived(part int) (bool, error) {
	const op = "Persistent.Arrived"
	inner, err := p.partitioned(op)
	if err != nil {
		return false, err
	}
	return inner.Arrived(op, part)
}

// WaitPart waits until a part of a partitioned receive has arrived; see [Persistent.Arrived]. If ctx ends first, it
// returns the context's error, and the receive continues.
func (p *Persistent) WaitPart(ctx context.Context, part int) error {
	const op = "Persistent.WaitPart"
	inner, err := p.partitioned(op)
	if err != nil {
		return err
	}
	return inner.WaitPart(ctx, op, part)
}
