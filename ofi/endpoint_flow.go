package ofi

// #include "batch.h"
import "C"

import (
	"cmp"
	"slices"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/wait"
)

// This file takes an Endpoint's operations to the provider when it has room, and their completions back. The queue is
// locked throughout.

// maxPosted is how many operations with one peer the provider holds, so that a dead peer cannot fill its queue.
const maxPosted = 64

// line holds operations that wait for the provider, in order.
type line struct {
	slots  []*slot
	posted int
}

// completion is a weft_completion, whose pointers are into C's memory.
type completion [C.sizeof_weft_completion / 8]uint64

func (s *slot) task() *C.weft_task { return (*C.weft_task)(s.memory) }

func (s *slot) receives() bool {
	return s.task().op.verb == C.WEFT_OP_RECV || s.task().op.verb == C.WEFT_OP_RECV_TAGGED
}

func (s *slot) accesses() bool {
	return s.task().op.verb == C.WEFT_OP_READ || s.task().op.verb >= C.WEFT_OP_WRITE
}

// prepare returns a slot for one operation of r. Weft's own have no request, and a receive may have no peer.
func (e *Endpoint) prepare(r *Request, verb C.int, to *remote, buf []byte) (*slot, *C.weft_op) {
	s := e.q.takeSlot(r)
	s.buf, s.remote = buf, to
	op := &s.task().op
	clear(unsafe.Slice((*byte)(s.memory), C.sizeof_weft_op))
	op.verb, op.route, op.length, op.cookie = verb, C.WEFT_NO_ROUTE, C.size_t(len(buf)), s.cookie
	if to != nil {
		op.route = to.route
		if to.open++; s.accesses() {
			to.accesses++
		}
	}
	if r != nil {
		r.slot = s
	}
	return s, op
}

func (e *Endpoint) lineOf(s *slot) *line {
	if s.receives() {
		return &e.receives
	}
	return &s.remote.sends
}

// submit posts s, or has it wait behind others.
func (e *Endpoint) submit(s *slot) {
	l := e.lineOf(s)
	if len(l.slots) == 0 && e.post(s) {
		return
	}
	if l.slots = append(l.slots, s); !slices.Contains(e.lines, l) {
		e.lines, e.q.backlog = append(e.lines, l), true
	}
}

// post reports whether s no longer has to wait.
func (e *Endpoint) post(s *slot) bool {
	l := e.lineOf(s)
	if s.remote != nil && s.remote.err != nil {
		e.release(s)
		return true
	}
	if l.posted >= maxPosted && s.request != nil && !s.receives() {
		return false
	}
	result := C.weft_task_post(e.q.driver, s.task(), start(s.buf))
	if syscall.Errno(-result) == syscall.EAGAIN {
		return false
	}
	if s.request != nil {
		s.request.begun = true
	}
	if result == C.WEFT_PENDING {
		s.posted = true
		l.posted++
	} else {
		e.ended(s, &C.weft_completion{error: result})
	}
	return true
}

// release frees a slot that the provider does not hold.
func (e *Endpoint) release(s *slot) {
	if s.posted {
		e.lineOf(s).posted--
	}
	if to := s.remote; to != nil {
		if to.open--; s.accesses() {
			to.accesses--
		}
	}
	if s.task().region.handle != nil {
		C.weft_task_release(e.q.driver, s.task())
	}
	e.q.giveSlot(s)
}

func (e *Endpoint) ended(s *slot, c *C.weft_completion) {
	r, to, op, posted := s.request, s.remote, &s.task().op, s.posted
	if to != nil && c.error == 0 && posted && op.verb != C.WEFT_OP_SEND && (op.verb != C.WEFT_OP_SEND_TAGGED || op.confirm != 0) {
		to.silence = 0 // a send may complete without the peer
	}
	if r != nil {
		r.err = cmp.Or(r.err, e.outcome(s, c))
	}
	listening, ping, sends := to == nil && uint64(op.tag) == e.pingTag, op.confirm != 0, !s.receives() && !s.accesses()
	e.release(s)
	switch {
	case sends && c.error != 0 && syscall.Errno(-c.error) != syscall.EFAULT && syscall.Errno(-c.error) != syscall.ENOMEM:
		e.lose(to, c.error)
		if r != nil {
			r.err = to.err
		}
	case ping:
		to.pinging = false
	case listening && posted:
		e.listen()
	}
	if r != nil {
		if r.parts--; r.parts == 0 {
			r.finish(r.err)
		}
	}
}

// outcome sets the status of a request from one of its completions, and returns its cause.
func (e *Endpoint) outcome(s *slot, c *C.weft_completion) error {
	r, task := s.request, s.task()
	switch errno := syscall.Errno(-c.error); {
	case errno == syscall.ECANCELED && r.cause != nil:
		return r.cause
	case errno == syscall.EMSGSIZE && s.receives():
		return fault.New(ErrTruncated, "the message is longer than the buffer's %d bytes", r.size)
	case errno != 0:
		return cause(c.error)
	case s.receives():
		r.status = Status{Peer: AnyPeer, Len: int(c.length)}
		if from := cmp.Or(s.remote, e.byRoute[c.route]); from != nil {
			r.status.Peer = from.peer
		}
		if task.op.verb == C.WEFT_OP_RECV_TAGGED {
			r.status.Tag = uint64(c.tag)
		}
	case task.op.verb >= C.WEFT_OP_FETCH:
		copy(r.old[:], s.buf[C.WEFT_RESULT_AT:])
	}
	return nil
}

func (e *Endpoint) advance(tries int) (moved bool) {
	q := &e.q
	if len(e.lines) > 0 {
		tries = 1
	}
	n := C.weft_driver_batch(q.driver, (*C.uint64_t)(&e.completions[0][0]), C.int(tries), (*C.int32_t)(q.mu.Waiters()))
	if n < 0 {
		q.fail(cause(n))
		return false
	}
	for i := range e.completions[:n] {
		c := (*C.weft_completion)(unsafe.Pointer(&e.completions[i]))
		e.ended(q.slots[c.op.cookie], c)
	}
	for i := 0; i < len(e.lines); i++ { // posting may add lines, and add to them
		for l := e.lines[i]; len(l.slots) > 0 && e.post(l.slots[0]); moved = true {
			l.slots = l.slots[1:]
		}
	}
	e.lines = slices.DeleteFunc(e.lines, func(l *line) bool { return len(l.slots) == 0 })
	q.backlog = len(e.lines) > 0
	if wait.Now() >= e.nextTick {
		e.tick()
	}
	return moved || n > 0
}

// withdraw takes back a request that the provider has not seen, or asks it for a receive.
func (e *Endpoint) withdraw(r *Request) {
	switch s := r.slot; {
	case !r.begun:
		l := e.lineOf(s)
		l.slots = slices.DeleteFunc(l.slots, func(s *slot) bool {
			if s.request != r {
				return false
			}
			e.release(s)
			return true
		})
		r.finish(r.cause)
	case s.request == r && s.receives():
		C.weft_fabric_cancel(e.q.driver, &s.task().op)
	}
}
