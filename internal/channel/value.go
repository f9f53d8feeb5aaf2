package channel

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// This file is channels of values. Each message is the bytes of one value, from package codec, which runs without the
// end's lock. The calls take a pointer to the value.

// ValueLayout returns what the ends of a channel of values compare, or why the codec refuses their type.
func ValueLayout(t reflect.Type) (*layout.Layout, error) {
	hash, err := codec.Hash(t)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot encode %v: %w", fault.ErrInvalid, t, err)
	}
	return &layout.Layout{Name: "values of " + t.String(), Size: 1, Hash: hash}, nil
}

// encodings holds buffers for one value each. That of a call which fails is not put back, since the network may still
// use it.
var encodings = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// SendValue sends *v, and reports whether it has. It is Send if wait is set, and otherwise TrySend.
func (s *Sender) SendValue(ctx context.Context, v any, wait bool) (sent bool, err error) {
	b := encodings.Get().(*bytes.Buffer)
	b.Reset()
	switch err = codec.MarshalTo(b, v); {
	case err != nil:
		err = fmt.Errorf("%w: cannot encode %v: %w", fault.ErrInvalid, reflect.TypeOf(v).Elem(), err)
		return false, fault.Wrap("ValueSender.Send", fault.None, err)
	case wait:
		err = s.Quick(ctx, unsafe.Pointer(unsafe.SliceData(b.Bytes())), b.Len(), true)
		sent = err == nil
	default:
		sent, err = s.TrySend(b.Bytes())
	}
	if err == nil {
		encodings.Put(b)
	}
	return sent, err
}

// RecvValue receives into *v, which is zero, and reports whether it has. It is Recv if wait is set, and otherwise
// TryRecv.
func (r *Receiver) RecvValue(ctx context.Context, v any, wait bool) (from int, ok bool, err error) {
	b := encodings.Get().(*bytes.Buffer)
	b.Reset()
	msg, n := b.AvailableBuffer(), -1
	if r != nil && !r.inbox() && ctx.Err() == nil {
		n = r.Quick(msg)
	}
	switch {
	case n >= 0:
		msg, from, ok = msg[:n], r.peer, true
	case wait:
		msg, from, err = r.Recv(ctx, msg)
		ok = err == nil
	default:
		msg, from, ok, err = r.TryRecv(msg)
	}
	if err != nil {
		return from, false, err
	}
	defer encodings.Put(b)
	if !ok {
		return from, false, nil
	}
	*b = *bytes.NewBuffer(msg) // which may have grown
	if err := codec.Unmarshal(msg, v); err != nil {
		value := reflect.ValueOf(v).Elem()
		value.SetZero()
		return from, false, r.wrap("Recv", from, fmt.Errorf("%w: cannot decode %v: %w", fault.ErrType, value.Type(), err))
	}
	return from, true, nil
}
