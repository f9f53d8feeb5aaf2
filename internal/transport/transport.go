// Package transport carries the records of a mesh or a software window between ranks, over any network.
//
// A Link gives its owner two services for each peer. Frames are short messages that arrive in order, and into which the
// owner batches its records. Rendezvous payloads are long ones, which move directly between the two sides' buffers. The
// link notices a peer that falls silent, and closes without losing anything. It has no flow control: the owner bounds
// what is in flight.
//
// A link runs on a Wire, which is an MPI communicator (package transport/mpi) or a libfabric endpoint (package ofi).
package transport

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
)

// Transport makes wires.
type Transport interface {
	// Open is collective over g, and fails on all ranks or on none. A peer may be silent for the timeout.
	Open(g bootstrap.Group, timeout time.Duration) (Wire, error)
}

// Wire moves tagged messages between ranks, in order for each sender. Its calls are made one at a time.
//
// Unless it is a Watcher, it answers every message that has PingTag by sending Pong as a frame. It must do that without
// waiting for a poll, or a rank whose goroutines keep every processor busy would count as lost.
type Wire interface {
	// FrameSize returns the length up to which a message is best sent eagerly.
	FrameSize() int
	// Start starts op, and reports whether it has completed already. If not, op.Pin holds its buffer.
	Start(op *Op) (ended bool)
	// Poll appends the operations that have completed. After an error the wire can only be closed.
	Poll(ended []*Op) ([]*Op, error)
	// Close cancels the receive from AnyPeer. No other frame or payload is pending.
	Close() error
}

// Watcher is a Wire that notices silent peers by itself, so a link sends no pings over it.
type Watcher interface {
	// Watch starts to watch a rank. If that is lost, Poll returns a failed receive from it that has PingTag.
	Watch(rank int) error
	// Unwatch ends that. Poll may still return the receive.
	Unwatch(rank int)
}

const (
	// AnyPeer lets a receive take a message from any rank.
	AnyPeer = -1
	// PingTag is the greatest tag that every MPI allows. Frames have the tag 0, and payloads have those between.
	PingTag = 1<<15 - 1
)

// Pong is the frame that answers a ping.
var Pong = [headerSize]byte{pong}

// Op is a send or a receive.
type Op struct {
	Buf       []byte
	Peer, Tag int
	Receive   bool
	Pin       runtime.Pinner

	// Len and Err are the results. A receive from AnyPeer also sets Peer, unless the sender is outside the group.
	Len int
	Err error

	// Ended, if set, is called once a payload has been transferred or has failed.
	Ended   func()
	pending bool
}

// Pending reports whether a payload is still on its way.
func (op *Op) Pending() bool { return op.pending }
