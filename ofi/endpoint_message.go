package ofi

// #include "batch.h"
import "C"

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
)

// Send sends a plain message of up to the provider's MaxMessage, and returns when buf may be used again. For a long one
// that may be once it has been received.
//
// A provider cannot withdraw a send, so ctx ends one only while it waits its turn or for a connection. To stop
// waiting for any, use [Endpoint.Isend].
func (e *Endpoint) Send(ctx context.Context, peer Peer, buf []byte) error {
	r, err := e.message(ctx, "Endpoint.Send", C.WEFT_OP_SEND, true, peer, 0, buf)
	return only(await(ctx, r, err))
}

// Recv receives a plain message from a peer, or from [AnyPeer]. One that is longer than buf gives [ErrTruncated].
//
// If ctx ends before a message has matched, nothing is lost. Once one has matched, Recv completes whatever ctx does.
func (e *Endpoint) Recv(ctx context.Context, peer Peer, buf []byte) (Status, error) {
	r, err := e.message(ctx, "Endpoint.Recv", C.WEFT_OP_RECV, true, peer, 0, buf)
	return await(ctx, r, err)
}

// SendTagged is [Endpoint.Send] for a message that only a tagged receive matches. A tag has one bit less than the
// provider's, which leaves 63 on the software ones.
func (e *Endpoint) SendTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) error {
	r, err := e.message(ctx, "Endpoint.SendTagged", C.WEFT_OP_SEND_TAGGED, true, peer, tag, buf)
	return only(await(ctx, r, err))
}

// RecvTagged is [Endpoint.Recv] for a tagged message. The tag may be [AnyTag].
func (e *Endpoint) RecvTagged(ctx context.Context, peer Peer, tag uint64, buf []byte) (Status, error) {
	r, err := e.message(ctx, "Endpoint.RecvTagged", C.WEFT_OP_RECV_TAGGED, true, peer, tag, buf)
	return await(ctx, r, err)
}

// Isend starts an [Endpoint.Send].
func (e *Endpoint) Isend(peer Peer, buf []byte) (*Request, error) {
	return detach(e.message(context.Background(), "Endpoint.Isend", C.WEFT_OP_SEND, false, peer, 0, buf))
}

// Irecv starts an [Endpoint.Recv].
func (e *Endpoint) Irecv(peer Peer, buf []byte) (*Request, error) {
	return detach(e.message(context.Background(), "Endpoint.Irecv", C.WEFT_OP_RECV, false, peer, 0, buf))
}

// IsendTagged starts an [Endpoint.SendTagged].
func (e *Endpoint) IsendTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return detach(e.message(context.Background(), "Endpoint.IsendTagged", C.WEFT_OP_SEND_TAGGED, false, peer, tag, buf))
}

// IrecvTagged starts an [Endpoint.RecvTagged].
func (e *Endpoint) IrecvTagged(peer Peer, tag uint64, buf []byte) (*Request, error) {
	return detach(e.message(context.Background(), "Endpoint.IrecvTagged", C.WEFT_OP_RECV_TAGGED, false, peer, tag, buf))
}

// admit finds the peer and runs check, and leaves the queue locked unless it returns an error.
func (e *Endpoint) admit(ctx context.Context, op string, peer Peer, anyPeer bool, size int, check func(*remote) error) (to *remote, err error) {
	if err = ctx.Err(); err == nil {
		err = e.queue().enter(size)
	}
	if err != nil {
		return nil, fault.Wrap(op, int(peer), err)
	}
	if uint(peer) < uint(len(e.remotes)) {
		to = e.remotes[peer]
		err = to.err
	} else if !anyPeer || peer != AnyPeer {
		err = errNoPeer(peer)
	}
	if err == nil {
		err = check(to)
	}
	if err != nil {
		e.q.mu.Unlock()
	}
	return to, fault.Wrap(op, int(peer), err)
}

// message starts a send or a receive, and leaves the queue locked unless it returns an error.
func (e *Endpoint) message(ctx context.Context, name string, verb C.int, blocking bool, peer Peer, tag uint64, buf []byte) (*Request, error) {
	receive := verb == C.WEFT_OP_RECV || verb == C.WEFT_OP_RECV_TAGGED
	to, err := e.admit(ctx, name, peer, receive, len(buf), func(*remote) error {
		switch {
		case tag >= e.pingTag && (tag != AnyTag || !receive):
			return fault.Invalid("tag %#x is outside 0 to %#x", tag, e.pingTag-1)
		case len(buf) > e.maxTransfer && !receive:
			return fault.Invalid("the message has %d bytes, and %s takes %d; a Port takes any number", len(buf), e.q.provider.Name, e.maxTransfer)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	buf = buf[:min(len(buf), e.maxTransfer)]
	r := e.q.newRequest(name, peer, len(buf), blocking)
	s, op := e.prepare(r, verb, to, buf)
	if op.tag = C.uint64_t(tag); tag == AnyTag {
		op.tag, op.ignore = 0, C.uint64_t(e.pingTag-1)
	}
	if !receive {
		r.status, to.unsure = Status{peer, tag, len(buf)}, true
	}
	r.parts = 1
	r.keep(buf)
	e.submit(s)
	return r, nil
}
