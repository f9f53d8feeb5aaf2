package engine

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/link"
	"github.com/weft-hpc/weft/internal/native"
	"github.com/weft-hpc/weft/internal/wait"
)

// Group returns a private communicator as a link sees it.
func (c *Comm) Group() link.Group { return group{c} }

type group struct{ *Comm }

func (g group) Agree(cause error) error { return Agree(g.Comm, cause) }
func (g group) Threaded() bool          { return Threaded() }

func (g group) Allgather(mine []byte) ([]byte, error) {
	all := make([]byte, g.size*len(mine))
	return all, g.polled("Allgather", native.Allgather, all, mine, len(mine))
}

// Barrier is tested by the link alone, so that one which a lost peer never joins is in nobody's way.
func (g group) Barrier() (func() (bool, error), error) {
	mu.Lock()
	defer mu.Unlock()
	k := native.Collective{Kind: native.Barrier}
	h, err := k.Call(g.handle, true)
	return func() (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		o, done := native.Test(h, false, 1)
		return done || o.Err != nil, o.Err
	}, err
}

func (g group) Wire() (link.Wire, error) {
	if !Threaded() {
		return nil, fmt.Errorf("%w: MPI was initialised below MPI_THREAD_MULTIPLE, so it cannot serve other hosts in the background; "+
			"raise the level, or use rma.Over(ofi.Transport())", errors.ErrUnsupported)
	}
	return &wire{comm: g.handle}, nil
}

// wire is MPI's point-to-point messages. Its requests are its own, and not the poller's.
type wire struct {
	comm    native.Handle
	pending native.Set[*link.Op]
	// The receive from link.AnyPeer is tested alone: Open MPI's MPI_Testsome reports a message one call late.
	inbound *link.Op
	request native.Handle // or 0 while it is probed for
}

// FrameSize is under the 64 KiB from which Open MPI waits for the receiver over TCP.
func (w *wire) FrameSize() int { return 48 << 10 }

func (w *wire) Start(op *link.Op) bool {
	mu.Lock()
	defer mu.Unlock()
	var h native.Handle
	var o native.Outcome
	b := native.BufferOf(op.Buf, layout.Opaque)
	switch {
	case op.Peer == link.AnyPeer && native.Has(native.LosesAnySource):
		w.inbound = op
		return false
	case op.Receive:
		h, o = native.Irecv(w.comm, b, op.Peer, op.Tag, &op.Pin, 1)
	default:
		h, o.Err = native.Isend(w.comm, b, op.Peer, op.Tag, false, &op.Pin, 1)
	}
	switch {
	case h == 0:
		conclude(op, o)
	case op.Peer == link.AnyPeer:
		w.inbound, w.request = op, h
	default:
		w.pending.Add(h, op.Receive, op)
	}
	return h == 0
}

func conclude(op *link.Op, o native.Outcome) *link.Op {
	if op.Len, op.Err = o.Bytes, o.Err; op.Peer == link.AnyPeer && o.Err == nil {
		op.Peer = int(o.Source)
	}
	return op
}

func (w *wire) Poll(ended []*link.Op) ([]*link.Op, error) {
	mu.Lock()
	defer mu.Unlock()
	err := w.pending.Test(func(op *link.Op, o native.Outcome) { ended = append(ended, conclude(op, o)) })
	if w.inbound != nil && len(ended) == 0 {
		tries := 1
		if len(w.pending.Values()) == 0 && wait.Leading() && wait.Alone() {
			tries = 4 // no more, since those who want the link cannot interrupt them
		}
		if o, done := w.testInbound(tries); done {
			ended, w.inbound, w.request = append(ended, conclude(w.inbound, o)), nil, 0
		}
	}
	return ended, err
}

func (w *wire) testInbound(tries int) (o native.Outcome, done bool) {
	if w.request != 0 {
		return native.Test(w.request, true, tries)
	}
	message, o := native.Improbe(w.comm, native.Any, w.inbound.Tag, tries)
	if message == 0 {
		return o, o.Err != nil
	}
	w.request, o = native.Imrecv(message, native.BufferOf(w.inbound.Buf, layout.Opaque), &w.inbound.Pin, 1)
	return o, w.request == 0
}

func (w *wire) Close() error {
	mu.Lock()
	defer mu.Unlock()
	if w.request == 0 {
		return nil
	}
	err := native.Cancel(w.request)
	for done := false; !done && err == nil; {
		var o native.Outcome
		o, done = native.Test(w.request, false, 1)
		err = o.Err
	}
	return err
}
