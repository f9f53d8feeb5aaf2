package p2p

import (
	"context"
	"errors"
	"runtime"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/watch"
)

// A blocking call mostly completes within its first call to MPI, and gets a request only if it does not.
// Until then its buffer is pinned, if at all, by firstPin. Guarded by mu.
var firstPin runtime.Pinner

// traffic counts the program's point-to-point messages. mu is held to add to it.
var traffic struct{ sent, received watch.Meter }

// Traffic returns those counts.
func Traffic() (sent, received watch.Stats) { return traffic.sent.Read(), traffic.received.Read() }

// fromNowhere is the status of a receive from ProcNull.
var fromNowhere = Status{libmpi.ProcNull, libmpi.Any, 0}

// Send sends buf, and returns when it may be used again. It is the short way for Transfer's commonest case.
func (c *Comm) Send(l *layout.Layout, buf []byte, dest, tag int) error {
	if observed || device.Holds(buf) {
		_, err := c.Transfer(context.Background(), "Send", &Message{Layout: l, Buf: buf, Peer: dest, Tag: tag})
		return err
	}
	b := libmpi.BufferOf(buf, l.Kind)
	mu.LockFor(b.Size)
	if !c.addressable(dest, tag) || c.ringTo(dest) != nil && !c.rings[dest].Quick(c.envelope(tag), buf) {
		_, err := c.borrowFor("Send", &Message{Layout: l, Buf: buf, Peer: dest, Tag: tag}, true).await(context.Background())
		return err
	}
	if traffic.sent.Add(b.Size); c.ringTo(dest) != nil {
		mu.Unlock()
		return nil
	}
	h, err := libmpi.Isend(c.handle, b, dest, tag, false, &firstPin, tries(0, b.Size))
	if err == nil {
		c.unreceived++
	}
	if h == 0 {
		mu.Unlock()
		return fault.Wrap("Send", dest, err)
	}
	r := borrow("Send", dest)
	r.tag = tag
	c.track(r, h, b)
	_, err = r.await(context.Background())
	return err
}

// Recv receives into buf. It too is a short way.
func (c *Comm) Recv(ctx context.Context, l *layout.Layout, buf []byte, source, tag int) (Status, error) {
	if observed || device.Holds(buf) {
		return c.Transfer(ctx, "Recv", &Message{Mode: Receive, Layout: l, Buf: buf, Peer: source, Tag: tag})
	}
	if err := fault.Ended(ctx); err != nil {
		return Status{}, fault.Wrap("Recv", source, err)
	}
	b := receiveBuffer(buf)
	mu.LockFor(b.Size)
	if !c.addressable(source, tag) && (c.checkAddress(source, tag, true) != nil || source == libmpi.ProcNull) {
		return c.borrowFor("Recv", &Message{Mode: Receive, Layout: l, Buf: buf, Peer: source, Tag: tag}, true).await(ctx)
	}
	if p := c.ringTo(source); p != nil {
		if status, ok := c.takeShort(p, buf, tag, l.Size); ok {
			mu.Unlock()
			return status, nil
		}
	}
	h, o, begun := c.begin(b, source, tag, tries(0, b.Size))
	if count := layout.Count(o.Bytes, l.Size); begun == over && o.Err == nil && o.Bytes <= b.Size && count*l.Size == o.Bytes {
		traffic.received.Add(o.Bytes)
		mu.Unlock()
		return Status{int(o.Source), int(o.Tag), count}, nil
	}
	r := borrow("Recv", source)
	if r.receive, r.tag, r.elemSize, r.buf = true, tag, l.Size, b; begun == over {
		r.ended(o)
	} else {
		c.receive(r, begun, h, b)
	}
	return r.await(ctx)
}

// Isend is the short way for Start's commonest send.
func (c *Comm) Isend(l *layout.Layout, buf []byte, dest, tag int) (*Request, error) {
	mu.Lock()
	if observed || device.Holds(buf) || !c.addressable(dest, tag) || c.ringTo(dest) != nil && !c.rings[dest].Quick(c.envelope(tag), buf) {
		mu.Unlock()
		return c.Start("Isend", &Message{Layout: l, Buf: buf, Peer: dest, Tag: tag})
	}
	defer mu.Unlock()
	traffic.sent.Add(len(buf))
	status := Status{c.rank, tag, layout.Count(len(buf), l.Size)}
	if c.ringTo(dest) != nil {
		return holdResult(status), nil
	}
	b := libmpi.BufferOf(buf, l.Kind)
	h, err := libmpi.Isend(c.handle, b, dest, tag, false, &firstPin, 1)
	if err != nil {
		return nil, fault.Wrap("Isend", dest, err)
	}
	if c.unreceived++; h == 0 {
		return holdResult(status), nil
	}
	r := reusableOperation("Isend", dest)
	r.tag, r.status = tag, status
	c.track(r, h, b)
	return r.handOut(), nil
}

