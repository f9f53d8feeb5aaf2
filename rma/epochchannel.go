package rma

import (
	"context"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/window"
	"github.com/weft-hpc/weft/mpi"
)

// EpochChannel carries messages of one fixed length from one rank to another, with the MPI calls of the C
// thread_test: a window of its own, and for each message MPI_Win_start, MPI_Put and MPI_Win_complete on one
// side, MPI_Win_post and MPI_Win_wait on the other. It is for talking to C programs. Between Go ranks, a
// [Sender] is far faster.
//
// Goroutines may share an EpochChannel.
type EpochChannel[T any] struct {
	window         *Window[T]
	length         int
	sends, receive bool
	peer           [1]int
	sending        sync.Mutex
	receiving      chan struct{} // a lock that a context can give up on; it guards posted
	posted         bool
}

// NewEpochChannel makes a channel from rank sender to rank receiver, for messages of the given length. It is
// collective over c, where it matches one MPI_Win_create with the element's size as the displacement unit.
func NewEpochChannel[T any](c *mpi.Comm, sender, receiver, length int) (*EpochChannel[T], error) {
	const maxBytes = 1 << 36
	l, err := layout.Of[T]()
	if err == nil && c != nil {
		err = fault.CheckRanks([]int{sender, receiver}, c.Size())
	}
	if err == nil && (length < 0 || length > maxBytes/l.Size) {
		err = fault.Invalid("the length is %d", length)
	}
	if err != nil {
		return nil, fault.Wrap("NewEpochChannel", fault.None, err)
	}
	ch := &EpochChannel[T]{
		length: length, sends: c.Rank() == sender, receive: c.Rank() == receiver,
		peer: [1]int{receiver}, receiving: make(chan struct{}, 1),
	}
	var mem []T
	if ch.receive {
		raw := make([]byte, length*l.Size+window.BaseAlign)
		raw = raw[-layout.Address(raw)%window.BaseAlign:]
		mem, ch.peer[0] = layout.Elements[T](raw[:length*l.Size]), sender
	}
	if ch.window, err = Create(c, mem, Foreign(length)); err != nil {
		return nil, err
	}
	return ch, nil
}

// Send sends msg, which must have the channel's length. It waits for the receiver to call Recv, holding an
// OS thread, and takes no context because MPI cannot withdraw from that wait.
func (ch *EpochChannel[T]) Send(msg []T) error {
	if ch == nil || !ch.sends {
		return fault.Wrap("EpochChannel.Send", fault.None, fault.Invalid("this rank is not the channel's sender"))
	}
	if len(msg) != ch.length {
		return fault.Wrap("EpochChannel.Send", ch.peer[0], fault.Invalid("the message has %d elements, not %d", len(msg), ch.length))
	}
	ch.sending.Lock()
	defer ch.sending.Unlock()
	if err := ch.window.Start(ch.peer[:]); err != nil {
		return err
	}
	if err := ch.window.Put(msg, ch.peer[0], 0); err != nil {
		return err
	}
	return ch.window.Complete()
}

// Recv appends the next message to buf. It holds no OS thread. If ctx ends first, the next Recv gets the
// message, which must then be sent before the channel can close.
func (ch *EpochChannel[T]) Recv(ctx context.Context, buf []T) ([]T, error) {
	if ch == nil || !ch.receive {
		return buf, fault.Wrap("EpochChannel.Recv", fault.None, fault.Invalid("this rank is not the channel's receiver"))
	}
	select {
	case ch.receiving <- struct{}{}:
		defer func() { <-ch.receiving }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return buf, fault.Wrap("EpochChannel.Recv", ch.peer[0], err)
	}
	mem := ch.window.Local() // Go's memory, so a Close meanwhile does no harm
	if !ch.posted {
		if err := ch.window.Post(ch.peer[:]); err != nil {
			return buf, err
		}
		ch.posted = true
	}
	if err := ch.window.Wait(ctx); err != nil {
		return buf, err
	}
	ch.posted = false
	return append(buf, mem...), nil
}

// Close frees the window. It is collective, as [Window.Close] is, and matches MPI_Win_free.
func (ch *EpochChannel[T]) Close() error {
	if ch == nil {
		return nil
	}
	return ch.window.Close()
}
