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

// EpochChannel carries messages of one fixed length from one rank to another, with the MPI calls of the C
// thread_test: a window of its own, and for each message MPI_Win_start, MPI_Put and MPI_Win_complete on one
// side, MPI_Win_post and MPI_Win_wait on the other. It is for talking to C programs. Between Go ranks, a
// [Sender] is far faster.
//
// Goroutines may share an EpochChannel.
type EpochChannel[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner window.Channel
}

func (ch *EpochChannel[T]) core() *window.Channel { return opaque.Cast[window.Channel](ch) }

// NewEpochChannel makes a channel from rank sender to rank receiver, for messages of the given length. It is
// collective over c, where it matches one MPI_Win_create with the element's size as the displacement unit.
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

// Send sends msg, which must have the channel's length. It waits for the receiver to call Recv, holding an
// OS thread, and takes no context because MPI cannot withdraw from that wait.
func (ch *EpochChannel[T]) Send(msg []T) error {
	return ch.core().TracedSend(layout.Bytes(msg))
}

// Recv appends the next message to buf. It holds no OS thread. If ctx ends first, the next Recv gets the
// message, which must then be sent before the channel can close.
func (ch *EpochChannel[T]) Recv(ctx context.Context, buf []T) ([]T, error) {
	if err := device.Refuse(layout.Bytes(buf), "an epoch channel's receiver"); err != nil {
		return buf, fault.Wrap("EpochChannel.Recv", fault.None, err)
	}
	err := ch.core().TracedRecv(ctx, func(msg []byte) { buf = append(buf, layout.Elements[T](msg)...) })
	return buf, err
}

// Close frees the window. It is collective, as [Window.Close] is, and matches MPI_Win_free.
func (ch *EpochChannel[T]) Close() error {
	if trace.On() {
		defer trace.Forget(ch.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(ch.core()).Next(0))
	}
	return ch.core().Close()
}
