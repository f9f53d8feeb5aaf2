package p2p

import (
	"cmp"
	"context"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

// Mode says what is done with a message.
type Mode uint8

// The modes. Append receives a message of any length.
const (
	Standard Mode = iota
	Synchronous
	Receive
	Append
)

// Message is a send or a receive of any kind.
type Message struct {
	Mode      Mode
	Layout    *layout.Layout
	Buf       []byte
	View      *layout.View
	Peer, Tag int
	Grown     func(buf []byte) error // gets Buf with the message appended, while libmpi.Mutex is held
	Err       error                  // what is wrong with the arguments

	own bool // it is Weft's, and so is not observed
}

// check returns the part of the buffer that m spans, and whether that is in a GPU's memory. mu is held.
func (c *Comm) check(m *Message) (mem []byte, onDevice bool, err error) {
	if onDevice = c.usable() == nil && device.Holds(m.Buf); onDevice {
		if m.Mode == Append {
			return nil, true, device.Refuse(m.Buf, "a receive of unknown length")
		}
		if _, err := libmpi.OnDevice(m.Buf); err != nil {
			return nil, true, err
		}
	}
	if m.Err != nil || !c.addressable(m.Peer, m.Tag) {
		if err := cmp.Or(m.Err, c.checkAddress(m.Peer, m.Tag, m.Mode >= Receive)); err != nil {
			return nil, onDevice, err
		}
	}
	if m.View != nil && m.Mode >= Receive {
		if err := m.View.Writable(); err != nil {
			return nil, onDevice, err
		}
	}
	mem, err = m.View.Of(m.Buf, m.Layout.Size)
	return mem, onDevice, err
}

// Check returns the error that m's arguments would cause.
func (c *Comm) Check(op string, m *Message) error {
	mu.Lock()
	defer mu.Unlock()
	_, _, err := c.check(m)
	return fault.Wrap(op, m.Peer, err)
}

// start makes r the request for m, which it tests at least once if it is a send. After an error, the caller
// finishes r. mu is held.
func (c *Comm) start(r *operation, m *Message, blocking bool) error {
	mem, onDevice, err := c.check(m)
	if err != nil {
		return err
	}
	if observed && !c.private && !m.own && m.Peer != libmpi.ProcNull {
		if err := r.observe(c, m, mem); err != nil {
			return err
		}
	}
	if onDevice && m.Peer != libmpi.ProcNull && c.overRings(m.Peer) {
		if m, err = r.stageMessage(m, mem); err != nil {
			return err
		}
		mem, onDevice = m.Buf, false
	}
	kind, receive := m.Layout.Kind, m.Mode >= Receive
	switch {
	case m.Peer == libmpi.ProcNull:
		r.status = fromNowhere
		r.finish(nil)
		return nil
	case m.Mode == Append:
		if err := job.CheckThread(); err != nil {
			return err
		}
		r.grown, r.whole, mem = m.Grown, m.Buf, nil
		fallthrough
	case receive:
		kind = layout.Opaque // as in receiveBuffer
	}
	if p := c.ringTo(m.Peer); p != nil && !receive {
		b := direct.Buffer{Mem: mem, View: m.View.Gapped(), ElemSize: m.Layout.Size}
		if r.tag, r.status = m.Tag, (Status{c.rank, m.Tag, b.Size() / b.ElemSize}); !c.private {
			traffic.sent.Add(b.Size())
		}
		c.sendOver(p, r, b, m.Mode == Synchronous, blocking)
		return nil
	}
	if p := c.ringTo(m.Peer); p != nil && blocking && m.Mode == Receive && m.View.Gapped() == nil {
		if status, ok := c.takeShort(p, mem, m.Tag, m.Layout.Size); ok {
			if r.status = status; r.use != nil {
				err = r.use.received(libmpi.Outcome{Source: int32(status.Source), Tag: int32(status.Tag), Bytes: status.Count * m.Layout.Size}, nil)
			}
			r.finish(err)
			return nil
		}
	}
	b, shape, err := libmpi.Shaped(mem, kind, m.Layout.Size, m.View)
	if err != nil {
		return err
	}
	if r.tag = m.Tag; !receive {
		traffic.sent.Add(b.Size)
	}
	n := 0
	if blocking {
		n = tries(0, b.Size)
	}
	if !receive {
		h, err := libmpi.Isend(c.handle, b, m.Peer, m.Tag, m.Mode == Synchronous, &firstPin, max(n, 1))
		if shape.Release(); err == nil {
			r.status = Status{c.rank, m.Tag, b.Size / m.Layout.Size}
			c.unreceived++
			c.track(r, h, b)
		}
		return err
	}

	var h libmpi.Handle
	var o libmpi.Outcome
	begun := leftToGo
	if m.Mode == Receive && (!onDevice || !b.NeedsGuard()) { // a guard lies partly on the host
		h, o, begun = c.begin(b, m.Peer, m.Tag, n)
	}
	if begun == over && n == 0 { // with no tries, only an error does that
		shape.Release()
		return o.Err
	}
	r.receive, r.tag, r.elemSize, r.shape, r.view = true, m.Tag, m.Layout.Size, shape, m.View.Gapped()
	if begun == over {
		r.buf = b
		r.ended(o)
	} else if m.Mode != Append || n <= 1 || !c.takeAtOnce(r, n) {
		c.receive(r, begun, h, b)
	}
	return nil
}

// takeAtOnce probes up to some times for the message of a lone receive of unknown length, which spares that the matcher. It
// reports whether it has found one.
func (c *Comm) takeAtOnce(r *operation, tries int) bool {
	if p := c.ringTo(r.peer); p != nil {
		p.Peek(true) // the message is then there for the first poll
	}
	if !c.idle(r.peer) || c.overRings(r.peer) {
		return false
	}
	h, o := libmpi.Improbe(c.handle, r.peer, r.tag, tries)
	if h == 0 {
		return false
	}
	c.ref.Acquire()
	r.comm = c
	r.take(message{handle: h, size: o.Bytes})
	return true
}

// Start starts m.
func (c *Comm) Start(op string, m *Message) (*Request, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.Lock()
	defer mu.Unlock()
	r := reusableOperation(op, m.Peer)
	if err := c.start(r, m, false); err != nil {
		r.reusable = false // nothing will hold it
		r.finish(err)
		return nil, r.err
	}
	if r.use != nil {
		r.use.claim()
	}
	return r.handOut(), nil
}

// Transfer carries out m. ctx ends a receive that has not matched.
func (c *Comm) Transfer(ctx context.Context, op string, m *Message) (Status, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	if err := fault.Ended(ctx); err != nil {
		return Status{}, fault.Wrap(op, m.Peer, err)
	}
	mu.LockFor(len(m.Buf))
	return c.borrowFor(op, m, true).await(ctx)
}

// borrowFor starts m with a borrowed request, which holds any error. mu is held.
func (c *Comm) borrowFor(op string, m *Message, blocking bool) *operation {
	r := borrow(op, m.Peer)
	if err := c.start(r, m, blocking); err != nil {
		r.finish(err)
	} else if r.use != nil { // it has not finished at once
		r.use.claim()
	}
	return r
}

// SendrecvReplace is Sendrecv where out has the elements of in. It sends a copy of them.
func (c *Comm) SendrecvReplace(ctx context.Context, op string, out, in *Message) (Status, error) {
	if out.Err == nil && out.Peer != libmpi.ProcNull && in.Peer != libmpi.ProcNull {
		// Sendrecv reports a view that is bad.
		if mem, err := out.View.Of(out.Buf, out.Layout.Size); err == nil && out.View.Writable() == nil {
			if part := (layout.Part{Mem: mem, View: out.View.Gapped()}); !device.Holds(mem) {
				out.Buf, out.View = part.Packed(out.Layout.Size), nil
			} else if c.Check(op, out) == nil {
				out.View = nil
				out.Buf, out.Err = packOnHost(part, out.Layout.Size)
			}
		}
	}
	return c.Sendrecv(ctx, op, out, in)
}

// Sendrecv carries out a send and a receive side by side, and returns the status of the receive.
func (c *Comm) Sendrecv(ctx context.Context, op string, out, in *Message) (Status, error) {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	mu.LockFor(len(in.Buf))
	src, _, errOut := c.check(out)
	dst, _, errIn := c.check(in)
	if errIn == nil && in.Peer != libmpi.ProcNull && out.Peer != libmpi.ProcNull && layout.Meet(src, dst, out.View, in.View, in.Layout.Size) {
		errIn = fault.Invalid("what is sent overlaps what is received")
	}
	if err := cmp.Or(fault.Wrap(op, out.Peer, errOut), fault.Wrap(op, in.Peer, cmp.Or(errIn, fault.Ended(ctx)))); err != nil {
		mu.Unlock()
		return Status{}, err
	}
	sent := c.borrowFor(op, out, false)
	if sent.err != nil {
		return sent.giveBack()
	}
	if sent.stage != finished {
		sent.enlist()
	}
	status, err := c.borrowFor(op, in, true).await(ctx)
	mu.Lock()
	_, errOut = sent.await(context.Background())
	return status, cmp.Or(errOut, err)
}
