package transport

import "sync/atomic"

// traffic counts for all of the process's links, in check mode.
var traffic struct {
	sent, received atomic.Uint64 // frames, apart from the wire's own answers to pings
	taking         atomic.Int64  // payloads that are being received
}

// Traffic counts this rank's frames. The sums over all ranks are equal only while none is on its way. moving says that a
// payload is being received. One that has only been offered does not count, since it may never be taken.
func Traffic() (sent, received uint64, moving bool) {
	return traffic.sent.Load(), traffic.received.Load(), traffic.taking.Load() > 0
}
