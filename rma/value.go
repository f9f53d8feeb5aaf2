package rma

import (
	"context"
	"iter"
	"reflect"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/mpi"
)

// A ValueSender is the sending end of a channel of Go values, which may hold strings, slices, maps, pointers and
// errors. Each message is one value. It is encoded by [mpi.Binary], whose documentation says which types it accepts and
// what it preserves. The other end is a [ValueReceiver] or a [ValueInbox].
//
// In other respects a ValueSender behaves like a [Sender], which is faster for a type without pointers.
type ValueSender[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Sender
}

func (s *ValueSender[T]) core() *channel.Sender { return opaque.Cast[channel.Sender](s) }

func valueLayout[T any]() (*layout.Layout, error) { return channel.ValueLayout(reflect.TypeFor[T]()) }

// NewValueSender opens the sending end of a channel of values, as [NewSender] does for slices. The two kinds of channel
// share one space of ids. It fails with [mpi.ErrInvalid] if [mpi.Binary] cannot encode a T.
//
// [Buffer] counts encoded bytes, and [Depth] makes room for values whose encoding takes up to 60 bytes.
func NewValueSender[T any](m *Mesh, peer, id int, opts ...ChanOption) (*ValueSender[T], error) {
	s, err := openEnd("NewValueSender", peer, valueLayout[T], func(l *layout.Layout) (*channel.Sender, error) {
		return m.core().NewSender(l, peer, id, channel.Limits(settingsOf(opts)))
	})
	return opaque.Cast[ValueSender[T]](s), err
}

// Send sends a copy of v, and waits for room as [Sender.Send] does. It fails with [mpi.ErrInvalid] if v cannot be
// encoded, as when its pointers form a cycle. Nothing is sent then, and the channel remains usable.
func (s *ValueSender[T]) Send(ctx context.Context, v T) error {
	_, err := s.core().TracedSendValue(ctx, &v, true)
	return err
}

// TrySend sends a copy of v if it can do so without waiting, and reports whether it did. See [Sender.TrySend].
func (s *ValueSender[T]) TrySend(v T) (bool, error) {
	return s.core().TracedSendValue(context.Background(), &v, false)
}

// Close ends the channel: the receiver gets the values that were sent, and then io.EOF. See [Sender.Close].
func (s *ValueSender[T]) Close() error { return s.CloseWithError(nil) }

// CloseWithError ends the channel: the receiver gets the values that were sent, and then err, or io.EOF if err is nil.
// See [Sender.CloseWithError].
func (s *ValueSender[T]) CloseWithError(err error) error { return s.core().CloseWithError(err) }

// Stats is like [Sender.Stats]. The bytes that it counts are those of the encoded values.
func (s *ValueSender[T]) Stats() mpi.Stats { return mpi.Stats(s.core().Stats()) }

// A ValueReceiver is the receiving end of a channel from one [ValueSender]. Goroutines may share it, and each value
// goes to exactly one of them.
type ValueReceiver[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Receiver
}

func (r *ValueReceiver[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](r) }

// NewValueReceiver opens the receiving end of a channel of values, as [NewReceiver] does for slices. It fails with
// [mpi.ErrInvalid] if [mpi.Binary] cannot encode a T. If the sender is not a [ValueSender], or its T has a different
// structure, both ends fail with [mpi.ErrType] when they are used.
func NewValueReceiver[T any](m *Mesh, peer, id int) (*ValueReceiver[T], error) {
	r, err := openEnd("NewValueReceiver", peer, valueLayout[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewReceiver(l, peer, id)
	})
	return opaque.Cast[ValueReceiver[T]](r), err
}

// Recv waits for the next value and returns it. The value shares no memory with any other, so the caller may keep it.
// Recv treats ctx and the end of the channel as [Receiver.Recv] does. If a value cannot be decoded, as when the type's
// own UnmarshalBinary fails, Recv consumes it and returns [mpi.ErrType].
func (r *ValueReceiver[T]) Recv(ctx context.Context) (v T, err error) {
	_, _, err = r.core().TracedRecvValue(ctx, &v, true)
	return v, err
}

