package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// Port sends and receives tagged messages of any length, over Weft's packet path. Goroutines may share it.
//
// A message goes to the oldest receive that fits it, and one sender's messages match in the order in which they
// were sent. A short one is copied into a packet, and a long one is read by its receiver straight from the sender's
// buffer. Once a peer's [Window] is full of messages that nothing has received, sends to it wait.
type Port struct {
	q       queue
	timeout time.Duration

	// Guarded by the queue:
	port    *C.weft_port
	streams []stream // by peer
	events  C.uint64_t
	cookies [C.WEFT_BATCH]C.uint64_t
	stopped chan struct{} // made when closing begins, and closed when it has ended
}

// OpenPort opens a port.
func OpenPort(opts ...Option) (*Port, error) {
	p, err := openPort(opts)
	return p, fault.Wrap("OpenPort", fault.None, err)
}

func openPort(opts []Option) (*Port, error) {
	s, err := settingsOf(Packets, opts)
	if err != nil {
		return nil, err
	}
	driver, provider, err := s.open()
	if err != nil {
		return nil, err
	}
	var port *C.weft_port
	config := C.weft_port_config{timeout_ms: C.uint32_t(s.timeout.Milliseconds()), window: C.uint32_t(s.window)}
	if code := C.weft_port_open(driver, &config, &port); code != 0 {
		return nil, cause(code)
	}
	p := &Port{port: port, timeout: s.timeout}
	if err := p.q.start(p, driver, provider, C.sizeof_weft_request); err != nil {
		C.weft_port_close(port)
		return nil, err
	}
	return p, nil
}

func (p *Port) queue() *queue {
	if p == nil {
		return new(queue)
	}
	return &p.q
}

// Address returns what other ports pass to AddPeer.
func (p *Port) Address() Address { return p.queue().address }

// Provider returns the provider that was chosen, with the capabilities that the port has of it.
func (p *Port) Provider() Provider { return p.queue().provider }

// AddPeer returns the number of the port that has an address, which may be this one's own. It sends nothing, and an
// idle peer costs a few hundred bytes. Only one side has to call it: the other numbers this port when it first hears
// from it, so use the number that is returned, and do not count on their order.
func (p *Port) AddPeer(a Address) (Peer, error) {
	const op = "Port.AddPeer"
	if err := p.queue().enter(0); err != nil {
		return AnyPeer, fault.Wrap(op, fault.None, err)
	}
	defer p.q.mu.Unlock()
	peer := C.weft_port_peer(p.port, a.c())
	if peer < 0 {
		return AnyPeer, fault.Wrap(op, fault.None, a.refusal(&p.q.address, peer))
	}
	return Peer(peer), nil
}

// PeerAddress returns the address of a peer.
func (p *Port) PeerAddress(peer Peer) (Address, error) {
	const op = "Port.PeerAddress"
	if err := p.queue().enter(0); err != nil {
		return Address{}, fault.Wrap(op, int(peer), err)
	}
	defer p.q.mu.Unlock()
	if err := p.checkPeer(peer); err != nil {
		return Address{}, fault.Wrap(op, int(peer), err)
	}
	return addressOf(C.weft_port_peer_address(p.port, C.int32_t(peer))), nil
}

// checkPeer also makes the peer's stream. The queue is locked.
func (p *Port) checkPeer(peer Peer) error {
	if uint(peer) < uint(len(p.streams)) {
		return nil
	}
	if peer != Peer(int32(peer)) || C.weft_port_peer_address(p.port, C.int32_t(peer)) == nil {
		return errNoPeer(peer)
	}
	p.streams = append(p.streams, make([]stream, int(peer)+1-len(p.streams))...)
	return nil
}

func errNoPeer(peer Peer) error {
	return fault.Invalid("there is no peer %d; AddPeer gives the numbers", peer)
}

// Close is [Port.Shutdown] that waits for at most the [Timeout], and a little more.
func (p *Port) Close() error {
	if p == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout+p.timeout/4)
	defer cancel()
	return p.shutdown(ctx, "Port.Close")
}

// Shutdown closes the port. Receives that have not matched end with [ErrClosed], and messages that nothing has
// received are dropped. Sends go on, and Shutdown waits until each peer has all that was sent to it, or has closed
// too. It fails if a peer that was sent anything has been lost, or if ctx ends first. The port is closed in any case.
func (p *Port) Shutdown(ctx context.Context) error { return p.shutdown(ctx, "Port.Shutdown") }

func (p *Port) shutdown(ctx context.Context, op string) error {
	q := p.queue()
	if q.machine == nil {
		return nil
	}
	q.mu.Lock()
	if stopped := p.stopped; stopped != nil { // closing twice is harmless
		q.mu.Unlock()
		select {
		case <-stopped:
		case <-ctx.Done():
		}
		return nil
	}
	p.stopped = make(chan struct{})
	defer close(p.stopped)
	broken := q.closed
	q.closed = fault.Closed("port")
	_, err := q.until(ctx, op, AnyPeer, func(r *Request) bool {
		switch code := C.weft_port_shutdown(p.port); {
		case broken != nil || code == C.WEFT_DONE:
			r.finish(broken)
		case code < 0:
			r.finish(lost(code))
		}
		return r.finished
	})
	if ended := ctx.Err(); ended != nil && errors.Is(err, ended) {
		err = fault.Wrap(op, fault.None, fmt.Errorf("a peer may not have had all that was sent to it: %w", ended))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stop(func() { C.weft_port_close(p.port) })
	return err
}
