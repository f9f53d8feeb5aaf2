package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
)

// Group returns c as a bootstrap.Group. The caller is in a collective on c, or c is private.
func (c *Comm) Group() bootstrap.Group { return group{c} }

type group struct{ *Comm }

func (g group) Agree(cause error) error { return Agree(g.Comm, cause) }
func (g group) Threaded() bool          { return Threaded() }

func (g group) Allgather(mine []byte) ([]byte, error) {
	all := make([]byte, g.size*len(mine))
	return all, g.polled("Allgather", libmpi.Allgather, all, mine, len(mine))
}

// Barrier is tested by the link alone, so that one which a lost peer never joins is in nobody's way.
func (g group) Barrier() (func() (bool, error), error) {
	mu.Lock()
	defer mu.Unlock()
	k := libmpi.Collective{Kind: libmpi.Barrier}
	h, err := k.Call(g.handle, true)
	return func() (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		o, done := libmpi.Test(h, false, 1)
		return done || o.Err != nil, o.Err
	}, err
}

func (g group) Dup() (bootstrap.Group, error)  { return groupOf(g.Private(false)) }
func (g group) Host() (bootstrap.Group, error) { return groupOf(g.Private(true)) }

func groupOf(c *Comm, err error) (bootstrap.Group, error) {
	if err != nil {
		return nil, err
	}
	return group{c}, nil
}

// Transport is MPI's point-to-point messages, on the communicator of the group that it is given.
type Transport struct{}

// Open implements transport.Transport.
func (Transport) Open(g bootstrap.Group, _ time.Duration) (transport.Wire, error) {
	var err error
	if !Threaded() {
		err = fmt.Errorf("%w: MPI was initialised below MPI_THREAD_MULTIPLE, so it cannot serve other hosts in the background; "+
			"raise the level, or use rma.Over(ofi.Transport())", errors.ErrUnsupported)
	}
	return &wire{comm: g.(group).handle}, g.Agree(err)
}

// wire is MPI's point-to-point messages. Its requests are its own, and not the poller's.
type wire struct {
	comm    libmpi.Handle
	pending libmpi.Set[*transport.Op]
	// The receive from transport.AnyPeer is tested alone: Open MPI's MPI_Testsome reports a message one call late.
	inbound *transport.Op
	request libmpi.Handle // or 0 while it is probed for
}

// FrameSize is under the 64 KiB from which Open MPI waits for the receiver over TCP.
func (w *wire) FrameSize() int { return 48 << 10 }

func (w *wire) Start(op *transport.Op) bool {
	mu.Lock()
	defer mu.Unlock()
	var h libmpi.Handle
	var o libmpi.Outcome
	b := libmpi.BufferOf(op.Buf, layout.Opaque)
	switch {
	case op.Peer == transport.AnyPeer && libmpi.Has(libmpi.LosesAnySource):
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
	mu.Lock()
	defer mu.Unlock()
	err := w.pending.Test(func(op *transport.Op, o libmpi.Outcome) { ended = append(ended, conclude(op, o)) })
	if w.inbound != nil && len(ended) == 0 {
		tries := 1
		if len(w.pending.Values()) == 0 && progress.Leading() && progress.Alone() {
			tries = 4 // no more, since those who want the link cannot interrupt them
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
		return o, o.Err != nil
	}
	w.request, o = libmpi.Imrecv(message, libmpi.BufferOf(w.inbound.Buf, layout.Opaque), &w.inbound.Pin, 1)
	return o, w.request == 0
}

func (w *wire) Close() error {
	mu.Lock()
	defer mu.Unlock()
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
