package ofi

// #include "batch.h"
import "C"

import (
	"errors"
	"runtime"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// Access says what peers may do with a [Region].
type Access uint64

// Peers may read a Readable region (FI_REMOTE_READ), and write a Writable one (FI_REMOTE_WRITE). Atomic operations need
// Readable|Writable.
const (
	Readable Access = 1 << iota
	Writable
)

// A Region is registered memory, which any peer that has its [Key] can access without this program's taking part. Peers
// can do so at any time, so the program must use messages to order its own loads and stores against their accesses.
type Region struct {
	e      *Endpoint
	region C.weft_region
	key    Key
	pin    runtime.Pinner
}

// A Key is what a peer needs to access a [Region]: its remote key, address, length and [Access]. Like an [Address], it
// is comparable, holds no pointers, and can be marshalled.
type Key struct {
	owner, key, base, length uint64
	access                   Access
}

// Len returns the length of the region in bytes.
func (k Key) Len() int { return int(k.length) }

// MarshalBinary encodes the key in at most 44 bytes. It never fails.
func (k Key) MarshalBinary() ([]byte, error) { return seal(layout.One(&k)), nil }

// UnmarshalBinary decodes the result of MarshalBinary. It fails with [ErrInvalid] if the data is damaged.
func (k *Key) UnmarshalBinary(data []byte) error { return unseal("Key.UnmarshalBinary", k, data) }

// Register makes mem accessible to peers, like fi_mr_reg, and keeps it pinned until the region is closed. The endpoint
// must have been opened with [RMA] or [Atomics].
//
// The local buffers of sends, receives, reads and writes need no Register. If the provider requires registration, Weft
// registers them itself.
func (e *Endpoint) Register(mem []byte, access Access) (*Region, error) {
	const op = "Register"
	err := e.enter(0)
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	defer e.mu.Unlock()
	if len(mem) == 0 || access == 0 || access > Readable|Writable {
		err = fault.Invalid("the memory has %d bytes, and the access is %d", len(mem), access)
	} else if e.provider.Caps&Atomics == 0 {
		err = e.has(RMA)
	}
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	r := &Region{e: e}
	r.pin.Pin(&mem[0])
	var region C.weft_region
	how := C.int(access) | C.WEFT_LASTING
	if access == Readable {
		how |= C.WEFT_CONSTANT
	}
	if code := C.weft_driver_expose(e.port, e.driver, start(mem), C.size_t(len(mem)), how, &region); code != 0 {
		r.pin.Unpin()
		if C.weft_is_refusal(code) != 0 {
			return nil, fault.Wrap(op, fault.None, e.refused(code))
		}
		return nil, fault.Wrap(op, fault.None, cause(code))
	}
	r.region, r.key = region, Key{uint64(e.address.c().id), uint64(region.key), uint64(region.base), uint64(len(mem)), access}
	e.regions[r] = struct{}{}
	return r, nil
}

func (e *Endpoint) refused(code C.int) error {
	return fault.Invalid("%q cannot register this memory, which may be read-only: %v", e.provider.Name, cause(code))
}

// Key returns the region's key, which the program sends to the peers that are to access the region.
func (r *Region) Key() Key {
	if r == nil {
		return Key{}
	}
	return r.key
}

// Close deregisters the region and unpins its memory. All accesses to it must have completed. A later access changes
// nothing, and usually fails with [ErrPeerLost], because providers drop the connection. If Close fails, the region
// stays open.
func (r *Region) Close() error {
	if r == nil || r.e.enter(0) != nil {
		return nil
	}
	defer r.e.mu.Unlock()
	if _, open := r.e.regions[r]; open {
		region := r.region
		if C.weft_driver_withdraw(r.e.port, r.e.driver, &region); region.handle != nil {
			return fault.Wrap("Region.Close", fault.None, errors.New("the provider refuses to close the region, which peers can still reach"))
		}
		delete(r.e.regions, r)
		r.pin.Unpin()
	}
	return nil
}
