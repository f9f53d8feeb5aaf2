package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// Endpoint is one of libfabric's reliable endpoints: the provider's own messages, and with [Need] its remote reads,
// writes and atomics. Goroutines may share it. Its peers are other Endpoints.
//
// Messages from one peer match in the order in which they were sent. How many of them wait for a receive, and where,
// is up to the provider; a [Port] bounds that. Up to 64 operations with one peer are under way at once, and as many
// receives as the provider takes, mostly 1,024 or more. The rest wait their turn.
type Endpoint struct {
	q           queue
	timeout     time.Duration
	maxTransfer int
	pingTag     uint64 // the provider's highest bit, which is Weft's own

	// Guarded by the queue:
	remotes     []*remote
	byID        map[C.uint64_t]*remote
	byRoute     map[C.uint64_t]*remote
	receives    line
	lines       []*line // that are not empty
	regions     map[*Region]struct{}
	nextTick    time.Duration
	completions [C.WEFT_BATCH]completion
}

// remote is a peer of an Endpoint.
type remote struct {
	peer     Peer
	route    C.uint64_t
	sends    line  // and accesses
	err      error // why it is lost
	open     int   // operations with it that have not completed, receives included
	accesses int   // those that are reads, writes and atomics
	silence  int   // in ticks
	pinging  bool
	unsure   bool // a message has been sent since the last ping
}

// OpenEndpoint opens an endpoint.
func OpenEndpoint(opts ...Option) (*Endpoint, error) {
	e, err := openEndpoint(opts)
	return e, fault.Wrap("OpenEndpoint", fault.None, err)
}

func openEndpoint(opts []Option) (*Endpoint, error) {
	s, err := settingsOf(Tagged, opts)
	if err != nil {
		return nil, err
	}
	driver, provider, err := s.open()
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		timeout: s.timeout, maxTransfer: int(min(provider.MaxMessage, 1<<62)), pingTag: uint64(C.weft_fabric_tag_bits(driver))/2 + 1,
		byID: map[C.uint64_t]*remote{}, byRoute: map[C.uint64_t]*remote{}, regions: map[*Region]struct{}{},
	}
	e.q.mu.Lock()
	defer e.q.mu.Unlock()
	if err := e.q.start(e, driver, provider, C.sizeof_weft_task); err != nil {
		C.weft_driver_close(driver)
		return nil, err
	}
	e.listen()
	return e, nil
}

func (e *Endpoint) queue() *queue {
	if e == nil {
		return new(queue)
	}
	return &e.q
}

// Address returns what other endpoints pass to AddPeer.
func (e *Endpoint) Address() Address { return e.queue().address }

// Provider returns the provider that was chosen, with the capabilities that the endpoint has of it.
func (e *Endpoint) Provider() Provider { return e.queue().provider }

// AddPeer returns the number of the endpoint that has an address, which may be this one's own. Peers are numbered
// from 0 in the order in which they are first added. Both sides should add each other before they talk.
func (e *Endpoint) AddPeer(a Address) (Peer, error) {
	const op = "Endpoint.AddPeer"
	if err := e.queue().enter(0); err != nil {
		return AnyPeer, fault.Wrap(op, fault.None, err)
	}
	defer e.q.mu.Unlock()
	if known := e.byID[a.c().id]; known != nil {
		return known.peer, nil
	}
	var route C.uint64_t
	if code := C.weft_driver_insert(e.q.driver, a.c(), &route); code != 0 {
		return AnyPeer, fault.Wrap(op, fault.None, a.refusal(&e.q.address, code))
	}
	to := &remote{peer: Peer(len(e.remotes)), route: route}
	e.remotes, e.byID[a.c().id], e.byRoute[route] = append(e.remotes, to), to, to
	return to.peer, nil
}

// linger is how long Close waits for peers, which may have closed already.
const linger = time.Second

// Close closes the endpoint and its regions. It first gives the messages that have been sent up to a second to
// arrive. Operations that are then in progress end with [ErrClosed]. Peers are not told.
func (e *Endpoint) Close() error {
	q := e.queue()
	if q.machine == nil {
		return nil
	}
	q.mu.Lock()
	if e.regions == nil { // closing twice is harmless
		q.mu.Unlock()
		return nil
	}
	regions := e.regions
	e.regions, q.closed = nil, fault.Closed("endpoint")
	ctx, cancel := context.WithTimeout(context.Background(), min(linger, e.timeout))
	defer cancel()
	_, _ = q.until(ctx, "Endpoint.Close", AnyPeer, func(r *Request) bool { // it closes whatever the peers do
		for _, to := range e.remotes {
			if to.unsure && len(to.sends.slots) == 0 {
				e.ping(to)
			}
		}
		if !slices.ContainsFunc(e.remotes, func(to *remote) bool { return to.err == nil && (to.unsure || to.pinging) }) {
			r.finish(nil)
		}
		return r.finished
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stop(func() { C.weft_driver_close(q.driver) })
	for region := range regions {
		region.pin.Unpin()
	}
	return nil
}
