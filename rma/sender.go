package rma

import (
	"context"
	"unsafe"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
)

// A Sender is the sending end of a channel. A message is a slice of any length. Each message arrives whole, and
// messages arrive in the order in which they were sent. Goroutines may share a Sender.
type Sender[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Sender
}

func (s *Sender[T]) core() *channel.Sender { return opaque.Cast[channel.Sender](s) }

// A ChanOption is an option of [NewSender] or [NewValueSender].
type ChanOption func(*chanSettings)

type chanSettings channel.Limits

// Depth limits how many messages may have been sent and not yet received, like the capacity of a Go channel. It must be
// at least 1. By default, only the size of the channel's buffer limits them.
//
// Unless [Buffer] is given too, Depth also enlarges the buffer, up to 16 MiB, so that it holds that many messages of 60
// bytes or of one element, whichever is larger.
func Depth(messages int) ChanOption { return func(s *chanSettings) { s.Depth = &messages } }

// Buffer sets the size in bytes, up to 1 GiB, of the ring buffer in which a channel's messages wait to be received. A
// message takes its own size rounded up to a multiple of 4 bytes, plus a header of 4 bytes. [Sender.SendFunc] may take
// another 4 bytes to align it.
//
// The default is about 32 KiB for the first 64 senders that a rank has open, 4 KiB up to the 1,024th, and 1 KiB after
// that. A default buffer starts at 1 KiB and grows to that size as it is used, unless that would take from the last
// sixteenth of /dev/shm. With Buffer or [Depth], [NewSender] allocates the room at once, and fails if it cannot.
//
// The buffer does not limit the length of a message, because a long one is sent in pieces. Those pieces may also use up
// to 1 MiB of a pool that the rank's senders share, if the pool has room.
func Buffer(bytes int) ChanOption { return func(s *chanSettings) { s.Buffer = &bytes } }

// NewSender opens the sending end of the channel with the given id to rank peer, which may be this rank. It is not
// collective, and the sender may send before the peer has opened its [Receiver] or [Inbox].
//
// An id may be any int. A channel is identified by its sending rank, its receiving rank and its id, so the same id may
// be used for other peers and for the opposite direction. NewSender fails with [ErrInUse] if this rank has a sender
// open with the same peer and id. Once that has closed, the id may be used again, and the new sender pairs with the
// next receiver that the peer opens.
func NewSender[T any](m *Mesh, peer, id int, opts ...ChanOption) (*Sender[T], error) {
	s, err := openEnd("NewSender", peer, layout.Of[T], func(l *layout.Layout) (*channel.Sender, error) {
		return m.core().NewSender(l, peer, id, channel.Limits(settingsOf(opts)))
	})
	return opaque.Cast[Sender[T]](s), err
}

// Send copies msg into the channel, and waits while the channel is full. The caller may reuse msg as soon as Send
// returns. If Send returns nil, the receiver will get the message unless it closes first. If Send returns an error, as
// it does when ctx ends, no part of the message is delivered.
func (s *Sender[T]) Send(ctx context.Context, msg []T) error {
	// A call of core would keep this method from being inlined.
	return channel.SendQuick((*channel.Sender)(unsafe.Pointer(s)), ctx, unsafe.Pointer(unsafe.SliceData(msg)), len(msg)*int(unsafe.Sizeof(msg[0])), true)
}

// SendFunc sends a message of n elements without copying it: it calls fill to write the message directly into the
// channel's memory. It waits for room as [Sender.Send] does, and the two may be mixed on one channel. The elements of
// msg are not zeroed, so fill must set them all, and it must not keep msg after it returns. If fill returns an error or
// panics, nothing is sent and the channel remains usable. SendFunc returns the error of fill unwrapped.
//
// fill is called at most once, with the sender locked. Until it returns, other sends wait, TrySend reports false, and
// closing the sender or its mesh waits. So fill would deadlock if it sent on this channel, or closed the sender or the
// mesh.
//
// If there is no contiguous room for the message, fill writes to a temporary buffer, which is then copied as by Send.
// That happens in these cases:
//   - The message would wrap around the end of the ring buffer (see [Buffer]).
//   - The message is under 256 bytes, and would not be aligned for T in the ring buffer.
//   - The message is long, and cannot use the pool that the rank's senders share. Long means over 16 KiB, or over about
//     a quarter of the ring buffer. A long message can use the pool if it goes to a rank on this host, is at most 4
//     MiB, and finds room there. Three such messages may be in flight at once.
func (s *Sender[T]) SendFunc(ctx context.Context, n int, fill func(msg []T) error) error {
	var element T
	size, err := messageSize(n, int(unsafe.Sizeof(element)))
	if err == nil && fill == nil {
		err = fault.Invalid("fill is nil")
	}
	if err != nil {
		return fault.Wrap("Sender.SendFunc", fault.None, err)
	}
	raw := func(msg []byte) error { return fill(layout.Elements[T](msg)) }
	if trace.On() {
		return s.core().Traced(size, func() error { return s.core().SendFunc(ctx, size, int(unsafe.Alignof(element)), raw) })
	}
	return s.core().SendFunc(ctx, size, int(unsafe.Alignof(element)), raw)
}

// messageSize returns the bytes in n elements of a size, if this host could hold them.
func messageSize(n, size int) (int, error) {
	const surelyFits = 1 << 26 // spares shorter messages a system call
	switch {
	case n < 0:
		return 0, fault.Invalid("the length is %d", n)
	case n > surelyFits || n*size > surelyFits:
		return n * size, checkMemory(n, max(size, 1))
	}
	return n * size, nil
}

// TrySend sends a copy of msg if it can do so without waiting for the receiver, and reports whether it did. It returns
// an error for a message that is too long ever to fit in the channel at once (see [Buffer]).
func (s *Sender[T]) TrySend(msg []T) (bool, error) {
	if trace.On() {
		return s.core().TracedTrySend(layout.Bytes(msg))
	}
	return s.core().TrySend(layout.Bytes(msg))
}

// Close ends the channel. It does not wait for the receiver, which gets the messages that were sent and then io.EOF.
// Sends that are still waiting fail with [mpi.ErrClosed].
//
// io.EOF tells the receiver that it has everything. A deferred Close says so even when the producer has failed, and so
// does closing the mesh. A producer that can fail should end with [Sender.CloseWithError] instead.
func (s *Sender[T]) Close() error {
	s.core().Close()
	return nil
}

// CloseWithError is like [Sender.Close], but after the last message the receiver gets err in place of io.EOF. If err is
// nil, the receiver gets io.EOF. So a producer can pass on its result, whatever that is:
//
//	out.CloseWithError(produce(ctx, out))
//
// It waits for no other rank, even if the channel is full or its receiver has yet to open. Only the first call of Close
// or CloseWithError has any effect.
//
// The receiver's error is an [mpi.Error] whose Peer is this rank. It holds the text of err, up to 1 MiB, and
// [errors.Is] matches it against the same sentinel errors as if [mpi.Binary] had encoded it. The exception is io.EOF,
// which would look like a clean end, and so arrives as [io.ErrUnexpectedEOF]. The error may come from the sender's
// context, so a receiver that retries after a timeout should check its own ctx.Err() first.
//
// CloseWithError fails only if the host's shared memory has no room for err. It then returns [ErrNoMemory], the sender
// is still closed, and the receiver gets ErrNoMemory too.
func (s *Sender[T]) CloseWithError(err error) error { return s.core().CloseWithError(err) }

// Stats returns counts of what has been sent, and of the waits for room in the channel. It does not block.
func (s *Sender[T]) Stats() mpi.Stats { return mpi.Stats(s.core().Stats()) }
