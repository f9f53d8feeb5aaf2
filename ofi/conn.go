package ofi

// #include "batch.h"
import "C"

import (
	"cmp"
	"context"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/race"
)

// MaxGroup is the largest number of parts that one [RecvConn.Recv] may have, which is 8.
const MaxGroup = C.WEFT_MAX_GROUP

// A Part is one buffer of a grouped receive, with the tag of the message that it is to receive.
type Part struct {
	Buf []byte
	Tag int32
}

// A SendConn is the sending end of a connection, which [Net.Connect] returns.
//
// A send is matched against the oldest receive that still has an unmatched part. It goes to the first such part that
// has its tag, and waits if there is none. So a receiver never holds unexpected messages, and one connection cannot
// hold up another.
type SendConn struct{ conn }

// A RecvConn is the receiving end of a connection, which [Listener.Accept] returns.
type RecvConn struct{ conn }

type conn struct {
	e *Endpoint
	c *C.weft_connection
}

func (s *SendConn) core() *conn { return &cmp.Or(s, new(SendConn)).conn }
func (r *RecvConn) core() *conn { return &cmp.Or(r, new(RecvConn)).conn }

// connCause returns the cause for one of C's errors. Any that has no other meaning is the peer's loss, if it may be.
func connCause(code C.int, mayBeLost bool) error {
	switch syscall.Errno(-code) {
	case syscall.ECONNREFUSED:
		return fault.New(ErrPeerClosed, "the handle is stale: its listener has closed")
	case syscall.ESHUTDOWN:
		return fault.Closed("connection")
	case syscall.EMSGSIZE:
		return fault.New(ErrTruncated, "a send is larger than its receive, and none of it has been delivered")
	case 0, syscall.EPIPE:
	default:
		if mayBeLost {
			return lost(code)
		}
	}
	return cause(code)
}

type verb int

const (
	sending verb = iota
	receiving
	flushing
)

// begin starts an operation, and leaves the endpoint locked unless it fails.
func (c *conn) begin(ctx context.Context, name string, v verb, blocks bool, parts []Part) (*Request, error) {
	e, size := c.e, 0
	for _, p := range parts {
		size += len(p.Buf)
	}
	err := fault.Ended(ctx)
	if len(parts) < 1 || len(parts) > MaxGroup {
		err = fault.Invalid("there are %d parts, and must be from 1 to %d", len(parts), MaxGroup)
	}
	if err == nil {
		if err = e.enter(size); err == nil && c.c == nil {
			e.mu.Unlock()
			err = fault.Closed("connection")
		}
	}
	if err != nil {
		return nil, fault.Wrap(name, fault.None, err)
	}
	r := e.newRequest(name, AnyPeer, size, blocks)
	for i, p := range parts {
		r.pin.Pin(start(p.Buf))
		e.parts[i] = C.weft_part{buf: start(p.Buf), length: C.size_t(len(p.Buf)), tag: C.int32_t(p.Tag)}
	}
	if race.Enabled && v != flushing {
		e.lend(r, blocks, v == receiving, parts...)
	}
	started := C.weft_net_start(c.c, e.port, C.int(v), (*C.char)(unsafe.Pointer(&e.parts)), C.int(len(parts)))
	clear(e.parts[:len(parts)])
	if r.netOp, r.probe = started.op, concludeOp; r.netOp == nil {
		r.finish(cause(started.error))
	} else if !concludeOp(r) {
		e.probes = append(e.probes, r)
	}
	if e.pace.Polls++; started.backlog != 0 {
		e.pace.Hold()
	}
	return r, nil
}

// concludeOp finishes a request if its operation is done.
func concludeOp(r *Request) bool {
	op := r.netOp
	if op.done == 0 {
		return false
	}
	for _, size := range op.sizes[:op.count] {
		r.sizes = append(r.sizes, int(size))
		r.status.Len += max(int(size), 0)
	}
	err := connCause(op.error, op.lost != 0)
	if op.error == -C.int(syscall.ECANCELED) {
		err = r.cause
	}
	if op.lost != 0 {
		r.e.orphan(&r.pin)
	}
	C.weft_net_release(op)
	r.finish(err)
	return true
}

func (c *conn) run(ctx context.Context, name string, v verb, parts []Part) ([]int, error) {
	r, err := c.begin(ctx, name, v, true, parts)
	if err != nil {
		return nil, err
	}
	r.complete(ctx)
	sizes := r.sizes
	return sizes, only(r.giveBack())
}

func (c *conn) start(name string, v verb, parts []Part) (*Request, error) {
	r, err := c.begin(context.Background(), name, v, false, parts)
	return c.e.detach(nil, r, err)
}

func (c *conn) close() error {
	if c.e.enter(0) == nil {
		defer c.e.mu.Unlock()
		if c.c != nil {
			C.weft_net_disconnect(c.c)
		}
		c.c = nil
		c.e.poll(1)
	}
	return nil
}

// Send sends buf to a [Part] with the given tag, and returns once buf may be reused. It waits for the receiver to post
// such a part. If the part is too short, nothing is delivered, and both the send and the receive fail with
// [ErrTruncated]. The end of ctx cancels a send that has not yet matched.
func (s *SendConn) Send(ctx context.Context, tag int32, buf []byte) error {
	_, err := s.core().run(ctx, "SendConn.Send", sending, []Part{{buf, tag}})
	return err
}

// Isend starts a [SendConn.Send], and returns a request that owns buf until it has completed.
func (s *SendConn) Isend(tag int32, buf []byte) (*Request, error) {
	return s.core().start("SendConn.Isend", sending, []Part{{buf, tag}})
}

// Close closes the connection, and ends the sends that are in progress. It does not wait for the receiver, which gets
// the messages whose sends have completed, and then [ErrPeerClosed].
func (s *SendConn) Close() error { return s.core().close() }

// Recv receives one message into each of 1 to [MaxGroup] parts, and returns the lengths of the messages.
//
// If ctx ends, Recv cancels the parts that no send has matched, and returns once the sender's process has confirmed
// that. Their lengths are then -1, and no message is lost.
func (r *RecvConn) Recv(ctx context.Context, parts ...Part) (sizes []int, err error) {
	return r.core().run(ctx, "RecvConn.Recv", receiving, parts)
}

// Irecv starts a [RecvConn.Recv], and returns a request that owns the buffers until it has completed. [Request.Sizes]
// then returns the lengths of the messages.
func (r *RecvConn) Irecv(parts ...Part) (*Request, error) {
	return r.core().start("RecvConn.Irecv", receiving, parts)
}

// Flush makes data that has been received into a GPU's memory visible to that GPU, by reading from the parts through
// the adapter. It does nothing for parts in the host's memory.
func (r *RecvConn) Flush(ctx context.Context, parts ...Part) error {
	_, err := r.core().run(ctx, "RecvConn.Flush", flushing, parts)
	return err
}

// Close closes the connection, and ends the receives that are in progress. It does not wait for the sender, whose later
// sends fail with [ErrPeerClosed].
func (r *RecvConn) Close() error { return r.core().close() }
