package rma

import (
	"context"
	"io"
	"iter"
	"unsafe"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
)

// A Receiver is the receiving end of a channel from one [Sender]. Goroutines may share it, and each message goes to
// exactly one of them.
type Receiver[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Receiver
}

func (r *Receiver[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](r) }

// NewReceiver opens the receiving end of the channel with the given id from rank peer, which may be this rank. It is
// not collective, and does not wait for the sender to open. If the sender has a different element type, both ends fail
// with [mpi.ErrType] when they are used.
//
// NewReceiver fails with [ErrInUse] if an open receiver or inbox already has this peer and id. An id can be used again
// once its ends have closed. The ends pair up in order: the k-th sender that the peer opens with an id belongs to the
// k-th receiver or inbox that is opened for it, even if that one has closed before the sender opens.
func NewReceiver[T any](m *Mesh, peer, id int) (*Receiver[T], error) {
	r, err := openEnd("NewReceiver", peer, layout.Of[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewReceiver(l, peer, id)
	})
	return opaque.Cast[Receiver[T]](r), err
}

// Recv waits for the next message, appends it to buf, and returns the extended slice. Pass buf[:0] to reuse a buffer,
// or nil to allocate one. On an error, Recv returns buf at its original length. Once the sender has closed and all its
// messages have been received, this and every later call return io.EOF, or the error that was given to
// [Sender.CloseWithError].
//
// If ctx ends, Recv returns its error and no message is lost. A later Recv returns the whole of a message that had
// partly arrived.
//
// If ctx has no deadline, the network may write a long message from another host directly into buf. Cancelling ctx or
// closing the receiver then takes effect only once the piece in flight has arrived, or its sender has been lost.
func (r *Receiver[T]) Recv(ctx context.Context, buf []T) ([]T, error) {
	if trace.On() {
		msg, _, err := r.core().TracedRecv(ctx, layout.Bytes(buf))
		return layout.Elements[T](msg), err
	}
	if ctx.Err() == nil {
		if n := r.core().Quick(layout.Bytes(buf)); n >= 0 {
			var element T
			return buf[:len(buf)+int(uint(n)/uint(unsafe.Sizeof(element)))], nil
		}
	}
	msg, _, err := r.core().Recv(ctx, layout.Bytes(buf))
	return layout.Elements[T](msg), err
}

// TryRecv is like [Receiver.Recv], but does not wait, and ok reports whether it has received a message. It returns buf,
// false and a nil error if no whole message has arrived, or if another goroutine is in Recv or RecvFunc. It reports the
// end of the channel as an error, as Recv does.
//
// While a long message is still arriving, TryRecv and [Receiver.Ready] collect it in a temporary buffer. That costs an
// allocation and a copy, which Recv avoids.
func (r *Receiver[T]) TryRecv(buf []T) (msg []T, ok bool, err error) {
	if trace.On() {
		raw, _, ok, err := r.core().TracedTryRecv(layout.Bytes(buf))
		return layout.Elements[T](raw), ok, err
	}
	if n := r.core().Quick(layout.Bytes(buf)); n >= 0 {
		var element T
		return buf[:len(buf)+n/int(unsafe.Sizeof(element))], true, nil
	}
	raw, _, ok, err := r.core().TryRecv(layout.Bytes(buf))
	return layout.Elements[T](raw), ok, err
}

// Ready returns a Go channel for use in a select statement. That channel is closed once [Receiver.TryRecv] has a
// message or an error to return, which includes the sender's or this receiver's having closed. Call Ready again for
// each select:
//
//	select {
//	case <-in.Ready():
//		msg, ok, err := in.TryRecv(buf[:0])
//		...
//	case <-ticker.C:
//	}
//
// Ready does not take a message, so a select that chooses another case loses nothing and has nothing to clean up. If
// goroutines share the receiver, all their selects wake, and TryRecv reports false to those that come too late.
//
// A select sleeps at once, whereas Recv spins first. So a message that has to be waited for takes tens of microseconds
// longer to receive through Ready.
func (r *Receiver[T]) Ready() <-chan struct{} { return r.core().Ready() }

