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

// Sender is the sending end of a channel. Messages have any length, and keep their boundaries and order.
// Goroutines may share a Sender.
type Sender[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner channel.Sender
}

func (s *Sender[T]) core() *channel.Sender { return opaque.Cast[channel.Sender](s) }

// A ChanOption adjusts [NewSender].
type ChanOption func(*chanSettings)

type chanSettings channel.Limits

// Depth limits the messages that have been sent and not yet received. By default only [Buffer] limits them.
// Without a Buffer, it also makes room for that many messages of 60 bytes or of one element, up to 16 MiB.
func Depth(messages int) ChanOption { return func(s *chanSettings) { s.Depth = &messages } }

// Buffer sets the size of the channel's own ring, up to 1 GiB. A message takes its size, rounded up to 4
// bytes, and 4 more; SendFunc may take another 4 to align it. The default is about 32 KiB for a rank's first 64 open
// senders, 4 KiB up to the 1,024th, and 1 KiB after that. A default ring starts at 1 KiB and grows as it is used, but not
// into the last sixteenth of /dev/shm. With Buffer or Depth, [NewSender] takes the room at once, or fails.
//
// Longer messages stream through. They also borrow up to 1 MiB from a pool that the rank's senders share,
// while it lasts.
func Buffer(bytes int) ChanOption { return func(s *chanSettings) { s.Buffer = &bytes } }

// NewSender opens the channel with the given id to rank peer, which may be this rank. It waits for no other
// rank, and the sender may send before the receiver exists.
//
// An id is any int, and is apart for each pair of ranks and direction. It may be used again once closed: the
// next sender is then for the next receiver.
func NewSender[T any](m *Mesh, peer, id int, opts ...ChanOption) (*Sender[T], error) {
	var s *channel.Sender
	l, err := layout.Of[T]()
	if err == nil {
		s, err = m.core().NewSender(l, peer, id, channel.Limits(settingsOf(opts)))
	}
	return opaque.Cast[Sender[T]](s), fault.Wrap("NewSender", peer, err)
}

// Send copies msg into the channel, and waits while that is full. If it returns nil the message is
// committed: an open receiver will get it. If it returns an error, as when ctx ends, none of it arrives.
func (s *Sender[T]) Send(ctx context.Context, msg []T) error {
	// A call of core would keep this method from being inlined.
	return channel.SendQuick((*channel.Sender)(unsafe.Pointer(s)), ctx, unsafe.Pointer(unsafe.SliceData(msg)), len(msg)*int(unsafe.Sizeof(msg[0])), true)
}

// SendFunc sends a message of n elements, which fill writes straight into the channel's memory. It waits as [Sender.Send]
// does, and mixes freely with it. The elements hold anything at first, so fill must set them all, and it must not keep
// msg. If fill returns an error or panics, nothing is sent and the channel goes on; its error is returned as it is.
//
// fill runs at most once, and has the sender to itself: other sends wait for it, TrySend reports false, and closing the
// sender or its mesh waits too. So fill must do none of those, or it waits for itself.
//
// A message that cannot lie in one piece is filled in a buffer of Weft's, and sent from there as by Send. That happens to
//   - one that wraps around the end of the ring, or is under 256 bytes and would not be aligned for T there;
//   - one that is longer than 16 KiB or about a quarter of the ring (see [Buffer]), if it goes to another host, is over 4 MiB,
//     or finds no room in the pool. Otherwise it takes a block of the pool, and three such may be in flight.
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

// TrySend sends msg only if that needs no wait for the receiver, and reports whether it did. A message that
// could never fit at once (see [Buffer]) is an error.
func (s *Sender[T]) TrySend(msg []T) (bool, error) {
	if trace.On() {
		return s.core().TracedTrySend(layout.Bytes(msg))
	}
	return s.core().TrySend(layout.Bytes(msg))
}

// Close ends the channel: the receiver drains it, and then gets io.EOF. Sends that are waiting fail with
// [mpi.ErrClosed].
//
// io.EOF tells the receiver that it has everything. A deferred Close says so even when the producer has failed, and so
// does closing the mesh. A producer that can fail ends with [Sender.CloseWithError] instead.
func (s *Sender[T]) Close() error {
	s.core().Close()
	return nil
}

// CloseWithError is [Sender.Close], but the receiver drains the channel and then gets err in place of io.EOF. If err is
// nil it gets io.EOF, so a producer can pass on its result, whatever that is:
//
//	out.CloseWithError(produce(ctx, out))
//
// It waits for no other rank, even if the channel is full or its receiver has yet to open. The first close counts, and
// a later one of either kind does nothing.
//
// The receiver's error is an [mpi.Error] whose Peer is this rank. It holds the text of err, up to 1 MiB, and
// [errors.Is] finds in it what it finds in an error that [mpi.Binary] has carried. The exception is io.EOF, which would
// pass for the clean end, and so arrives as [io.ErrUnexpectedEOF]. A context's error may be the sender's too, so a
// receiver that tries again after a timeout should ask its own context.
//
// It fails only with [ErrNoMemory], if the host's shared memory has no room for err. The sender is closed all the same,
// and the receiver gets that error.
func (s *Sender[T]) CloseWithError(err error) error { return s.core().CloseWithError(err) }

// Stats counts what has been sent, and the waits for room. It never waits itself.
func (s *Sender[T]) Stats() mpi.Stats { return mpi.Stats(s.core().Stats()) }