// Irecv is the same for a receive.
func (c *Comm) Irecv(l *layout.Layout, buf []byte, source, tag int) (*Request, error) {
	mu.Lock()
	if observed || device.Holds(buf) || !c.addressable(source, tag) {
		mu.Unlock()
		return c.Start("Irecv", &Message{Mode: Receive, Layout: l, Buf: buf, Peer: source, Tag: tag})
	}
	defer mu.Unlock()
	b := receiveBuffer(buf)
	h, o, begun := c.begin(b, source, tag, 0)
	if begun == over { // with no tries, only an error does that
		return nil, fault.Wrap("Irecv", source, o.Err)
	}
	r := reusableOperation("Irecv", source)
	r.receive, r.tag, r.elemSize = true, tag, l.Size
	c.receive(r, begun, h, b)
	return r.handOut(), nil
}

// receiveBuffer describes buf as bytes, whatever it holds. Into any other datatype, MPICH 4.0 aborts on a
// message that ends within an element.
func receiveBuffer(buf []byte) libmpi.Buffer { return libmpi.BufferOf(buf, layout.Opaque) }

// headway is how far begin has taken a receive.
type headway uint8

const (
	leftToGo headway = iota // MPI has not seen it
	posted
	matched
	over
)

// begin takes a receive as far as it goes in the given number of tries.
func (c *Comm) begin(b libmpi.Buffer, source, tag, tries int) (h libmpi.Handle, o libmpi.Outcome, begun headway) {
	guard := b.NeedsGuard()
	switch {
	case c.overRings(source), !c.idle(source) && c.mustDefer(pattern(source, tag)):
		return 0, o, leftToGo
	case guard && b.Size > maxGuarded && b.Raw() && !c.leftToMPI():
		if tries > 1 {
			h, o = libmpi.Improbe(c.handle, source, tag, tries)
		}
		if h == 0 {
			return 0, libmpi.Outcome{}, leftToGo
		}
		c.unreceived--
		if h, o = (message{handle: h, size: o.Bytes}).receive(b, &firstPin, tries); h == 0 {
			return 0, o, over
		}
		return h, o, matched
	}
	if guard {
		if b, o.Err = b.Guarded(); o.Err != nil {
			return 0, o, over
		}
	}
	if h, o = libmpi.Irecv(c.handle, b, source, tag, &firstPin, tries); h != 0 {
		return h, o, posted
	}
	if gotMessage(o) {
		c.unreceived--
	}
	return 0, o, over
}

// addressable is the common case of checkAddress, small enough to be inlined.
func (c *Comm) addressable(peer, tag int) bool {
	return c != nil && !c.ref.Closed() && uint(peer) < uint(c.peers) && uint(tag) <= uint(maxTag)
}

func (c *Comm) checkAddress(peer, tag int, wildcards bool) error {
	if err := c.usable(); err != nil {
		return err
	}
	anySource, anyTag := wildcards && peer == libmpi.Any, wildcards && tag == libmpi.Any
	if anySource && c.noAnySource || anyTag && c.noAnyTag {
		return fault.Invalid("the communicator's mpi_assert hints forbid this wildcard")
	}
	if !anySource && peer != libmpi.ProcNull {
		if err := fault.CheckRank(peer, c.peers); err != nil {
			return err
		}
	}
	if anyTag {
		return nil
	}
	return checkTag(tag)
}

func checkTag(tag int) error {
	if uint(tag) > uint(maxTag) {
		return fault.Invalid("tag %d is outside 0 to %d", tag, maxTag)
	}
	return nil
}

// track makes r the request for what MPI has begun on c, and gives it firstPin's hold on the buffer.
func (c *Comm) track(r *operation, h libmpi.Handle, b libmpi.Buffer) {
	c.ref.Acquire()
	r.comm, r.buf = c, b
	r.pin, firstPin = firstPin, r.pin
	r.started(h, nil)
}

// receive makes r the request for a receive that begin has not finished.
func (c *Comm) receive(r *operation, begun headway, h libmpi.Handle, b libmpi.Buffer) {
	if begun == leftToGo {
		c.ref.Acquire()
		r.comm, r.buf = c, b
		c.match(r)
		return
	}
	if r.posted = begun == posted; r.posted {
		c.posted++
	}
	c.track(r, h, b)
}

// gotMessage reports whether a receive that has ended has taken a message, whole or not.
func gotMessage(o libmpi.Outcome) bool {
	return o.Bytes != libmpi.Cancelled && (o.Err == nil || errors.Is(o.Err, fault.ErrTruncated))
}

// received returns the result of a receive that got a message, whole or truncated, into size bytes.
func received(o libmpi.Outcome, size, elemSize int) (Status, error) {
	status := Status{int(o.Source), int(o.Tag), layout.Count(o.Bytes, elemSize)}
	if o.Err != nil || o.Bytes > size {
		status.Count = 0
		return status, fault.Classed("MPI_ERR_TRUNCATE",
			fault.New(fault.ErrTruncated, "the message with tag %d is longer than the buffer's %d elements", o.Tag, size/elemSize))
	}
	if status.Count*elemSize != o.Bytes {
		return status, fault.New(fault.ErrType, "a message of %d bytes is not made of %d-byte elements", o.Bytes, elemSize)
	}
	return status, nil
}