// RecvFunc receives the next message without copying it: it calls use with a slice of the channel's own memory. It
// waits and fails as [Receiver.Recv] does, and the two may be mixed on one channel. use may change msg, but must not
// keep it after it returns. The message is consumed even if use returns an error or panics, and the channel remains
// usable. RecvFunc returns the error of use unwrapped.
//
// The message occupies its room in the channel until use returns. Until then the receiver is locked: other receives
// wait, and so does closing the receiver or its mesh. So use would deadlock if it made any of those calls.
//
// A message that is not contiguous and aligned for T in the channel is first copied to a temporary buffer. For messages
// from [Sender.SendFunc], that happens in the cases listed there. For messages from [Sender.Send], it also happens to
// all long ones, and to every second one if T needs an alignment of 8 bytes.
func (r *Receiver[T]) RecvFunc(ctx context.Context, use func(msg []T) error) error {
	if use == nil {
		return fault.Wrap("Receiver.RecvFunc", fault.None, errNilUse)
	}
	var element T
	return r.core().TracedRecvFunc(ctx, int(unsafe.Alignof(element)), func(msg []byte, _ int) error { return use(layout.Elements[T](msg)) })
}

var errNilUse = fault.Invalid("use is nil")

// All returns an iterator over the messages, which ends at io.EOF. It yields any other error once, and then ends. The
// messages share one buffer, so each is valid only until the next iteration.
func (r *Receiver[T]) All(ctx context.Context) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		var msg []T
		for {
			var err error
			if msg, err = r.Recv(ctx, msg[:0]); !more(msg, err, yield) {
				return
			}
		}
	}
}

// more yields the result of a Recv, and reports whether the range goes on.
func more[M any](msg M, err error, yield func(M, error) bool) bool {
	return err != io.EOF && yield(msg, err) && err == nil //nolint:errorlint // io.EOF is never wrapped
}

// Close closes the receiver, and drops the messages that have not been received. It does not wait for the sender, whose
// sends then fail with [ErrPeerClosed]. Receives that are still waiting fail with [mpi.ErrClosed].
func (r *Receiver[T]) Close() error {
	r.core().Close()
	return nil
}

// An Inbox is the receiving end of several channels that have the same id, like a receive from MPI_ANY_SOURCE. Each
// [Sender]'s messages arrive in order. The inbox takes from the senders in turn, so a busy one cannot starve another.
// Goroutines may share an Inbox.
type Inbox[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Receiver
}

func (in *Inbox[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](in) }

// A Message is a message and the rank that sent it, as [Inbox.All] yields them.
type Message[T any] struct {
	Data []T
	From int // the sender's rank
}

// NewInboxFrom opens an inbox for one sender with the given id from each of the given ranks. It is not collective, and
// does not wait for the senders to open.
//
// If one of those ranks closes its mesh or is lost before it has opened its sender, [Inbox.Recv] returns that rank
// once, with [ErrPeerClosed] or [ErrPeerLost]. Later calls go on receiving from the other ranks.
func NewInboxFrom[T any](m *Mesh, id int, ranks []int) (*Inbox[T], error) {
	r, err := openEnd("NewInboxFrom", fault.None, layout.Of[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInboxFrom(l, id, ranks)
	})
	return opaque.Cast[Inbox[T]](r), err
}

