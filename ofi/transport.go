package ofi

// #include "batch.h"
import "C"

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/transport"
)

// Transport returns an rma.Transport that carries channels and software windows over libfabric:
//
//	mesh, err := rma.NewMesh(world, rma.Over(ofi.Transport()))
//
// Each mesh or window that uses the transport opens an endpoint of its own with these options. A mesh whose ranks all
// share memory does not use it. The default [Timeout] is the value of WEFT_PEER_TIMEOUT.
func Transport(opts ...Option) rmaTransport { return options(slices.Clone(opts)) }

// rmaTransport is the same type as rma.Transport. Importing rma would link MPI's loader into every user of ofi.
type rmaTransport = transport.Transport

type options []Option

func (t options) Open(g bootstrap.Group, timeout time.Duration) (transport.Wire, error) {
	e, err := open(append([]Option{Timeout(timeout)}, t...))
	w := &wire{e: e, peers: map[int]Peer{}, ranks: map[Peer]int{}, watches: map[int]*slot{}}
	if err = g.Agree(err); err == nil {
		err = w.learn(g)
	}
	if err != nil && e != nil {
		err = errors.Join(err, w.Close())
	}
	return w, err
}

// wire is an endpoint that only its link polls, and that has no requests.
type wire struct {
	e         *Endpoint
	addresses []Address // by rank
	peers     map[int]Peer
	ranks     map[Peer]int
	watches   map[int]*slot // by rank
}

func (w *wire) learn(g bootstrap.Group) error {
	own := w.e.address
	all, err := g.Allgather(layout.One(&own))
	if err != nil {
		return err
	}
	w.addresses = layout.Elements[Address](all)
	for rank := range w.addresses {
		if theirs := w.addresses[rank].provider(); !bytes.Equal(theirs, own.provider()) {
			return fault.Invalid("rank %d has the provider %q, and this one %q; set WEFT_OFI_PROVIDER", rank, theirs, own.provider())
		}
	}
	return nil
}

// FrameSize is the eager limit, which leaves a packet room for its headers.
func (w *wire) FrameSize() int { return int(w.e.driver.packet_size) - 32 }

func (w *wire) peer(rank int) (Peer, error) {
	peer, known := w.peers[rank]
	if rank == transport.AnyPeer {
		return AnyPeer, nil
	}
	if !known {
		code := C.weft_port_peer(w.e.port, w.addresses[rank].c())
		if code < 0 {
			return AnyPeer, w.addresses[rank].refusal(&w.e.address, code)
		}
		peer = Peer(code)
		w.peers[rank], w.ranks[peer] = peer, rank
	}
	return peer, nil
}

// rank returns that of a peer, or transport.AnyPeer for a stranger.
func (w *wire) rank(peer Peer) int {
	rank, known := w.ranks[peer]
	if !known && peer != AnyPeer {
		id := C.weft_port_peer_address(w.e.port, C.int32_t(peer)).id
		rank = slices.IndexFunc(w.addresses, func(a Address) bool { return a.c().id == id })
		w.ranks[peer] = rank
	} else if !known {
		return transport.AnyPeer
	}
	return rank
}

// Watch implements transport.Watcher. The port pings a peer for as long as a receive names it, and fails the receive
// if the peer stays silent. So Watch posts one that no message will match.
func (w *wire) Watch(rank int) error {
	peer, err := w.peer(rank)
	if err != nil {
		return err
	}
	s := w.e.takeSlot(peer, transport.PingTag, 0)
	s.op = &transport.Op{Peer: rank, Tag: transport.PingTag, Receive: true}
	if w.e.call(C.WEFT_RECEIVE, s.task, nil, 0).count == 1 {
		return w.conclude(s).Err
	}
	w.watches[rank] = s
	return nil
}

// Unwatch implements transport.Watcher.
func (w *wire) Unwatch(rank int) {
	// If the receive has ended, its slot may belong to another operation by now.
	if s := w.watches[rank]; s != nil && s.op != nil && s.op.Tag == transport.PingTag && s.op.Peer == rank {
		C.weft_port_cancel(w.e.port, &s.task.request)
	}
	delete(w.watches, rank)
}

func (w *wire) Start(op *transport.Op) bool {
	var peer Peer
	if peer, op.Err = w.peer(op.Peer); op.Err != nil {
		return true
	}
	s, action := w.e.takeSlot(peer, uint64(op.Tag), len(op.Buf)), C.int(C.WEFT_SEND_NOW)
	if s.op = op; op.Receive {
		action = C.WEFT_RECEIVE
	}
	if w.e.call(action, s.task, op.Buf, 0).count == 1 {
		w.conclude(s)
		return true
	}
	op.Pin.Pin(&op.Buf[0])
	return false
}

func (w *wire) conclude(s *slot) *transport.Op {
	op, c := s.op, &s.task.request
	if op.Len, op.Err = min(int(c.length), len(op.Buf)), cause(c.error); c.lost != 0 {
		op.Err = lost(c.error)
		w.e.orphan(&op.Pin)
	}
	if op.Peer == transport.AnyPeer {
		if op.Peer = w.rank(Peer(c.peer)); op.Peer == transport.AnyPeer && c.peer >= 0 {
			op.Err = nil // whatever a stranger does is dropped
		}
	}
	s.op, w.e.free = nil, append(w.e.free, s)
	return op
}

func (w *wire) Poll(ended []*transport.Op) ([]*transport.Op, error) {
	b := w.e.call(C.WEFT_JUST_POLL, nil, nil, transport.Tries())
	if b.count < 0 {
		return ended, cause(b.count)
	}
	for _, cookie := range w.e.cookies[:b.count] {
		ended = append(ended, w.conclude(w.e.slots[cookie]))
	}
	return ended, nil
}

// Close needs no handshake of the port's, after the link's own.
func (w *wire) Close() error { return w.e.closePort() }
