package ofi

/*
#include "batch.h"
#include <stdlib.h>
*/
import "C"

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
)

// machine is what differs between a Port and an Endpoint. Its methods are called with the queue locked and open.
type machine interface {
	// advance polls up to tries times, and reports whether anything came of it.
	advance(tries int) (moved bool)
	// withdraw asks for a request to end with its cause.
	withdraw(*Request)
}

// queue is what a Port and an Endpoint share: the driver, the requests in progress, and waiting for them.
type queue struct {
	machine  machine
	address  Address
	provider Provider
	slotSize C.size_t

	mu      wait.Mutex // guards the rest, and the driver
	driver  *C.weft_driver
	closed  error   // what new operations fail with
	slots   []*slot // by cookie
	free    []*slot
	spares  []*Request // that blocking calls have finished with
	probes  []*Request
	watched int              // unfinished requests on which somebody may be parked
	polls   uint64           // by others than the poller
	backlog bool             // something waits to be posted
	orphans []runtime.Pinner // of lost peers' operations
	pace
}

// slot is C memory for one operation, which C may hold on to.
type slot struct {
	cookie  C.uint64_t
	memory  unsafe.Pointer
	request *Request
	buf     []byte // an Endpoint's, which is also the only user of the rest
	remote  *remote
	posted  bool
}

// start makes q ready, and hands it to the poller.
func (q *queue) start(m machine, driver *C.weft_driver, provider Provider, slotSize C.size_t) error {
	q.machine, q.driver, q.provider, q.slotSize = m, driver, provider, slotSize
	q.address = addressOf(&driver.address)
	return poller.add(q)
}

var errNil = fault.Invalid("the port or endpoint is nil, or was not opened")

// enter locks q for an operation that moves some bytes, unless it returns an error.
func (q *queue) enter(bytes int) error {
	if q == nil || q.machine == nil {
		return errNil
	}
	q.mu.LockFor(bytes)
	err := q.closed
	if err != nil {
		q.mu.Unlock()
	}
	return err
}

// The remaining methods are called with mu held.

func (q *queue) takeSlot(r *Request) (s *slot) {
	if last := len(q.free) - 1; last >= 0 {
		s, q.free = q.free[last], q.free[:last]
	} else {
		s = &slot{cookie: C.uint64_t(len(q.slots)), memory: C.malloc(q.slotSize)}
		clear(unsafe.Slice((*byte)(s.memory), q.slotSize))
		q.slots = append(q.slots, s)
	}
	s.request = r
	return s
}

func (q *queue) giveSlot(s *slot) {
	s.request, s.buf, s.remote, s.posted = nil, nil, nil, false
	q.free = append(q.free, s)
}

// newRequest returns a request, which await gives back if it is for a blocking call.
func (q *queue) newRequest(op string, peer Peer, size int, blocking bool) (r *Request) {
	switch last := len(q.spares) - 1; {
	case !blocking:
		r = &Request{q: q}
	case last >= 0:
		r, q.spares = q.spares[last], q.spares[:last]
	default:
		r = &Request{q: q, wake: wait.NewSignal()}
	}
	r.op, r.peer, r.size = op, peer, size
	return r
}

// tries returns how many times in a row a waiter may poll.
func (q *queue) tries() int {
	if q.watched == 0 && len(q.probes) == 0 && wait.Alone() {
		return 32
	}
	return 1
}

// poll advances everything, and reports whether anything came of it.
func (q *queue) poll(tries int) bool {
	if q.driver == nil {
		return false
	}
	moved := q.machine.advance(tries)
	if len(q.probes) > 0 {
		q.probes = slices.DeleteFunc(q.probes, func(r *Request) bool {
			if !r.finished && r.probe(r) {
				moved = true
			}
			return r.finished
		})
	}
	return moved
}

// until waits for probe to finish its request, which it reports, and unlocks q.
func (q *queue) until(ctx context.Context, op string, peer Peer, probe func(*Request) bool) (Status, error) {
	r := q.newRequest(op, peer, 0, true)
	if r.probe = probe; !probe(r) {
		q.probes = append(q.probes, r)
	}
	return r.await(ctx)
}

// fail ends every request and refuses new ones, since the driver is about to close or has broken.
func (q *queue) fail(cause error) {
	q.closed = cmp.Or(q.closed, cause)
	for _, s := range q.slots {
		if r := s.request; r != nil {
			if s.request = nil; !r.finished {
				r.orphan()
				r.finish(cause)
			}
		}
	}
	for _, r := range q.probes {
		if !r.finished {
			r.finish(cause)
		}
	}
}

// stop ends every request, has the driver closed, and frees what it was using.
func (q *queue) stop(closeDriver func()) {
	q.fail(q.closed)
	closeDriver()
	for i := range q.orphans {
		q.orphans[i].Unpin()
	}
	for _, s := range q.slots {
		C.free(s.memory)
	}
	q.driver, q.slots, q.free, q.probes, q.orphans = nil, nil, nil, nil, nil
	poller.remove(q)
}

// nowhere stands in for empty buffers.
var nowhere [1]byte

// start is a char pointer because, for a void pointer, cgo checks all of the enclosing object.
func start(buf []byte) *C.char {
	if len(buf) == 0 {
		buf = nowhere[:]
	}
	return (*C.char)(unsafe.Pointer(&buf[0]))
}