// NewInbox opens an inbox for the given number of senders with the given id, which may be on any ranks. It is not
// collective, and does not wait for the senders to open. Senders beyond that number pair with the next inbox or
// receiver that has this id.
//
// Prefer [NewInboxFrom] where the ranks are known. This inbox does not know which ranks will send, which has these
// consequences:
//   - If a rank ends without opening its sender, the inbox keeps waiting for that sender.
//   - While any sender is missing, [Inbox.Recv] returns [ErrPeerLost] once for each lost rank that has not opened one.
//   - If the inbox closes while senders are missing, it refuses that many senders when they open later. It assumes that
//     they are on ranks that it has not yet heard from, and leaves other senders to the next receiver. It makes no such
//     assumption if one rank has already opened two of its senders, or if senders exceeds the size of the mesh.
func NewInbox[T any](m *Mesh, id, senders int) (*Inbox[T], error) {
	r, err := openEnd("NewInbox", fault.None, layout.Of[T], func(l *layout.Layout) (*channel.Receiver, error) {
		return m.core().NewInbox(l, id, senders)
	})
	return opaque.Cast[Inbox[T]](r), err
}

// Recv is like [Receiver.Recv], and also returns the sender's rank. It returns io.EOF once all the senders have closed
// and all their messages have been received.
//
// An error that concerns one sender is returned once, with that sender's rank, and later calls go on receiving from the
// others. A sender with a different element type causes [mpi.ErrType], and then counts as closed. The error that a
// sender gave to [Sender.CloseWithError] comes after that sender's messages.
func (in *Inbox[T]) Recv(ctx context.Context, buf []T) (msg []T, from int, err error) {
	if trace.On() {
		raw, from, err := in.core().TracedRecv(ctx, layout.Bytes(buf))
		return layout.Elements[T](raw), from, err
	}
	raw, from, err := in.core().Recv(ctx, layout.Bytes(buf))
	return layout.Elements[T](raw), from, err
}

// TryRecv is like [Receiver.TryRecv], and also returns the rank that the message or the error is from.
func (in *Inbox[T]) TryRecv(buf []T) (msg []T, from int, ok bool, err error) {
	if trace.On() {
		raw, from, ok, err := in.core().TracedTryRecv(layout.Bytes(buf))
		return layout.Elements[T](raw), from, ok, err
	}
	raw, from, ok, err := in.core().TryRecv(layout.Bytes(buf))
	return layout.Elements[T](raw), from, ok, err
}

// Ready returns a Go channel that is closed once [Inbox.TryRecv] has a message or an error to return. See
// [Receiver.Ready].
func (in *Inbox[T]) Ready() <-chan struct{} { return in.core().Ready() }

// RecvFunc is like [Receiver.RecvFunc], and also passes the sender's rank to use. If an error concerns one sender, the
// Peer of the [mpi.Error] is that sender's rank.
func (in *Inbox[T]) RecvFunc(ctx context.Context, use func(msg []T, from int) error) error {
	if use == nil {
		return fault.Wrap("Inbox.RecvFunc", fault.None, errNilUse)
	}
	var element T
	return in.core().TracedRecvFunc(ctx, int(unsafe.Alignof(element)), func(msg []byte, from int) error { return use(layout.Elements[T](msg), from) })
}

// All returns an iterator over the messages of all the senders, which ends at io.EOF. It yields any other error once,
// and then ends, even if other senders are still open. The Data of a message is valid only until the next iteration.
func (in *Inbox[T]) All(ctx context.Context) iter.Seq2[Message[T], error] {
	return func(yield func(Message[T], error) bool) {
		var msg Message[T]
		for {
			var err error
			if msg.Data, msg.From, err = in.Recv(ctx, msg.Data[:0]); !more(msg, err, yield) {
				return
			}
		}
	}
}

// Close closes the inbox, and drops the messages that have not been received. The senders then fail with
// [ErrPeerClosed], and receives that are still waiting fail with [mpi.ErrClosed].
func (in *Inbox[T]) Close() error {
	in.core().Close()
	return nil
}

// Stats returns counts of what has been received, and of the waits for a message. It does not block.
func (r *Receiver[T]) Stats() mpi.Stats { return mpi.Stats(r.core().Stats()) }

// Stats returns counts of what has been received from all the senders, and of the waits for a message. It does not
// block.
func (in *Inbox[T]) Stats() mpi.Stats { return mpi.Stats(in.core().Stats()) }
