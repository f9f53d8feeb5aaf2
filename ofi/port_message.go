package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
)

// Send sends buf, and returns when it may be used again: for a short message once it is in a packet, and for a long
// one once it has been received. If ctx ends before a receive has matched, nothing is delivered.
//
// When short messages to a peer follow each other within microseconds, those after the eighth share packets. The
// last such packet leaves when the port is next waited on or flushed, or else in the background.
func (p *Port) Send(ctx context.Context, peer Peer, tag uint64, buf []byte) error {
	r, err := p.begin(ctx, "Port.Send", false, true, peer, tag, buf)
	return only(await(ctx, r, err))
}

// Recv receives a message from a peer or from [AnyPeer], with a tag or with [AnyTag]. One that is longer than buf
// fills it, and gives [ErrTruncated] and its whole length.
//
// If ctx ends before a message has matched, nothing is lost. Once one has matched, Recv completes whatever ctx does.
func (p *Port) Recv(ctx context.Context, peer Peer, tag uint64, buf []byte) (Status, error) {
	r, err := p.begin(ctx, "Port.Recv", true, true, peer, tag, buf)
	return await(ctx, r, err)
}

// Isend starts a [Port.Send].
func (p *Port) Isend(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return detach(p.begin(context.Background(), "Port.Isend", false, false, peer, tag, buf))
}

// Irecv starts a [Port.Recv].
func (p *Port) Irecv(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return detach(p.begin(context.Background(), "Port.Irecv", true, false, peer, tag, buf))
}

// Flush sends the packets that are being held for more messages. They would leave within about 200 µs anyway, unless
// goroutines that compute keep every processor, so call it between a burst of sends and such work.
func (p *Port) Flush() {
	if q := p.queue(); q.enter(0) == nil {
		q.polls++
		q.poll(1)
		q.mu.Unlock()
	}
}

// Probe waits for the message that a Recv would get, and describes it without receiving it. Another goroutine may
// then receive it first.
func (p *Port) Probe(ctx context.Context, peer Peer, tag uint64) (Status, error) {
	const op = "Port.Probe"
	if err := p.admit(ctx, true, peer, tag, 0); err != nil {
		return Status{}, fault.Wrap(op, int(peer), err)
	}
	var c C.weft_request
	return p.q.until(ctx, op, peer, func(r *Request) bool {
		c.peer, c.tag = C.int32_t(peer), C.uint64_t(tag)
		if C.weft_port_probe(p.port, &c) == C.WEFT_DONE {
			r.conclude(&c)
		}
		return r.finished
	})
}

// admit locks the queue, unless it returns an error.
func (p *Port) admit(ctx context.Context, receive bool, peer Peer, tag uint64, size int) error {
	err := ctx.Err()
	if err == nil {
		err = p.queue().enter(size)
	}
	if err != nil {
		return err
	}
	if !receive || peer != AnyPeer {
		err = p.checkPeer(peer)
	}
	if !receive && tag == AnyTag {
		err = fault.Invalid("AnyTag is for receives")
	}
	if err != nil {
		p.q.mu.Unlock()
	}
	return err
}

// begin starts a send or a receive, and leaves the queue locked unless it returns an error.
func (p *Port) begin(ctx context.Context, op string, receive, blocking bool, peer Peer, tag uint64, buf []byte) (*Request, error) {
	if err := p.admit(ctx, receive, peer, tag, len(buf)); err != nil {
		return nil, fault.Wrap(op, int(peer), err)
	}
	q := &p.q
	r := q.newRequest(op, peer, len(buf), blocking)
	r.slot = q.takeSlot(r)
	c := (*C.weft_request)(r.slot.memory)
	c.length, c.tag, c.peer, c.cookie = C.size_t(len(buf)), C.uint64_t(tag), C.int32_t(peer), r.slot.cookie

	action, tries := C.int(C.WEFT_RECEIVE), 0
	if !receive {
		action = p.streams[peer].next(q.polls)
	}
	if blocking {
		tries = q.tries()
	}
	// cgo pins buf during the call, which is mostly all that it takes. Nothing can move or free it before keep.
	if p.run(action, c, buf, tries); !r.finished {
		r.keep(buf)
	}
	if receive || !r.finished {
		q.polls++
	}
	if q.backlog && !receive && !q.held {
		q.held = true
		q.hurry(holdNap)
	}
	return r, nil
}

// stream tells a run of sends to one peer from messages that somebody is waiting on.
type stream struct {
	polls uint64 // the queue's, when the run began
	sent  int
	last  time.Duration
}

// next returns how to send the next message.
func (s *stream) next(polls uint64) C.int {
	const run, gap = 8, 30 * time.Microsecond
	if s.polls != polls {
		s.polls, s.sent = polls, 0
	}
	if s.sent++; s.sent < run {
		return C.WEFT_SEND_NOW
	}
	last := s.last
	if s.last = wait.Now(); s.last-last > gap || s.sent == run {
		return C.WEFT_SEND_NOW
	}
	return C.WEFT_SEND_MORE
}

// run makes one trip into C, finishes the requests that have completed, and reports whether anything happened.
func (p *Port) run(action C.int, c *C.weft_request, buf []byte, tries int) (moved bool) {
	q := &p.q
	b := C.weft_port_batch(p.port, action, c, start(buf), C.int(tries), (*C.int32_t)(q.mu.Waiters()), &p.cookies[0])
	moved, p.events, q.backlog = b.count > 0 || b.events != p.events, b.events, b.backlog != 0
	if b.count < 0 {
		q.fail(cause(b.count))
		return false
	}
	for _, cookie := range p.cookies[:b.count] {
		s := q.slots[cookie]
		if s.request != nil {
			s.request.conclude((*C.weft_request)(s.memory))
		}
		q.giveSlot(s)
	}
	return moved
}

func (r *Request) conclude(c *C.weft_request) {
	r.status = Status{Peer(c.peer), uint64(c.tag), int(c.length)}
	switch errno := syscall.Errno(-c.error); {
	case errno == 0:
		r.finish(nil)
	case c.lost != 0:
		r.status = Status{Peer: Peer(c.peer)}
		r.orphan()
		r.finish(lost(c.error))
	case errno == syscall.EMSGSIZE:
		r.finish(fault.New(ErrTruncated, "the message with tag %d has %d bytes, and the buffer %d", c.tag, c.length, r.size))
	case errno == syscall.ECANCELED:
		r.status = Status{}
		r.finish(r.cause)
	default:
		r.status = Status{}
		r.finish(cause(c.error))
	}
}

func (p *Port) advance(tries int) bool { return p.run(C.WEFT_JUST_POLL, nil, nil, tries) }

func (p *Port) withdraw(r *Request) { C.weft_port_cancel(p.port, (*C.weft_request)(r.slot.memory)) }
