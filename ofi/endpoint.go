package ofi

// #include "batch.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// An Endpoint is a reliable, unconnected libfabric endpoint (FI_EP_RDM). It sends and receives messages of any length.
// If it was opened with [Need], it can also read, write and atomically update its peers' memory. Goroutines may share
// an Endpoint.
//
// As in MPI, a message goes to the oldest receive that matches it, and one sender's messages match in the order in
// which they were sent. A message up to the [EagerLimit] is copied and sent at once. A longer one waits for its
// receive, and the receiver then reads it directly from the sender's buffer. Sends to a peer also wait while that
// peer's [Window] is full of messages that it has not received.
type Endpoint struct {
	address  Address
	provider Provider
	timeout  time.Duration

	stopStandby func()

	mu       progress.Mutex // guards the rest, and C's objects
	driver   *C.weft_driver
	port     *C.weft_port  // nil once closed
	net      *C.weft_net   // if it carries connections, and then nothing else
	closed   error         // what new operations fail with
	stopped  chan struct{} // made when closing begins, and closed when it has ended
	streams  []stream      // by peer
	regions  map[*Region]struct{}
	memories map[*Memory]struct{}
	pace     progress.Pace
	queue
}

// Open chooses a provider, and opens an endpoint on it. The caller must close the endpoint.
func Open(opts ...Option) (*Endpoint, error) {
	e, err := open(opts)
	if err == nil {
		progress.Networks.Add((*polled)(e))
	}
	return e, fault.Wrap("Open", fault.None, err)
}

func open(opts []Option) (*Endpoint, error) {
	s, err := settingsOf(opts)
	if err = cmp.Or(err, setting.Check(), watch.Start(), heap.Check()); err != nil {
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
	stopStandby, err := standBy(port)
	if err != nil {
		C.weft_port_close(port)
		return nil, err
	}
	e := &Endpoint{
		address: addressOf(&driver.address), provider: provider, timeout: s.timeout, stopStandby: stopStandby,
		driver: driver, port: port, regions: map[*Region]struct{}{},
	}
	return e, nil
}

var unopened Endpoint

func (e *Endpoint) opened() bool { return e != nil && e.timeout != 0 }

// enter locks e for an operation that moves some bytes, unless it returns an error.
func (e *Endpoint) enter(bytes int) error {
	if !e.opened() {
		return fault.Invalid("the endpoint is nil, or was not opened")
	}
	e.mu.LockFor(bytes)
	err := e.closed
	if err != nil {
		e.mu.Unlock()
	}
	return err
}

// Address returns this endpoint's address, which other endpoints pass to [Endpoint.AddPeer].
func (e *Endpoint) Address() Address { return cmp.Or(e, &unopened).address }

// Provider returns the provider that Open chose. Its Caps are the capabilities that this endpoint can use.
func (e *Endpoint) Provider() Provider { return cmp.Or(e, &unopened).provider }

// AddPeer returns the [Peer] for the endpoint with address a, like fi_av_insert. That may be this endpoint's own
// address. AddPeer sends nothing, and an idle peer costs a few hundred bytes.
//
// Only the side that speaks first has to call AddPeer. The other side adds the peer by itself when the first message
// arrives. So do not assume that peers are numbered in the order of the calls.
func (e *Endpoint) AddPeer(a Address) (Peer, error) {
	const op = "AddPeer"
	if err := e.enter(0); err != nil {
		return AnyPeer, fault.Wrap(op, fault.None, err)
	}
	defer e.mu.Unlock()
	peer := C.weft_port_peer(e.port, a.c())
	if peer < 0 {
		return AnyPeer, fault.Wrap(op, fault.None, a.refusal(&e.address, peer))
	}
	return Peer(peer), nil
}

// PeerAddress returns the address of a peer.
func (e *Endpoint) PeerAddress(peer Peer) (Address, error) {
	const op = "PeerAddress"
	if err := e.enter(0); err != nil {
		return Address{}, fault.Wrap(op, int(peer), err)
	}
	defer e.mu.Unlock()
	if err := e.checkPeer(peer); err != nil {
		return Address{}, fault.Wrap(op, int(peer), err)
	}
	return addressOf(C.weft_port_peer_address(e.port, C.int32_t(peer))), nil
}

// checkPeer also makes the peer's stream. The endpoint is locked.
func (e *Endpoint) checkPeer(peer Peer) error {
	if uint(peer) < uint(len(e.streams)) {
		return nil
	}
	if peer != Peer(int32(peer)) || C.weft_port_peer_address(e.port, C.int32_t(peer)) == nil {
		return fault.Invalid("there is no peer %d; AddPeer gives the numbers", peer)
	}
	e.streams = append(e.streams, make([]stream, int(peer)+1-len(e.streams))...)
	return nil
}

// Close is like [Endpoint.Shutdown], with a time limit of one and a quarter times the endpoint's [Timeout].
func (e *Endpoint) Close() error {
	if e == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.timeout+e.timeout/4)
	defer cancel()
	return e.shutdown(ctx, "Close")
}

// Shutdown closes the endpoint and its regions. Receives that have not matched fail with [ErrClosed], and messages that
// have not been received are dropped. Sends and remote accesses that have started continue, and Shutdown waits until
// each peer has everything that was sent to it, or has closed too.
//
// Shutdown fails if ctx ends first, or if a peer that was sent anything has been lost. The endpoint is closed in any
// case, and closing it again is harmless.
func (e *Endpoint) Shutdown(ctx context.Context) error { return e.shutdown(ctx, "Shutdown") }

func (e *Endpoint) shutdown(ctx context.Context, op string) error {
	if !e.opened() {
		return nil
	}
	e.mu.Lock()
	if stopped := e.stopped; stopped != nil { // closing twice is harmless
		e.mu.Unlock()
		_ = progress.Park(ctx, stopped) // the first call has the result
		return nil
	}
	e.stopped = make(chan struct{})
	defer close(e.stopped)
	broken := e.closed
	e.closed = fault.Closed("endpoint")
	_, err := e.until(ctx, op, AnyPeer, func(r *Request) bool {
		switch code := C.weft_port_shutdown(e.port); {
		case broken != nil || code == C.WEFT_DONE:
			r.finish(broken)
		case code < 0:
			r.finish(lost(code))
		}
		return r.finished
	})
	if ended := fault.Ended(ctx); ended != nil && errors.Is(err, ctx.Err()) {
		err = fault.Wrap(op, fault.None, fmt.Errorf("a peer may not have had all that was sent to it: %w", ended))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fail(e.closed)
	if refusal := e.closePort(); refusal != nil {
		err = errors.Join(err, fault.Wrap(op, fault.None, refusal))
	}
	e.driver, e.port, e.net, e.regions, e.memories = nil, nil, nil, nil, nil
	progress.Networks.Remove((*polled)(e))
	return err
}

// unclosed holds for good the pins of each endpoint whose provider may still use them.
var unclosed sync.Map

// closePort closes the provider, and frees what it was using unless it refuses.
func (e *Endpoint) closePort() error {
	e.stopStandby()
	if code := C.weft_port_close_checked(e.port); code != 0 {
		unclosed.Store(e, []any{e.orphans, e.regions, e.memories})
		return fmt.Errorf("the provider refuses to close, so its buffers stay pinned: %w", cause(code))
	}
	C.weft_net_free(e.net)
	e.freeSlots()
	for memory := range e.memories {
		memory.pin.Unpin()
	}
	for region := range e.regions {
		region.pin.Unpin()
	}
	return nil
}
