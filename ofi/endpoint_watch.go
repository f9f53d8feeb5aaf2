package ofi

// #include "batch.h"
import "C"

import (
	"syscall"

	"github.com/weft-hpc/weft/internal/wait"
)

// This file notices an Endpoint's dead peers, of which a provider may say nothing, or only "try again". A ping is an
// empty message with Weft's own tag, which completes once it has been delivered. The queue is locked throughout.

// ticks is how many ticks make a timeout. Silence is counted in them, so that a process that was itself stopped does
// not blame its peers.
const ticks = 16

// listen posts the receive for the next ping.
func (e *Endpoint) listen() {
	s, op := e.prepare(nil, C.WEFT_OP_RECV_TAGGED, nil, nil)
	if op.tag = C.uint64_t(e.pingTag); !e.post(s) {
		e.submit(s)
	}
}

// ping goes ahead of the peer's line. If the provider has no room, the next tick tries again.
func (e *Endpoint) ping(to *remote) {
	if to.pinging || to.err != nil {
		return
	}
	s, op := e.prepare(nil, C.WEFT_OP_SEND_TAGGED, to, nil)
	op.tag, op.confirm, to.pinging = C.uint64_t(e.pingTag), 1, true
	if e.post(s) {
		to.unsure = false
	} else {
		to.pinging = false
		e.release(s)
	}
}

func (e *Endpoint) tick() {
	e.nextTick = wait.Now() + e.timeout/ticks
	for _, to := range e.remotes {
		switch to.silence++; {
		case to.open == 0 || to.err != nil:
			to.silence = 0
		case to.silence > ticks:
			e.lose(to, -C.int(syscall.ETIMEDOUT))
		case to.silence > 1 && to.accesses == 0: // an access needs no receive, so it is a ping itself
			e.ping(to)
		}
	}
}

// lose ends a peer's requests. Their slots stay where they are until the provider, or their line, gives them up.
func (e *Endpoint) lose(to *remote, code C.int) {
	if to.err != nil {
		return
	}
	to.err = lost(code)
	for _, s := range e.q.slots {
		r := s.request
		if s.remote != to || r == nil {
			continue
		}
		if s.request = nil; s.posted && s.receives() {
			C.weft_fabric_cancel(e.q.driver, &s.task().op)
		}
		if !r.finished {
			r.orphan()
			r.finish(to.err)
		}
	}
}
