package rma

import (
	"context"
	"syscall"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/window"
	"github.com/weft-hpc/weft/mpi"
)

// An EpochChannel carries messages of one fixed length from one rank to another, using only MPI's one-sided calls, so
// that the other end can be a C program such as the thread_test benchmark. Between Go ranks, a [Sender] is far faster.
//
// The channel has a window of its own. For each message, the sender calls MPI_Win_start, MPI_Put and MPI_Win_complete,
// and the receiver does the equivalent of MPI_Win_post and MPI_Win_wait.
//
// Goroutines may share an EpochChannel.
type EpochChannel[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner window.Channel
}

func (ch *EpochChannel[T]) core() *window.Channel { return opaque.Cast[window.Channel](ch) }

// NewEpochChannel makes a channel from rank sender to a different rank receiver, for messages of length elements. It is
// collective over c, so ranks that are neither end call it too. A rank in C matches it with one call of MPI_Win_create,
// whose displacement unit is the size of an element.
func NewEpochChannel[T any](c *mpi.Comm, sender, receiver, length int) (*EpochChannel[T], error) {
	l, err := layout.Of[T]()
	if err == nil {
		err = checkMemory(length, l.Size)
	}
	if err != nil {
		return nil, fault.Wrap("NewEpochChannel", fault.None, err)
	}
	ch, err := window.NewChannel(opaque.Cast[p2p.Comm](c), l, sender, receiver, length)
	if trace.On() && err == nil {
		opaque.Cast[p2p.Comm](c).TraceGroup(ch, "epoch channel")
	}
	return opaque.Cast[EpochChannel[T]](ch), err
}

// checkMemory refuses a message that is larger than this host's memory, since Go ends a process whose allocation fails.
func checkMemory(length, size int) error {
	var host syscall.Sysinfo_t
	_ = syscall.Sysinfo(&host) // it fails only for a bad address
	if most := int(host.Totalram+host.Totalswap) * int(host.Unit) / size; length > most {
		return fault.Invalid("the length is %d, and this host's memory holds only %d elements", length, most)
	}
	return nil
}

// Send sends msg, which must have the channel's length. Only the sending rank may call it, and msg may be reused when
// it returns. Send holds an OS thread while it waits for the receiver to call Recv. It takes no context, because MPI
// cannot cancel that wait.
func (ch *EpochChannel[T]) Send(msg []T) error {
	return ch.core().TracedSend(layout.Bytes(msg))
}

// Recv waits for the next message, appends it to buf, and returns the extended slice. Only the receiving rank may call
// it. It holds no OS thread while it waits.
//
// If ctx ends first, the epoch stays open and the next Recv gets the message. The sender must send that message before
// the channel can be closed.
func (ch *EpochChannel[T]) Recv(ctx context.Context, buf []T) ([]T, error) {
	if err := device.Refuse(layout.Bytes(buf), "an epoch channel's receiver"); err != nil {
		return buf, fault.Wrap("EpochChannel.Recv", fault.None, err)
	}
	err := ch.core().TracedRecv(ctx, func(msg []byte) { buf = append(buf, layout.Elements[T](msg)...) })
	return buf, err
}

// Close frees the channel's window. It is collective, as [Window.Close] is, and a rank in C matches it with
// MPI_Win_free.
func (ch *EpochChannel[T]) Close() error {
	if trace.On() {
		defer trace.Forget(ch.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(ch.core()).Next(0))
	}
	return ch.core().Close()
}
