//go:build !amd64

package progress

import "sync/atomic"

// StoreRelease32 stores v after all earlier loads and stores.
func StoreRelease32(p *uint32, v uint32) { atomic.StoreUint32(p, v) }

// StoreRelease is StoreRelease32 for 64 bits.
func StoreRelease(p *uint64, v uint64) { atomic.StoreUint64(p, v) }

// Fence keeps later loads behind earlier calls of StoreRelease, as those do by themselves here.
func Fence() {}
