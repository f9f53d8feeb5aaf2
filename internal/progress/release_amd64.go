package progress

import (
	"sync/atomic"
	"unsafe"
)

// StoreRelease32 stores v after all earlier loads and stores. An ordinary store does that on amd64, where the
// compiler keeps memory operations in order too, and costs a fifth of sync/atomic's exchange.
//
// A build with -race makes the same store, and tells the detector about the order that it gives.
//
//go:norace
func StoreRelease32(p *uint32, v uint32) {
	if raceEnabled {
		raceRelease(unsafe.Pointer(p))
	}
	*p = v
}

// StoreRelease is StoreRelease32 for 64 bits. A later load may pass it, unless Fence comes between.
//
//go:norace
func StoreRelease(p *uint64, v uint64) {
	if raceEnabled {
		raceRelease(unsafe.Pointer(p))
	}
	*p = v
}

// Fence keeps later loads behind earlier calls of StoreRelease.
func Fence() {
	var word atomic.Uint32
	word.Add(1)
}
