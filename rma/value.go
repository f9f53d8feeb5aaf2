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

// ValueSender is the sending end of a channel of Go values, which may hold strings, slices, maps, pointers and errors.
// Each message is one value, encoded by [mpi.Binary], which says what arrives and what is refused. In all else it is a
// [Sender], which is faster for a type without pointers. Its other end is a [ValueReceiver] or a [ValueInbox].
type ValueSender[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Sender
}

func (s *ValueSender[T]) core() *channel.Sender { return opaque.Cast[channel.Sender](s) }

// openValues opens an end of a channel of values, unless the codec refuses T.
func openValues[T, End any](op string, peer int, open func(*layout.Layout) (*End, error)) (end *End, _ error) {
	l, err := channel.ValueLayout(reflect.TypeFor[T]())
	if err == nil {
		end, err = open(l)
	}
	return end, fault.Wrap(op, peer, err)
}

// NewValueSender is as [NewSender], with which it shares its ids. A T that [mpi.Binary] refuses is [mpi.ErrInvalid].
// [Buffer] counts encoded bytes, and [Depth] makes room for values that take up to 60.
func NewValueSender[T any](m *Mesh, peer, id int, opts ...ChanOption) (*ValueSender[T], error) {
	s, err := openValues[T]("NewValueSender", peer, func(l *layout.Layout) (*channel.Sender, error) {
		return m.core().NewSender(l, peer, id, channel.Limits(settingsOf(opts)))
	})
	return opaque.Cast[ValueSender[T]](s), err
}

// Send sends a copy of v, as [Sender.Send] does. A value that cannot be encoded, such as a cycle, is [mpi.ErrInvalid].
// Nothing is sent then, and the channel goes on.
func (s *ValueSender[T]) Send(ctx context.Context, v T) error {
	_, err := s.core().TracedSendValue(ctx, &v, true)
	return err
}

// TrySend is as [Sender.TrySend].
func (s *ValueSender[T]) TrySend(v T) (bool, error) {
	return s.core().TracedSendValue(context.Background(), &v, false)
}

// Close is as [Sender.Close].
func (s *ValueSender[T]) Close() error { return s.CloseWithError(nil) }

// CloseWithError is as [Sender.CloseWithError].
func (s *ValueSender[T]) CloseWithError(err error) error { return s.core().CloseWithError(err) }

// Stats is as [Sender.Stats], and counts encoded bytes.
func (s *ValueSender[T]) Stats() mpi.Stats { return mpi.Stats(s.core().Stats()) }

// ValueReceiver is the receiving end of a [ValueSender]'s channel. Goroutines may share it, and each value goes to one
// of them.
type ValueReceiver[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Receiver
}

func (r *ValueReceiver[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](r) }

// NewValueReceiver is as [NewReceiver]. A T that [mpi.Binary] refuses is [mpi.ErrInvalid]. If the sender is not a
// [ValueSender], or its T has another structure, both ends get [mpi.ErrType] when they are used.
func NewValueReceiver[T any](m *Mesh, peer, id int) (*ValueReceiver[T], error) {
	r, err := openValues[T]("NewValueReceiver", peer, func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewReceiver(l, peer, id)
	})
	return opaque.Cast[ValueReceiver[T]](r), err
}

// Recv returns the next value, which shares no memory with any other. It waits and ends as [Receiver.Recv] does. A
// value that cannot be decoded, as when the type's own UnmarshalBinary fails, is consumed and gives [mpi.ErrType].
func (r *ValueReceiver[T]) Recv(ctx context.Context) (v T, err error) {
	_, _, err = r.core().TracedRecvValue(ctx, &v, true)
	return v, err
}

// TryRecv is as [Receiver.TryRecv].
func (r *ValueReceiver[T]) TryRecv() (v T, ok bool, err error) {
	_, ok, err = r.core().TracedRecvValue(context.Background(), &v, false)
	return v, ok, err
}

// Ready is as [Receiver.Ready].
func (r *ValueReceiver[T]) Ready() <-chan struct{} { return r.core().Ready() }

// All ranges over the values until io.EOF. Any other error is yielded, and ends the range.
func (r *ValueReceiver[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			if v, err := r.Recv(ctx); !more(v, err, yield) {
				return
			}
		}
	}
}

// Close is as [Receiver.Close].
func (r *ValueReceiver[T]) Close() error {
	r.core().Close()
	return nil
}

// Stats is as [Receiver.Stats], and counts encoded bytes.
func (r *ValueReceiver[T]) Stats() mpi.Stats { return mpi.Stats(r.core().Stats()) }

// ValueInbox is an [Inbox] for several [ValueSender]s. It treats values as a [ValueReceiver] does.
type ValueInbox[T any] struct {
	_     [0]*T // forbids conversion to another type of value
	inner channel.Receiver
}

func (in *ValueInbox[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](in) }

// ValueMessage is what a [ValueInbox] yields.
type ValueMessage[T any] struct {
	Value T
	From  int // the sender's rank
}

// NewValueInboxFrom is as [NewInboxFrom].
func NewValueInboxFrom[T any](m *Mesh, id int, ranks []int) (*ValueInbox[T], error) {
	r, err := openValues[T]("NewValueInboxFrom", fault.None, func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInboxFrom(l, id, ranks)
	})
	return opaque.Cast[ValueInbox[T]](r), err
}

// NewValueInbox is as [NewInbox].
func NewValueInbox[T any](m *Mesh, id, senders int) (*ValueInbox[T], error) {
	r, err := openValues[T]("NewValueInbox", fault.None, func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInbox(l, id, senders)
	})
	return opaque.Cast[ValueInbox[T]](r), err
}

// Recv is as [Inbox.Recv].
func (in *ValueInbox[T]) Recv(ctx context.Context) (v T, from int, err error) {
	from, _, err = in.core().TracedRecvValue(ctx, &v, true)
	return v, from, err
}

// TryRecv is as [Inbox.TryRecv].
func (in *ValueInbox[T]) TryRecv() (v T, from int, ok bool, err error) {
	from, ok, err = in.core().TracedRecvValue(context.Background(), &v, false)
	return v, from, ok, err
}

// Ready is as [Receiver.Ready].
func (in *ValueInbox[T]) Ready() <-chan struct{} { return in.core().Ready() }

// All is as [ValueReceiver.All].
func (in *ValueInbox[T]) All(ctx context.Context) iter.Seq2[ValueMessage[T], error] {
	return func(yield func(ValueMessage[T], error) bool) {
		for {
			if v, from, err := in.Recv(ctx); !more(ValueMessage[T]{v, from}, err, yield) {
				return
			}
		}
	}
}

// Close is as [Receiver.Close].
func (in *ValueInbox[T]) Close() error {
	in.core().Close()
	return nil
}

// Stats is as [ValueReceiver.Stats].
func (in *ValueInbox[T]) Stats() mpi.Stats { return mpi.Stats(in.core().Stats()) }
