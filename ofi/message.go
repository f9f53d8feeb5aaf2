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

// Send sends a plain message, and returns when buf may be used again: for a short one once it is in a packet, and for
// a long one once it has been received. If ctx ends before a receive has matched, nothing is delivered; for a
// long message, Send then returns once the peer has confirmed that, or has been lost.
//
// When short messages to a peer follow each other within microseconds, those after the eighth share packets. The
// last such packet leaves when the endpoint is next waited on or flushed, or else in the background.
func (e *Endpoint) Send(ctx context.Context, peer Peer, buf []byte) error {
	s, r, err := e.begin(ctx, "Send", blocking, peer, plain, buf)
	return only(e.await(ctx, s, r, err))
}

// Recv receives a plain message from a peer, or from [AnyPeer]. One that is longer than buf fills it, and gives
// [ErrTruncated] and its whole length.
//
// If ctx ends before a message has matched, nothing is lost. Once one has matched, Recv completes whatever ctx does.
func (e *Endpoint) Recv(ctx context.Context, peer Peer, buf []byte) (Status, error) {
	s, r, err := e.begin(ctx, "Recv", blocking|receive, peer, plain, buf)
	return e.await(ctx, s, r, err)
}

// SendTagged is [Endpoint.Send] for a message that only a tagged receive matches. Any tag below 2^64-2 will do.
func (e *Endpoint) SendTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) error {
	s, r, err := e.begin(ctx, "SendTagged", blocking|tagged, peer, tag, buf)
	return only(e.await(ctx, s, r, err))
}

// RecvTagged is [Endpoint.Recv] for a tagged message. The tag may be [AnyTag].
func (e *Endpoint) RecvTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) (Status, error) {
	s, r, err := e.begin(ctx, "RecvTagged", blocking|receive|tagged, peer, tag, buf)
	return e.await(ctx, s, r, err)
}

// Isend starts an [Endpoint.Send].
func (e *Endpoint) Isend(peer Peer, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "Isend", 0, peer, plain, buf))
}

// Irecv starts an [Endpoint.Recv].
func (e *Endpoint) Irecv(peer Peer, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "Irecv", receive, peer, plain, buf))
}

// IsendTagged starts an [Endpoint.SendTagged].
func (e *Endpoint) IsendTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "IsendTagged", tagged, peer, tag, buf))
}

// IrecvTagged starts an [Endpoint.RecvTagged].
func (e *Endpoint) IrecvTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return e.detach(e.begin(context.Background(), "IrecvTagged", receive|tagged, peer, tag, buf))
}

// Flush sends the packets that are being held for more messages. They would leave within about 200 µs anyway, unless
// goroutines that compute keep every processor, so call it between a burst of sends and such work.
func (e *Endpoint) Flush() {
	if e.enter(0) == nil {
		e.pace.Polls++
		e.poll(1)
		e.mu.Unlock()
	}
}

// Probe waits for the message that a Recv would get, and describes it without receiving it. Another goroutine may
// then receive it first.
func (e *Endpoint) Probe(ctx context.Context, peer Peer) (Status, error) {
	return e.probe(ctx, "Probe", receive, peer, plain)
}

// ProbeTagged is [Endpoint.Probe] for a tagged message.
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
