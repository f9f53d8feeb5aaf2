package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
)

// PsendInit prepares a partitioned send, whose buffer is divided into parts of equal length. After each
// [Persistent.Start], goroutines fill the parts and mark each with [Persistent.Ready], and it is sent without waiting for the
// others. The request completes once the receive has started and all parts have gone.
//
// It matches only a [PrecvInit], which no ordinary receive or probe gets in the way of. Where two ranks have several with
// one tag, they are paired in the order in which they were prepared, for all of their starts.
//
// In a mixed job (see [Init]), and on a communicator from [FromC], it is MPI_Psend_init, so the peer may be in another
// language. The error is then [errors.ErrUnsupported] if the library lacks that.
func PsendInit[T any](c *Comm, buf []T, parts, dest, tag int) (*Persistent, error) {
	return c.partitioned("PsendInit", message(p2p.Standard, buf, View{}, dest, tag), parts)
}

// PrecvInit prepares the receive for a [PsendInit]. The two buffers must have the same length, and may have different
// numbers of parts. It takes no wildcards, and its requests cannot be cancelled.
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

// Ready marks parts of a [PsendInit] as filled. They count from 0, and must not be written again until the request has
// completed. Each part is marked once after each [Persistent.Start], from any goroutine. If Ready refuses one of the parts,
// it marks none. It does not wait for the receiver.
func (p *Persistent) Ready(parts ...int) error {
	const op = "Persistent.Ready"
	inner, err := p.partitioned(op)
	if err != nil {
		return err
	}
	return inner.Ready(op, parts)
}

// Arrived reports, without waiting, whether a part of a [PrecvInit] has come since the last [Persistent.Start]. From then
// on the part may be read, although the request has not completed. It fails before the first Start.
func (p *Persistent) Arrived(part int) (bool, error) {
	const op = "Persistent.Arrived"
	inner, err := p.partitioned(op)
	if err != nil {
		return false, err
	}
	return inner.Arrived(op, part)
}

// WaitPart waits until [Persistent.Arrived] is true for a part. If ctx ends first, it returns that error, and the receive
// goes on.
func (p *Persistent) WaitPart(ctx context.Context, part int) error {
	const op = "Persistent.WaitPart"
	inner, err := p.partitioned(op)
	if err != nil {
		return err
	}
	return inner.WaitPart(ctx, op, part)
}
