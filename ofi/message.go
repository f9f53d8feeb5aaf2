package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
)

// plain is the tag of messages that have none.
const plain = AnyTag - 1

// Send sends an untagged message, and returns when buf may be reused. For a message up to the [EagerLimit], that is
// once it has been copied. For a longer one, it is once the peer has received it.
//
// If ctx ends while Send is waiting and no receive has matched, nothing is delivered. For a long message, Send then
// returns once the peer has confirmed the cancellation, or has been lost.
//
// When short messages to one peer follow each other within microseconds, those after the eighth are batched into shared
// packets. The last packet of a batch leaves when a call next waits on the endpoint, or at [Endpoint.Flush], or else in
// the background.
func (e *Endpoint) Send(ctx context.Context, peer Peer, buf []byte) error {
	s, r, err := e.begin(ctx, "Send", blocking, peer, plain, buf)
	return only(e.await(ctx, s, r, err))
}

// Recv receives an untagged message from a peer, or from [AnyPeer], into buf. If the message is longer than buf, Recv
// fills buf and fails with [ErrTruncated], and the Status has the message's whole length.
//
// If ctx ends before a message has matched, Recv returns its error and no message is lost. Once a message has matched,
// Recv completes even if ctx ends.
func (e *Endpoint) Recv(ctx context.Context, peer Peer, buf []byte) (Status, error) {
	s, r, err := e.begin(ctx, "Recv", blocking|receive, peer, plain, buf)
	return e.await(ctx, s, r, err)
}

// SendTagged is like [Endpoint.Send] for a tagged message, as with fi_tsend. Only a tagged receive matches it. The tag
// may be any number below 2^64-2.
func (e *Endpoint) SendTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) error {
	s, r, err := e.begin(ctx, "SendTagged", blocking|tagged, peer, tag, buf)
	return only(e.await(ctx, s, r, err))
}

// RecvTagged is like [Endpoint.Recv] for a message with the given tag, as with fi_trecv. The tag may be [AnyTag], which
// matches every tagged message and no untagged one.
func (e *Endpoint) RecvTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) (Status, error) {
	s, r, err := e.begin(ctx, "RecvTagged", blocking|receive|tagged, peer, tag, buf)
	return e.await(ctx, s, r, err)
}

// Isend starts an [Endpoint.Send], and returns a request that owns buf until it has completed.
func (e *Endpoint) Isend(peer Peer, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "Isend", 0, peer, plain, buf))
}

// Irecv starts an [Endpoint.Recv], and returns a request that owns buf until it has completed.
func (e *Endpoint) Irecv(peer Peer, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "Irecv", receive, peer, plain, buf))
}

// IsendTagged starts an [Endpoint.SendTagged], and returns a request that owns buf until it has completed.
func (e *Endpoint) IsendTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "IsendTagged", tagged, peer, tag, buf))
}

// IrecvTagged starts an [Endpoint.RecvTagged], and returns a request that owns buf until it has completed.
func (e *Endpoint) IrecvTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "IrecvTagged", receive|tagged, peer, tag, buf))
}

// Flush sends the short messages that are being held back for batching (see [Endpoint.Send]). They normally leave
// within about 200 µs by themselves, but take longer if goroutines keep every processor busy. So call Flush between a
// burst of sends and a long computation.
func (e *Endpoint) Flush() {
	if e.enter(0) == nil {
		e.pace.Polls++
		e.poll(1)
		e.mu.Unlock()
	}
}

// Probe waits for the message that [Endpoint.Recv] would receive, and returns its Status without receiving it, like
// MPI_Probe. Another goroutine may still receive that message first.
func (e *Endpoint) Probe(ctx context.Context, peer Peer) (Status, error) {
	return e.probe(ctx, "Probe", receive, peer, plain)
}

// ProbeTagged is like [Endpoint.Probe] for the message that [Endpoint.RecvTagged] would receive.
func (e *Endpoint) ProbeTagged(ctx context.Context, peer Peer, tag uint64) (Status, error) {
	return e.probe(ctx, "ProbeTagged", receive|tagged, peer, tag)
}

func (e *Endpoint) probe(ctx context.Context, op string, how manner, peer Peer, tag uint64) (Status, error) {
	if err := e.admit(ctx, how, peer, tag, 0); err != nil {
		return Status{}, fault.Wrap(op, int(peer), err)
	}
	var c C.weft_request
	return e.until(ctx, op, peer, func(r *Request) bool {
		c.peer, c.tag = C.int32_t(peer), C.uint64_t(tag)
		if C.weft_port_probe(e.port, &c) == C.WEFT_DONE {
			r.conclude(&c)
		}
		return r.finished
	})
}

// manner says what kind of call an operation comes from.
type manner uint8

const (
	blocking manner = 1 << iota
	receive
	tagged
)

// admit locks e, unless it returns an error.
func (e *Endpoint) admit(ctx context.Context, how manner, peer Peer, tag uint64, size int) error {
	err := fault.Ended(ctx)
	if err == nil {
		err = e.enter(size)
	}
	if err != nil {
		return err
	}
	if how&receive == 0 || peer != AnyPeer {
		err = e.checkPeer(peer)
	}
	if how&tagged != 0 && (tag == plain || tag == AnyTag && how&receive == 0) {
		err = fault.Invalid("tag %#x is above the greatest, %#x", tag, plain-1)
	}
	if err != nil {
		e.mu.Unlock()
	}
	return err
}

// begin starts a send or a receive, and leaves e locked unless it returns an error.
func (e *Endpoint) begin(ctx context.Context, op string, how manner, peer Peer, tag uint64, buf []byte) (*slot, *Request, error) {
	if err := e.admit(ctx, how, peer, tag, len(buf)); err != nil {
		return nil, nil, fault.Wrap(op, int(peer), err)
	}
	s, action := e.takeSlot(peer, tag, len(buf)), C.int(C.WEFT_RECEIVE)
	if how&receive == 0 {
		action = e.streams[peer].next(e.pace.Polls)
	}
	return s, e.launch(op, how, s, action, buf), nil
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
	if s.last = progress.Now(); s.last-last > gap || s.sent == run {
		return C.WEFT_SEND_NOW
	}
	return C.WEFT_SEND_MORE
}
