// Package transport carries a mesh's or a software window's records between ranks, over any transport.
//
// To each peer it gives ordered frames, into which the owner batches its records, and bodies, which move
// between the two sides' own buffers. It notices a silent peer, and closes without losing anything. Its owner
// bounds what is in flight.
package transport

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// Transport makes wires.
type Transport interface {
	// Open is collective over g, and fails on all ranks or on none.
	Open(g bootstrap.Group, timeout time.Duration) (Wire, error)
}

// Wire moves tagged messages between ranks, in order for each sender. It advances only within its calls,
// which come one at a time.
type Wire interface {
	// FrameSize returns the length up to which a message is best sent whole.
	FrameSize() int
	// Start starts op, and reports whether it has ended already. Otherwise op's Pin holds its buffer.
	Start(op *Op) (ended bool)
	// Poll appends the operations that have ended. After an error the wire can only be closed.
	Poll(ended []*Op) ([]*Op, error)
	// Close withdraws the receive from AnyPeer. Nothing else is pending.
	Close() error
}

const (
	// AnyPeer lets a receive take a message from any rank.
	AnyPeer = -1
	// maxTag is the least that MPI promises. Frames have the tag 0.
	maxTag = 1<<15 - 1
)

// Op is a send or a receive.
type Op struct {
	Buf       []byte
	Peer, Tag int
	Receive   bool
	Pin       runtime.Pinner

	// The results. A receive from AnyPeer also sets Peer, unless the message is from outside the group.
	Len int
	Err error

	// Ended, if set, is called once a body has ended.
	Ended   func()
	pending bool
}

// Pending reports whether a body is still on its way.
func (op *Op) Pending() bool { return op.pending }
