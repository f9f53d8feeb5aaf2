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

// Receiver is the receiving end of a channel. Goroutines may share it, and each message goes to one of them.
type Receiver[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Receiver
}

func (r *Receiver[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](r) }

// NewReceiver opens the channel with the given id from rank peer, which may be this rank. It waits for no
// other rank. If the sender has another T, both ends get [mpi.ErrType] when they are used.
//
// An id can be used again once its ends have closed. A rank's k-th sender with an id pairs with the k-th receiver or
// inbox that is opened for it, even if that one has closed before the sender opens.
func NewReceiver[T any](m *Mesh, peer, id int) (*Receiver[T], error) {
	var r *channel.Receiver
	l, err := layout.Of[T]()
	if err == nil {
		r, err = m.core().NewReceiver(l, peer, id)
	}
	return opaque.Cast[Receiver[T]](r), fault.Wrap("NewReceiver", peer, err)
}

// Recv appends the next message to buf, and returns the result, or buf and an error. Pass buf[:0] to reuse
// it. Once the sender has closed and its messages have been received, the error is io.EOF, or what it has given to
// [Sender.CloseWithError]. Every later call returns the same.
//
// The end of ctx loses nothing. If part of a message has come by then, a later Recv returns all of it. Unless ctx has a
// deadline, the network may write a long message from another host straight into buf. Cancelling ctx, or closing the
// receiver, then waits until the piece in flight has come or its sender is lost.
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

// TryRecv is [Receiver.Recv] if that needs no wait, and ok says whether it has received a message. Otherwise it returns
// buf, false and a nil error: if no message has come whole, or another goroutine is in Recv or RecvFunc. The end of the
// channel is an error, as for Recv.
//
// A long message that is still on its way is collected in a buffer of Weft's, by TryRecv and on behalf of
// [Receiver.Ready]. That costs an allocation and a copy, which Recv is spared.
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

// Ready returns a channel for a select, which is closed once [Receiver.TryRecv] has a message or an error to return.
// That includes the end of the channel, and this receiver's having closed. Call Ready anew for each select:
//
//	select {
//	case <-in.Ready():
//		msg, ok, err := in.TryRecv(buf[:0])
//		...
//	case <-ticker.C:
//	}
//
// Ready takes no message, so a select that chooses another case loses nothing and leaves nothing to release. Where
// goroutines share the receiver, all their selects wake, and TryRecv reports false to those that come too late.
//
// A select sleeps at once, where Recv first spins. So a message that it has to wait for takes tens of microseconds
// longer.
func (r *Receiver[T]) Ready() <-chan struct{} { return r.core().Ready() }

// RecvFunc calls use with the next message, where that lies in the channel's memory. It waits and fails as
// [Receiver.Recv] does, and mixes freely with it. use may change msg, but must not keep it. The message is consumed even
// if use returns an error or panics, and the channel goes on; its error is returned as it is.
//
// The message keeps its room in the channel until use returns, and use has the receiver to itself: other receives wait
// for it, and so does closing the receiver or its mesh. So use must do none of those, or it waits for itself.
//
// A message that does not lie in one piece, aligned for T, is first received into a buffer of Weft's, as by Recv. That
// happens to those that [Sender.SendFunc] lists. Of those from [Sender.Send], it happens also to long ones, and to every
// other one if T is aligned to 8 bytes.
func (r *Receiver[T]) RecvFunc(ctx context.Context, use func(msg []T) error) error {
	if use == nil {
		return fault.Wrap("Receiver.RecvFunc", fault.None, errNilUse)
	}
	var element T
	return r.core().TracedRecvFunc(ctx, int(unsafe.Alignof(element)), func(msg []byte, _ int) error { return use(layout.Elements[T](msg)) })
}

var errNilUse = fault.Invalid("use is nil")

// All ranges over the messages until io.EOF. Any other error is yielded, and ends the range. Each message is
// valid only until the next, whose memory it shares.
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

// Close drops the messages that have not been received. The sender gets [ErrPeerClosed], and Recvs that
// are waiting get [mpi.ErrClosed].
func (r *Receiver[T]) Close() error {
	r.core().Close()
	return nil
}

// Inbox receives from the senders of any ranks that have opened its id to this rank. It takes from them in
// turn, so a busy one cannot starve another. Goroutines may share it.
type Inbox[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Receiver
}

