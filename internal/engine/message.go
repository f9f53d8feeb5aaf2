package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// A blocking call mostly completes within its first call to MPI, and gets a request only if it does not.
// Until then its buffer is pinned, if at all, by firstPin. Guarded by mu.
var firstPin runtime.Pinner

// Send sends buf, and returns when it may be used again.
func (c *Comm) Send(l *layout.Layout, buf []byte, dest, tag int) error {
	b := native.BufferOf(buf, l.Kind)
	mu.lock()
	h, err := c.send(b, dest, tag, tries(0, b.Size))
	if h == 0 {
		mu.Unlock()
		return fault.Wrap("Send", dest, err)
	}
	r := borrow("Send", dest)
	c.track(r, h, b)
	_, err = r.await(context.Background())
	return err
}

// Isend starts a send.
func (c *Comm) Isend(l *layout.Layout, buf []byte, dest, tag int) (*Request, error) {
	r, b := newRequest("Isend", dest), native.BufferOf(buf, l.Kind)
	mu.lock()
	defer mu.Unlock()
	h, err := c.send(b, dest, tag, 1)
	if err != nil {
		return nil, fault.Wrap("Isend", dest, err)
	}
	r.status = Status{c.rank, tag, len(buf) / l.Size}
	c.track(r, h, b)
	return r.detach()
}

func (c *Comm) send(b native.Buffer, dest, tag, tries int) (native.Handle, error) {
	if !c.addressable(dest, tag) {
		return 0, c.checkAddress(dest, tag, false)
	}
	return native.Isend(c.handle, b, dest, tag, &firstPin, tries)
}

// Recv receives into buf.
func (c *Comm) Recv(ctx context.Context, l *layout.Layout, buf []byte, source, tag int) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, fault.Wrap("Recv", source, err)
	}
	b := receiveBuffer(buf)
	mu.lock()
	if !c.addressable(source, tag) {
		if err := c.checkAddress(source, tag, true); err != nil {
			mu.Unlock()
			return Status{}, fault.Wrap("Recv", source, err)
		}
	}
	h, o, begun := c.begin(b, source, tag, tries(0, b.Size))
	if begun != over {
		r := borrow("Recv", source)
		c.receive(r, begun, h, b, tag, l.Size)
		return r.await(ctx)
	}
	mu.Unlock()
	if o.Err != nil && !errors.Is(o.Err, fault.ErrTruncated) {
		return Status{}, fault.Wrap("Recv", source, o.Err)
	}
	status, err := received(o, b.Size, l.Size)
	return status, fault.Wrap("Recv", status.Source, err)
}

// RecvAppend appends a message of any length to buf. With an error it returns buf as it was.
func (c *Comm) RecvAppend(ctx context.Context, l *layout.Layout, buf []byte, source, tag int) ([]byte, Status, error) {
	mu.lock()
	if err := cmp.Or(ctx.Err(), c.checkAddress(source, tag, true), CheckThread()); err != nil {
		mu.Unlock()
		return buf, Status{}, fault.Wrap("RecvAppend", source, err)
	}
	r := borrow("RecvAppend", source)
	r.appends, r.whole = true, buf
	c.receive(r, leftToGo, 0, native.Buffer{}, tag, l.Size)
	if r.complete(ctx); r.err == nil {
		buf = r.whole
	}
	status, err := r.giveBack()
	return buf, status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(l *layout.Layout, buf []byte, source, tag int) (*Request, error) {
	r, b := newRequest("Irecv", source), receiveBuffer(buf)
	mu.lock()
	defer mu.Unlock()
	if err := c.checkAddress(source, tag, true); err != nil {
		return nil, fault.Wrap("Irecv", source, err)
	}
	h, o, begun := c.begin(b, source, tag, 0)
	if begun == over { // with no tries, only an error does that
		return nil, fault.Wrap("Irecv", source, o.Err)
	}
	c.receive(r, begun, h, b, tag, l.Size)
	if r.stage != finished { // as it may be already, even by truncation, which is the request's to report
		r.enlist()
	}
	return r, nil
}

// receiveBuffer describes buf as bytes, whatever it holds. Into any other datatype, MPICH 4.0 aborts on a
// message that ends within an element.
func receiveBuffer(buf []byte) native.Buffer { return native.BufferOf(buf, layout.Opaque) }

// headway is how far begin has taken a receive.
type headway uint8

const (
	leftToGo headway = iota // MPI has not seen it
	posted
	matched
	over
)

// begin takes a receive as far as it goes in the given number of tries.
func (c *Comm) begin(b native.Buffer, source, tag, tries int) (h native.Handle, o native.Outcome, begun headway) {
	switch {
	case c.leftToMPI():
	case !c.deferred.empty() || c.posted >= maxPosted || !c.arrived.empty() && c.arrived.oldest[pattern{source, tag}] != nil:
		return 0, o, leftToGo
	case overruns && b.Size > maxFenced:
		if tries > 1 {
			h, o = native.Improbe(c.handle, source, tag, tries)
		}
		if h == 0 {
			return 0, native.Outcome{}, leftToGo
		}
		if h, o = take(h, o.Bytes, b, &firstPin, tries); h == 0 {
			return 0, o, over
		}
		return h, o, matched
	}
	if overruns {
		if b, o.Err = b.Fenced(); o.Err != nil {
			return 0, o, over
		}
	}
	if h, o = native.Irecv(c.handle, b, source, tag, &firstPin, tries); h != 0 {
		return h, o, posted
	}
	if tries == 0 {
		firstPin.Unpin()
	}
	return 0, o, over
}

// addressable is the common case of checkAddress, small enough to be inlined.
func (c *Comm) addressable(peer, tag int) bool {
	return c != nil && !c.closed && uint(peer) < uint(c.size) && uint(tag) <= uint(maxTag)
}

func (c *Comm) checkAddress(peer, tag int, wildcards bool) error {
	err := c.usable()
	if err == nil && (peer != native.Any || !wildcards) {
		err = fault.CheckRank(peer, c.size)
	}
	if err == nil && uint(tag) > uint(maxTag) && (tag != native.Any || !wildcards) {
		err = fault.Invalid("tag %d is outside 0 to %d", tag, maxTag)
	}
	return err
}

// track makes r the request for what MPI has begun on c, and gives it firstPin's hold on the buffer.
func (c *Comm) track(r *Request, h native.Handle, b native.Buffer) {
	c.users++
	r.comm, r.buf = c, b
	r.pin, firstPin = firstPin, r.pin
	r.started(h, nil)
}

// receive makes r the request for a receive that begin has not finished.
func (c *Comm) receive(r *Request, begun headway, h native.Handle, b native.Buffer, tag, elemSize int) {
	r.receive, r.tag, r.elemSize = true, tag, elemSize
	if begun == leftToGo {
		c.users++
		r.comm, r.buf = c, b
		c.match(r)
		return
	}
	if r.posted = begun == posted; r.posted {
		c.posted++
	}
	c.track(r, h, b)
}

// received returns the result of a receive that got a message, whole or truncated, into size bytes.
func received(o native.Outcome, size, elemSize int) (Status, error) {
	status := Status{int(o.Source), int(o.Tag), o.Bytes / elemSize}
	if o.Err != nil || o.Bytes > size {
		status.Count = 0
		return status, fault.New(fault.ErrTruncated, "the message with tag %d is longer than the buffer's %d elements", o.Tag, size/elemSize)
	}
	if status.Count*elemSize != o.Bytes {
		return status, fault.New(fault.ErrType, "a message of %d bytes is not made of %d-byte elements", o.Bytes, elemSize)
	}
	return status, nil
}
