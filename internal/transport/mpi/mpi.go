// Package mpi is the transport that uses MPI's point-to-point messages.
package mpi

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/transport"
)

// Transport sends on the communicator of the group that it is given, on which nothing else may send or receive.
type Transport struct{}

// communicator is a bootstrap.Group that MPI provides.
type communicator interface{ Handle() libmpi.Handle }

// Open implements transport.Transport.
func (Transport) Open(g bootstrap.Group, timeout time.Duration) (transport.Wire, error) {
	w := &wire{comm: g.(communicator).Handle()}
	// The death of any rank would leave a receive from any source neither pending nor complete.
	w.probes = libmpi.Has(libmpi.LosesAnySource) || libmpi.FaultTolerance.Check() == nil
	var err error
	if g.Threaded() {
		// The cap serves peers that have a shorter timeout than this rank.
		interval := min(timeout/16, 250*time.Millisecond)
		w.heartbeat, err = libmpi.StartHeartbeat(w.comm, transport.PingTag, transport.Pong, interval)
	} else {
		err = fmt.Errorf("%w: MPI was initialised below MPI_THREAD_MULTIPLE, so it cannot serve other hosts in the background; "+
			"raise the level, or use rma.Over(ofi.Transport())", errors.ErrUnsupported)
	}
	if err = g.Agree(err); err != nil {
		w.heartbeat.Stop()
		return nil, err
	}
	return w, nil
}

// wire tests its own requests, so the poller of MPI's requests does not know of them.
type wire struct {
	comm      libmpi.Handle
	probes    bool // for frames, and posts no receive for them
	heartbeat libmpi.Heartbeat
	pending   libmpi.Set[*transport.Op]
	// The receive from transport.AnyPeer is tested alone, since Open MPI's MPI_Testsome reports a message one call late.
	inbound *transport.Op
	request libmpi.Handle // that of inbound, or 0 while its message is being probed for
}

// FrameSize is under the 64 KiB from which Open MPI waits for the receiver over TCP.
func (w *wire) FrameSize() int { return 48 << 10 }

func (w *wire) Start(op *transport.Op) bool {
	libmpi.Mutex.Lock()
	defer libmpi.Mutex.Unlock()
	var h libmpi.Handle
	var o libmpi.Outcome
	b := libmpi.BufferOf(op.Buf, layout.Opaque)
	switch {
	case op.Peer == transport.AnyPeer && w.probes:
		w.inbound = op
		return false
	case op.Receive:
		h, o = libmpi.Irecv(w.comm, b, op.Peer, op.Tag, &op.Pin, 1)
	default:
		h, o.Err = libmpi.Isend(w.comm, b, op.Peer, op.Tag, false, &op.Pin, 1)
	}
	switch {
	case h == 0:
		conclude(op, o)
	case op.Peer == transport.AnyPeer:
		w.inbound, w.request = op, h
	default:
		w.pending.Add(h, op.Receive, op)
		w.heartbeat.Polled(len(w.pending.Values()))
	}
	return h == 0
}

func conclude(op *transport.Op, o libmpi.Outcome) *transport.Op {
	if op.Len, op.Err = o.Bytes, o.Err; op.Peer == transport.AnyPeer && o.Err == nil {
		op.Peer = int(o.Source)
	}
	return op
}

func (w *wire) Poll(ended []*transport.Op) ([]*transport.Op, error) {
	libmpi.Mutex.Lock()
	defer libmpi.Mutex.Unlock()
	err := w.pending.Test(func(op *transport.Op, o libmpi.Outcome) { ended = append(ended, conclude(op, o)) })
	w.heartbeat.Polled(len(w.pending.Values()))
	if w.inbound != nil && len(ended) == 0 {
		tries := 1
		if len(w.pending.Values()) == 0 {
			tries = transport.Tries()
		}
		if o, done := w.testInbound(tries); done {
			ended, w.inbound, w.request = append(ended, conclude(w.inbound, o)), nil, 0
		}
	}
	return ended, err
}

func (w *wire) testInbound(tries int) (o libmpi.Outcome, done bool) {
	if w.request != 0 {
		return libmpi.Test(w.request, true, tries)
	}
	message, o := libmpi.Improbe(w.comm, libmpi.Any, w.inbound.Tag, tries)
	if message == 0 {
		return o, o.Err != nil && !libmpi.Disrupted(o.Err) // the link hears of a death by itself
	}
	w.request, o = libmpi.Imrecv(message, libmpi.BufferOf(w.inbound.Buf, layout.Opaque), &w.inbound.Pin, 1)
	return o, w.request == 0
}

func (w *wire) Close() error {
	w.heartbeat.Stop()
	libmpi.Mutex.Lock()
	defer libmpi.Mutex.Unlock()
	if w.request == 0 {
		return nil
	}
	err := libmpi.Cancel(w.request)
	for done := false; !done && err == nil; {
		var o libmpi.Outcome
		o, done = libmpi.Test(w.request, false, 1)
		err = o.Err
	}
	return err
}
