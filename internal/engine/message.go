package engine

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// Send sends buf, and returns when it may be used again.
func (c *Comm) Send(l *layout.Layout, buf []byte, dest, tag int) error {
	r := borrow("Send", dest, buf)
	mu.lock()
	c.send(r, l, tag)
	done := r.stage == finished
	mu.Unlock()
	var err error
	if done {
		_, err = r.recycle()
	} else {
		_, err = r.await(context.Background())
	}
	return err
}

// Isend starts a send.
func (c *Comm) Isend(l *layout.Layout, buf []byte, dest, tag int) (*Request, error) {
	r := new(Request)
	r.prepare("Isend", dest, buf)
	mu.lock()
	defer mu.Unlock()
	c.send(r, l, tag)
	return r.detach()
}

// Recv receives into buf.
func (c *Comm) Recv(ctx context.Context, l *layout.Layout, buf []byte, source, tag int) (Status, error) {
	if ctx.Err() != nil {
		return Status{}, fault.Wrap("Recv", source, ctx.Err())
	}
	r := borrow("Recv", source, buf)
	mu.lock()
	c.receive(r, l, tag)
	mu.Unlock()
	return r.await(ctx)
}

// Irecv starts a receive.
func (c *Comm) Irecv(l *layout.Layout, buf []byte, source, tag int) (*Request, error) {
	r := new(Request)
	r.prepare("Irecv", source, buf)
	mu.lock()
	defer mu.Unlock()
	c.receive(r, l, tag)
	return r.detach()
}

// address checks r's peer and tag, and makes it a user of c. It finishes r if it cannot.
func (c *Comm) address(r *Request, l *layout.Layout, tag int) bool {
	err := c.usable()
	if err == nil && (r.peer != native.Any || !r.receive) {
		err = fault.CheckRank(r.peer, c.size)
	}
	if err == nil && uint(tag) > uint(maxTag) && (tag != native.Any || !r.receive) {
		err = fault.Invalid("tag %d is outside 0 to %d", tag, maxTag)
	}
	if err != nil {
		r.finish(err)
		return false
	}
	c.users++
	r.comm, r.tag, r.elemSize, r.buf = c, tag, l.Size, native.BufferOf(r.buf.Bytes, l.Kind)
	return true
}

func (c *Comm) send(r *Request, l *layout.Layout, tag int) {
	if c.address(r, l, tag) {
		r.status = Status{c.rank, tag, len(r.buf.Bytes) / l.Size}
		r.started(native.Isend(c.handle, r.buf, r.peer, tag))
	}
}

func (c *Comm) receive(r *Request, l *layout.Layout, tag int) {
	r.receive = true
	if c.address(r, l, tag) {
		c.match(r)
	}
}