func (in *Inbox[T]) core() *channel.Receiver { return opaque.Cast[channel.Receiver](in) }

// Message is what an [Inbox] yields.
type Message[T any] struct {
	Data []T
	From int // the sender's rank
}

// NewInboxFrom opens an inbox for one sender from each of the given ranks. It waits for no other rank. If one of
// them closes its mesh or is lost without having opened its sender, Recv returns that rank once, with [ErrPeerClosed] or
// [ErrPeerLost], and goes on with the others.
func NewInboxFrom[T any](m *Mesh, id int, ranks []int) (*Inbox[T], error) {
	var r *channel.Receiver
	l, err := layout.Of[T]()
	if err == nil {
		r, err = m.core().NewInboxFrom(l, id, ranks)
	}
	return opaque.Cast[Inbox[T]](r), fault.Wrap("NewInboxFrom", fault.None, err)
}

// NewInbox opens an inbox for the given number of senders, of any ranks. It waits for no other rank. Senders beyond that
// number are for the next inbox or receiver with this id.
//
// It cannot know which ranks are to come, so it waits on for one that has ended without opening a sender. While senders
// are missing, Recv reports each rank that is lost, with [ErrPeerLost]. If it closes early, it refuses its missing senders
// when they come, which it takes to be of other ranks than it has heard, unless it has heard one twice or is for more
// senders than there are ranks. Prefer [NewInboxFrom] where the ranks are known.
func NewInbox[T any](m *Mesh, id, senders int) (*Inbox[T], error) {
	var r *channel.Receiver
	l, err := layout.Of[T]()
	if err == nil {
		r, err = m.core().NewInbox(l, id, senders)
	}
	return opaque.Cast[Inbox[T]](r), fault.Wrap("NewInbox", fault.None, err)
}

// Recv is as [Receiver.Recv], and also returns the sender's rank. It returns io.EOF once all the senders
// have closed. A sender that has another T gives [mpi.ErrType] once, and then counts as closed. Likewise the error of
// [Sender.CloseWithError] comes once, after that sender's messages and with its rank, and the other senders go on.
func (in *Inbox[T]) Recv(ctx context.Context, buf []T) (msg []T, from int, err error) {
	if trace.On() {
		raw, from, err := in.core().TracedRecv(ctx, layout.Bytes(buf))
		return layout.Elements[T](raw), from, err
	}
	raw, from, err := in.core().Recv(ctx, layout.Bytes(buf))
	return layout.Elements[T](raw), from, err
}

// TryRecv is as [Receiver.TryRecv], and also returns the rank that the message or the error is from.
func (in *Inbox[T]) TryRecv(buf []T) (msg []T, from int, ok bool, err error) {
	if trace.On() {
		raw, from, ok, err := in.core().TracedTryRecv(layout.Bytes(buf))
		return layout.Elements[T](raw), from, ok, err
	}
	raw, from, ok, err := in.core().TryRecv(layout.Bytes(buf))
	return layout.Elements[T](raw), from, ok, err
}

// Ready is as [Receiver.Ready].
func (in *Inbox[T]) Ready() <-chan struct{} { return in.core().Ready() }

// RecvFunc is as [Receiver.RecvFunc], and also gives use the sender's rank. An error that concerns one sender has its
// rank as the Peer of the [mpi.Error].
func (in *Inbox[T]) RecvFunc(ctx context.Context, use func(msg []T, from int) error) error {
	if use == nil {
		return fault.Wrap("Inbox.RecvFunc", fault.None, errNilUse)
	}
	var element T
	return in.core().TracedRecvFunc(ctx, int(unsafe.Alignof(element)), func(msg []byte, from int) error { return use(layout.Elements[T](msg), from) })
}

// All is as [Receiver.All].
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

// Close is as [Receiver.Close].
func (in *Inbox[T]) Close() error {
	in.core().Close()
	return nil
}

// Stats counts what has been received, and the waits for it. It never waits itself.
func (r *Receiver[T]) Stats() mpi.Stats { return mpi.Stats(r.core().Stats()) }

// Stats is as [Receiver.Stats].
func (in *Inbox[T]) Stats() mpi.Stats { return mpi.Stats(in.core().Stats()) }
