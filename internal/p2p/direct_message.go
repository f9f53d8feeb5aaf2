package p2p

import (
	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file is the sends and receives that go over rings. Everything in it is called with mu held.
//
// A receive that a ring may have the message for is always deferred, so match.go's rules keep MPI's order between the
// ranks on this host and the others, whatever the wildcards.

// ringTo returns the way to a rank, or nil if its messages go through MPI.
func (c *Comm) ringTo(rank int) *direct.Peer {
	if uint(rank) < uint(len(c.rings)) {
		return c.rings[rank]
	}
	return nil
}

// overRings reports whether a message from a source, which may be Any, can come over a ring.
func (c *Comm) overRings(source int) bool {
	return c.rings != nil && (source == libmpi.Any || c.rings[source] != nil)
}

// overMPI reports whether it can come through MPI.
func (c *Comm) overMPI(source int) bool {
	return c.rings == nil || !c.direct.oneHost && c.ringTo(source) == nil
}

func (c *Comm) envelope(tag int) direct.Envelope {
	return direct.Envelope{Context: c.direct.context, Source: int32(c.rank), Tag: int32(tag)}
}

// takeShort is the whole of a receive whose message is short, fits, and is the next in its ring.
func (c *Comm) takeShort(p *direct.Peer, buf []byte, tag, elemSize int) (_ Status, ok bool) {
	if !c.matcher.Empty() {
		return Status{}, false
	}
	e, data, ok := p.Peek(holding+pending() == 0)
	if ok && e.Context == noteContext {
		e, data, ok = passNotes(p, true) // their message is being written
	}
	count := layout.Count(len(data), elemSize)
	if !ok || e.Context != c.direct.context || int(e.Tag) != tag && tag != libmpi.Any || len(data) > len(buf) || count*elemSize != len(data) {
		return Status{}, false
	}
	copy(buf, data)
	p.Pass(data)
	if !c.private {
		traffic.received.Add(len(data))
	}
	return Status{int(e.Source), int(e.Tag), count}, true
}

// sendOver makes r the request for a send.
func (c *Comm) sendOver(p *direct.Peer, r *operation, b direct.Buffer, synchronous, blocking bool) {
	e := c.envelope(r.tag)
	if b.View == nil && !synchronous && p.Quick(e, b.Mem) {
		r.finish(nil)
		return
	}
	c.ref.Acquire()
	r.comm, r.stage, r.buf.Size = c, ringed, b.Size()
	var mode direct.Mode
	if synchronous {
		mode |= direct.Synchronous
	}
	if blocking {
		mode |= direct.Blocking
	}
	p.Send(e, b, mode, (*ringRequest)(r))
}

// ringRequest is a request as package direct sees it.
type ringRequest operation

func (r *ringRequest) Moved(e direct.Envelope, size int, err error) {
	if err != nil {
		(*operation)(r).finish(err)
		return
	}
	(*operation)(r).ended(libmpi.Outcome{Source: e.Source, Tag: e.Tag, Bytes: size})
}
