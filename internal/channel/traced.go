package channel

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/trace"
)

// This file is what package rma calls to have channels traced. A mesh is a context, and a channel's id is the tag. A
// call that does not wait is recorded only if it has moved a message, so that polling does not fill the trace.

// SendQuick is [Sender.Quick], until a mesh is traced. rma's Send calls it in place of a test of trace.On, with which
// that method could not be inlined.
var SendQuick = (*Sender).Quick

// TraceSends has SendQuick record its messages. It is called before a traced mesh is returned, when no other is open.
var TraceSends = sync.OnceFunc(func() { SendQuick = (*Sender).tracedQuick })

func (s *Sender) tracedQuick(ctx context.Context, msg unsafe.Pointer, n int, wait bool) error {
	return s.Traced(n, func() error { return s.Quick(ctx, msg, n, wait) })
}

func (s *Sender) message(bytes int) trace.Message {
	g := trace.GroupOf(s.mesh)
	return trace.Message{Context: g.Context, Peer: g.World(s.peer), Tag: s.id, Bytes: bytes}
}

// Traced calls send, which sends a message of so many bytes unless it fails or panics.
func (s *Sender) Traced(bytes int, send func() error) error {
	if s == nil || !trace.On() {
		return send()
	}
	return trace.Sending(s.message(bytes), send)
}

// TracedTrySend is TrySend.
func (s *Sender) TracedTrySend(msg []byte) (sent bool, err error) {
	if sent, err = s.TrySend(msg); sent {
		defer trace.Enter().Leave()
		trace.Sent(s.message(len(msg)))
	}
	return sent, err
}

// TracedSendValue is SendValue, whether the rank is traced or not.
func (s *Sender) TracedSendValue(ctx context.Context, v any, wait bool) (sent bool, err error) {
	if !trace.On() {
		return s.SendValue(ctx, v, wait)
	}
	msg, err := codec.Marshal(v)
	switch {
	case err != nil:
		err = fmt.Errorf("%w: cannot encode %v: %w", fault.ErrInvalid, reflect.TypeOf(v).Elem(), err)
		return false, fault.Wrap("ValueSender.Send", fault.None, err)
	case wait:
		err = s.tracedQuick(ctx, unsafe.Pointer(unsafe.SliceData(msg)), len(msg), true)
		return err == nil, err
	}
	return s.TracedTrySend(msg)
}

// received records a message. Its length is left to the sender's record.
func (r *Receiver) received(from int) {
	g := trace.GroupOf(r.mesh)
	trace.Received(trace.Message{Context: g.Context, Peer: g.World(from), Tag: r.id})
}

// TracedRecv is Quick, or else Recv.
func (r *Receiver) TracedRecv(ctx context.Context, buf []byte) (msg []byte, from int, err error) {
	defer trace.Enter().Leave()
	if r != nil && !r.inbox() && ctx.Err() == nil {
		if n := r.Quick(buf); n >= 0 {
			r.received(r.peer)
			return buf[:len(buf)+n], r.peer, nil
		}
	}
	if msg, from, err = r.Recv(ctx, buf); err == nil {
		r.received(from)
	}
	return msg, from, err
}

// TracedTryRecv is TryRecv.
func (r *Receiver) TracedTryRecv(buf []byte) (msg []byte, from int, ok bool, err error) {
	if msg, from, ok, err = r.TryRecv(buf); ok {
		defer trace.Enter().Leave()
		r.received(from)
	}
	return msg, from, ok, err
}

// TracedRecvFunc is RecvFunc, whether the rank is traced or not. The call ends, in the trace, where use begins.
func (r *Receiver) TracedRecvFunc(ctx context.Context, align int, use func([]byte, int) error) error {
	if !trace.On() {
		return r.RecvFunc(ctx, align, use)
	}
	call := trace.Enter()
	defer func() { call.Leave() }()
	return r.RecvFunc(ctx, align, func(msg []byte, from int) error {
		r.received(from)
		call.Leave()
		call = trace.Call{}
		return use(msg, from)
	})
}

// TracedRecvValue is RecvValue, whether the rank is traced or not.
func (r *Receiver) TracedRecvValue(ctx context.Context, v any, wait bool) (from int, ok bool, err error) {
	if !trace.On() {
		return r.RecvValue(ctx, v, wait)
	}
	if wait {
		defer trace.Enter().Leave()
	}
	if from, ok, err = r.RecvValue(ctx, v, wait); ok || errors.Is(err, fault.ErrType) { // what cannot be decoded is consumed
		if !wait {
			defer trace.Enter().Leave()
		}
		r.received(from)
	}
	return from, ok, err
}