// TryRecv returns the next value if it has arrived, and ok reports whether it had. See [Receiver.TryRecv].
func (r *ValueReceiver[T]) TryRecv() (v T, ok bool, err error) {
	_, ok, err = r.core().TracedRecvValue(context.Background(), &v, false)
	return v, ok, err
}

// Ready returns a Go channel that is closed once TryRecv has a value or an error to return. See [Receiver.Ready].
func (r *ValueReceiver[T]) Ready() <-chan struct{} { return r.core().Ready() }

// All returns an iterator over the values, which ends at io.EOF. It yields any other error once, and then ends.
func (r *ValueReceiver[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			if v, err := r.Recv(ctx); !more(v, err, yield) {
				return
			}
		}
	}
}

// Close closes the receiver, and drops the values that have not been received. See [Receiver.Close].
func (r *ValueReceiver[T]) Close() error {
	r.core().Close()
	return nil
}

// Stats is like [Receiver.Stats]. The bytes that it counts are those of the encoded values.
func (r *ValueReceiver[T]) Stats() mpi.Stats { return mpi.Stats(r.core().Stats()) }

// A ValueInbox receives from several ValueSenders, as an [Inbox] does from several Senders. It decodes values as a
// [ValueReceiver] does.
type ValueInbox[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Receiver
}

func (in *ValueInbox[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](in) }

// A ValueMessage is a value and the rank that sent it, as [ValueInbox.All] yields them.
type ValueMessage[T any] struct {
	Value T
	From  int // the sender's rank
}

// NewValueInboxFrom opens an inbox for one [ValueSender] from each of the given ranks. See [NewInboxFrom].
func NewValueInboxFrom[T any](m *Mesh, id int, ranks []int) (*ValueInbox[T], error) {
	r, err := openEnd("NewValueInboxFrom", fault.None, valueLayout[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInboxFrom(l, id, ranks)
	})
	return opaque.Cast[ValueInbox[T]](r), err
}

// NewValueInbox opens an inbox for the given number of ValueSenders, which may be on any ranks. See [NewInbox].
func NewValueInbox[T any](m *Mesh, id, senders int) (*ValueInbox[T], error) {
	r, err := openEnd("NewValueInbox", fault.None, valueLayout[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInbox(l, id, senders)
	})
	return opaque.Cast[ValueInbox[T]](r), err
}

// Recv waits for the next value from any sender, and returns it with the sender's rank. It reports errors and the end
// of the channels as [Inbox.Recv] does.
func (in *ValueInbox[T]) Recv(ctx context.Context) (v T, from int, err error) {
	from, _, err = in.core().TracedRecvValue(ctx, &v, true)
	return v, from, err
}

// TryRecv is like [ValueInbox.Recv], but does not wait, and ok reports whether it has received a value.
func (in *ValueInbox[T]) TryRecv() (v T, from int, ok bool, err error) {
	from, ok, err = in.core().TracedRecvValue(context.Background(), &v, false)
	return v, from, ok, err
}

// Ready returns a Go channel that is closed once TryRecv has a value or an error to return. See [Receiver.Ready].
func (in *ValueInbox[T]) Ready() <-chan struct{} { return in.core().Ready() }

// All returns an iterator over the values of all the senders, which ends at io.EOF. It yields any other error once, and
// then ends.
func (in *ValueInbox[T]) All(ctx context.Context) iter.Seq2[ValueMessage[T], error] {
	return func(yield func(ValueMessage[T], error) bool) {
		for {
			if v, from, err := in.Recv(ctx); !more(ValueMessage[T]{v, from}, err, yield) {
				return
			}
		}
	}
}

// Close closes the inbox, and drops the values that have not been received. See [Inbox.Close].
func (in *ValueInbox[T]) Close() error {
	in.core().Close()
	return nil
}

// Stats is like [Inbox.Stats]. The bytes that it counts are those of the encoded values.
func (in *ValueInbox[T]) Stats() mpi.Stats { return mpi.Stats(in.core().Stats()) }
