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
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/request"
	"github.com/weft-hpc/weft/internal/transport"
)

// queue holds an endpoint's requests. The methods in this file are called with the endpoint locked.
type queue struct {
	slots   []*slot // by cookie
	free    handle.Spares[*slot]
	spares  handle.Spares[*Request] // that blocking calls have finished with
	probes  []*Request
	orphans []runtime.Pinner // of lost peers' operations
	loans   race.Loan        // of all requests
	events  C.uint64_t
	parts   [MaxGroup]C.weft_part
	cookies [C.WEFT_BATCH]C.uint64_t
}

// slot is C memory for one operation, which C holds while that is pending.
type slot struct {
	task    *C.weft_task
	request *Request
	op      *transport.Op // in its place, on a wire
}

// newRequest returns a request, which await gives back if it is for a blocking call.
func (e *Endpoint) newRequest(op string, peer Peer, size int, blocking bool) (r *Request) {
	if !blocking {
		r = &Request{e: e}
	} else if r, _ = e.spares.Take(); r == nil {
		r = &Request{e: e, latch: request.Reusable()}
	}
	r.op, r.peer, r.size = op, peer, size
	return r
}

// takeSlot returns a slot that is filled in for an operation.
func (e *Endpoint) takeSlot(peer Peer, tag uint64, size int) (s *slot) {
	if s, _ = e.free.Take(); s == nil {
		s = &slot{task: (*C.weft_task)(C.malloc(C.sizeof_weft_task))}
		clear(layout.One(s.task))
		s.task.request.cookie = C.uint64_t(len(e.slots))
		e.slots = append(e.slots, s)
	}
	c := &s.task.request
	c.length, c.tag, c.peer = C.size_t(size), C.uint64_t(tag), C.int32_t(peer)
	return s
}

// launch starts a slot's operation, and polls for a blocking call. Such a call mostly succeeds within that one trip
// into C, and then gets no request: its result is in the slot, until e is unlocked.
func (e *Endpoint) launch(op string, how manner, s *slot, action C.int, buf []byte) (r *Request) {
	peer, tries := Peer(s.task.request.peer), 0
	if how&blocking != 0 {
		tries = e.tries()
	}
	b := e.call(action, s.task, buf, tries)
	if b.count == 1 && e.cookies[0] == s.task.request.cookie && s.task.request.error == 0 && how&blocking != 0 {
		e.free.Put(s)
	} else {
		r = e.newRequest(op, peer, len(buf), how&blocking != 0)
		r.slot, s.request = s, r
		// cgo has pinned buf during the call, and nothing can move or free it between that and this.
		if e.reap(b); !r.finished && len(buf) > 0 {
			r.pin.Pin(&buf[0])
		}
	}
	if race.Enabled {
		e.lend(r, how&blocking != 0, action == C.WEFT_RECEIVE || action == C.WEFT_ACCESS && s.task.access.verb == C.WEFT_OP_READ, Part{Buf: buf})
	}
	if action >= C.WEFT_RECEIVE || r != nil && !r.finished {
		e.pace.Polls++
	}
	if b.backlog != 0 && action != C.WEFT_RECEIVE {
		e.pace.Hold()
	}
	return r
}

// lend shows the race detector what an operation does to its buffers. Unless its call blocks, r owns them.
func (e *Endpoint) lend(r *Request, blocks, writes bool, parts ...Part) {
	if blocks {
		touch(parts, writes)
		return
	}
	lent := slices.Clone(parts)
	r.loan = race.Lend(func() { touch(lent, writes) })
	e.loans = e.loans.And(r.loan)
}

func touch(parts []Part, writes bool) {
	for _, p := range parts {
		race.Touch(p.Buf, writes)
	}
}

func (e *Endpoint) call(action C.int, task *C.weft_task, buf []byte, tries int) C.weft_batch {
	port, at := C.uintptr_t(uintptr(unsafe.Pointer(e.port))), C.uintptr_t(uintptr(unsafe.Pointer(task)))
	return C.weft_port_batch(port, action, at, start(buf), C.int(tries), (*C.int32_t)(e.mu.Waiters()), &e.cookies[0])
}

// reap finishes the requests that a call has completed, and reports whether anything has happened since the last.
func (e *Endpoint) reap(b C.weft_batch) (moved bool) {
	if b.count < 0 {
		e.fail(cause(b.count))
		return false
	}
	for _, cookie := range e.cookies[:b.count] {
		s := e.slots[cookie]
		if r := s.request; r != nil {
			r.old = s.old()
			r.conclude(&s.task.request)
		}
		s.request, e.free = nil, append(e.free, s)
	}
	moved, e.events = b.count > 0 || b.events != e.events, b.events
	return moved
}

// old returns what an atomic operation has fetched.
func (s *slot) old() [8]byte { return [8]byte(layout.One(&s.task.words)[C.WEFT_RESULT_AT:]) }

// tries returns how many times in a row a waiter may poll.
func (e *Endpoint) tries() int {
	if e.pace.Watched == 0 && len(e.probes) == 0 && progress.Alone() {
		return 32
	}
	return 1
}

// poll advances everything, and reports whether anything came of it.
func (e *Endpoint) poll(tries int) bool {
	if e.port == nil {
		return false
	}
	var moved bool
	if e.net == nil {
		moved = e.reap(e.call(C.WEFT_JUST_POLL, nil, nil, tries))
	} else {
		moved = e.reap(C.weft_net_batch(e.net, e.port))
	}
	if len(e.probes) > 0 {
		e.probes = slices.DeleteFunc(e.probes, func(r *Request) bool {
			if !r.finished && r.probe(r) {
				moved = true
			}
			return r.finished
		})
	}
	return moved
}

// polled is an endpoint as the poller sees it.
type polled Endpoint

func (p *polled) Turn() (backoff time.Duration, woke bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	watched := p.pace.Watched
	moved := (*Endpoint)(p).poll(1)
	return p.pace.After(moved), p.pace.Watched < watched
}

// until waits for probe to finish its request, which it reports, and unlocks e.
func (e *Endpoint) until(ctx context.Context, op string, peer Peer, probe func(*Request) bool) (Status, error) {
	r := e.newRequest(op, peer, 0, true)
	if r.probe = probe; !probe(r) {
		e.probes = append(e.probes, r)
	}
	return r.await(ctx)
}

// fail ends every request and refuses new ones, since the driver is about to close or has broken.
func (e *Endpoint) fail(cause error) {
	e.closed = cmp.Or(e.closed, cause)
	for _, s := range e.slots {
		if r := s.request; r != nil {
			s.request = nil
			e.orphan(&r.pin)
			r.finish(cause)
		}
	}
	for _, r := range e.probes {
		if !r.finished {
			e.orphan(&r.pin)
			r.finish(cause)
		}
	}
}

// orphan keeps a buffer pinned until the driver has closed.
func (e *Endpoint) orphan(pin *runtime.Pinner) {
	e.orphans, *pin = append(e.orphans, *pin), runtime.Pinner{}
}

// freeSlots frees what C was using, once it has closed.
func (e *Endpoint) freeSlots() {
	e.loans.Return()
	for i := range e.orphans {
		e.orphans[i].Unpin()
	}
	for _, s := range e.slots {
		C.free(unsafe.Pointer(s.task))
	}
	e.slots, e.free, e.probes, e.orphans = nil, nil, nil, nil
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
