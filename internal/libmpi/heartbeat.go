package libmpi

/*
#include "heartbeat.h"
#include <stdlib.h>
*/
import "C"

import (
	"fmt"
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
	c := (*C.weft_heartbeat)(C.malloc(C.sizeof_weft_heartbeat))
	clear(layout.One(c))
	c.comm, c.ping_tag, c.interval = C.weft_handle(comm), C.int(pingTag), C.uint64_t(interval.Microseconds())
	copy(layout.One(&c.answer), answer[:])
	if errno := C.weft_heartbeat_start(c); errno != 0 {
		C.free(unsafe.Pointer(c))
		return Heartbeat{}, fmt.Errorf("starting the thread that answers pings: %w", syscall.Errno(errno))
	}
	return Heartbeat{c}, nil
}

// Polled tells the thread that Go is polling, and how many transfers MPI has yet to complete.
func (h Heartbeat) Polled(transfers int) {
	h.c.polls++
	h.c.transfers = C.uint64_t(transfers)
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
