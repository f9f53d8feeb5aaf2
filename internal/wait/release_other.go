//go:build !amd64 || race

package wait

import "sync/atomic"

// storeRelease stores v after all earlier loads and stores.
func storeRelease(p *uint32, v uint32) { atomic.StoreUint32(p, v) }
