package libmpi

/*
#include "heartbeat.h"
#include <stdlib.h>
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// Heartbeat answers pings on a communicator from a C thread, which does not wait for Go's scheduler. That thread also
// keeps long messages moving while nothing in Go polls. All heartbeats stop when MPI is finalized.
type Heartbeat struct{ c *C.weft_heartbeat }

// StartHeartbeat answers each empty message that has pingTag, within about the interval, by sending answer with the
// tag 0. It needs the thread level Multiple.
func StartHeartbeat(comm Handle, pingTag int, answer [8]byte, interval time.Duration) (Heartbeat, error) {
	h := C.weft_heartbeat{comm: C.weft_handle(comm), ping_tag: C.int(pingTag), interval: C.uint64_t(interval.Microseconds())}
	copy(layout.One(&h.answer), answer[:])
	return startHeartbeat(h)
}

// StartStandby starts a heartbeat that only keeps transfers moving, and steps in as soon as Go stops polling. It drives
// MPI by testing a request, which must not complete, and which nothing else may use until Stop.
func StartStandby(request Handle) (Heartbeat, error) {
	return startHeartbeat(C.weft_heartbeat{request: C.weft_handle(request)})
}

func startHeartbeat(h C.weft_heartbeat) (Heartbeat, error) {
	c := (*C.weft_heartbeat)(C.malloc(C.sizeof_weft_heartbeat))
	copy(layout.One(c), layout.One(&h))
	if errno := C.weft_heartbeat_start(c); errno != 0 {
		C.free(unsafe.Pointer(c))
		return Heartbeat{}, fmt.Errorf("starting the standby thread: %w", syscall.Errno(errno))
	}
	return Heartbeat{c}, nil
}

// Polled tells the thread that Go is polling, and how many transfers MPI has yet to complete.
func (h Heartbeat) Polled(transfers int) {
	h.c.polls++
	h.c.transfers = C.uint64_t(transfers)
}

// Running reports whether h has been started, and not stopped.
func (h Heartbeat) Running() bool { return h.c != nil }

// Wake tells the thread that a transfer has begun. h must be running.
func (Heartbeat) Wake() { C.weft_heartbeat_wake() }

// MaxOffers is how many receives the thread can be offered.
const MaxOffers = C.WEFT_MAX_OFFERS

// Offer lets the thread take the oldest message that fits a source and a tag, and start to receive it if it fits b, which
// pin holds from now on. Offers are numbered from 0. Until Recall, nothing else may take a message that the thread could.
func (h Heartbeat) Offer(comm Handle, b Buffer, source, tag int, pin *runtime.Pinner) {
	pin.Pin(b.data)
	h.c.offers[h.c.offered] = C.weft_offer{
		comm: C.weft_handle(comm), _type: C.weft_handle(b.Type), buf: C.uintptr_t(uintptr(unsafe.Pointer(b.data))),
		size: C.int64_t(b.Size), count: C.int64_t(b.Count), source: C.int(source), tag: C.int(tag),
	}
	atomic.AddUint32((*uint32)(&h.c.offered), 1)
}

// Recall takes all offers back.
func (h Heartbeat) Recall() {
	atomic.StoreUint32((*uint32)(&h.c.offered), 0)
	syncHeartbeats()
}

// Taken says what has become of an offer that has been recalled: the message that the thread took, if any, and its
// length. If that fitted, there is either a request or an error.
func (h Heartbeat) Taken(offer int) (message Handle, length int, request Handle, err error) {
	o := &h.c.offers[offer]
	return Handle(o.message), int(o.length), Handle(o.request), check(o.err)
}

// Stop must come before the communicator is freed. It does nothing to the zero value.
func (h *Heartbeat) Stop() {
	if h.c != nil {
		C.weft_heartbeat_stop(h.c)
		C.free(unsafe.Pointer(h.c))
		h.c = nil
	}
}

func stopHeartbeats() { C.weft_heartbeat_stop(nil) }

func syncHeartbeats() { C.weft_heartbeat_sync() }
