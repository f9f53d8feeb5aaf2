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

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/wait"
)

// queue holds an endpoint's requests. The methods in this file are called with the endpoint locked.
type queue struct {
	slots   []*slot // by cookie
	free    []*slot
	spares  []*Request // that blocking calls have finished with
	probes  []*Request
	orphans []runtime.Pinner // of lost peers' operations
	watched int              // unfinished requests on which somebody may be parked
	polls   uint64           // by others than the poller
	backlog bool             // something waits to be sent
	events  C.uint64_t
	cookies [C.WEFT_BATCH]C.uint64_t
}

// slot is C memory for one operation, which C holds while that is pending.
type slot struct {
	task    *C.weft_task
	request *Request
}

// newRequest returns a request, which await gives back if it is for a blocking call.
func (e *Endpoint) newRequest(op string, peer Peer, size int, blocking bool) (r *Request) {
	switch last := len(e.spares) - 1; {
	case !blocking:
		r = &Request{e: e}
	case last >= 0:
		r, e.spares = e.spares[last], e.spares[:last]
	default:
		r = &Request{e: e, wake: wait.NewSignal()}
	}
	r.op, r.peer, r.size = op, peer, size
	return r
}

// newTask returns a request that has a slot.
func (e *Endpoint) newTask(op string, peer Peer, tag uint64, size int, blocking bool) *Request {
	r := e.newRequest(op, peer, size, blocking)
	if last := len(e.free) - 1; last >= 0 {
		r.slot, e.free = e.free[last], e.free[:last]
	} else {
		r.slot = &slot{task: (*C.weft_task)(C.malloc(C.sizeof_weft_task))}
		clear(layout.One(r.slot.task))
		r.slot.task.request.cookie = C.uint64_t(len(e.slots))
		e.slots = append(e.slots, r.slot)
	}
	r.slot.request = r
	c := &r.slot.task.request
	c.length, c.tag, c.peer = C.size_t(size), C.uint64_t(tag), C.int32_t(peer)
	return r
}

// launch starts r's task, and polls for a blocking call.
func (e *Endpoint) launch(r *Request, action C.int, buf []byte) {
	tries := 0
	if r.wake != nil {
		tries = e.tries()
	}
	// cgo pins buf during the call, which is mostly all that it takes. Nothing can move or free it before Pin.
	if e.run(action, r.slot.task, buf, tries); !r.finished && len(buf) > 0 {
		r.pin.Pin(&buf[0])
	}
	if action >= C.WEFT_RECEIVE || !r.finished {
		e.polls++
	}
	if e.backlog && action != C.WEFT_RECEIVE && !e.held {
		e.held = true
		e.hurry(holdNap)
	}
}

// run makes one trip into C, finishes the requests that have completed, and reports whether anything happened.
func (e *Endpoint) run(action C.int, task *C.weft_task, buf []byte, tries int) (moved bool) {
	b := C.weft_port_batch(e.port, action, task, start(buf), C.int(tries), (*C.int32_t)(e.mu.Waiters()), &e.cookies[0])
	moved, e.events, e.backlog = b.count > 0 || b.events != e.events, b.events, b.backlog != 0
	if b.count < 0 {
		e.fail(cause(b.count))
		return false
	}
	for _, cookie := range e.cookies[:b.count] {
		s := e.slots[cookie]
		if r := s.request; r != nil {
			if r.fetches {
				r.old = [8]byte(layout.One(&s.task.words)[C.WEFT_RESULT_AT:])
			}
			r.conclude(&s.task.request)
		}
		s.request, e.free = nil, append(e.free, s)
	}
	return moved
}

// tries returns how many times in a row a waiter may poll.
func (e *Endpoint) tries() int {
	if e.watched == 0 && len(e.probes) == 0 && wait.Alone() {
		return 32
	}
	return 1
}

// poll advances everything, and reports whether anything came of it.
func (e *Endpoint) poll(tries int) bool {
	if e.port == nil {
		return false
	}
	moved := e.run(C.WEFT_JUST_POLL, nil, nil, tries)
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
			r.orphan()
			r.finish(cause)
		}
	}
	for _, r := range e.probes {
		if !r.finished {
			r.finish(cause)
		}
	}
}

// freeSlots frees what C was using, once it has closed.
func (e *Endpoint) freeSlots() {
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
