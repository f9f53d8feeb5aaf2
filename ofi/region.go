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

// The kinds of access. An atomic operation needs both.
const (
	Readable Access = 1 << iota
	Writable
)

// Region is memory that peers can reach with its [Key], without this program's help. They can do so at any time, so
// the program orders its own use of the memory by messages.
type Region struct {
	e      *Endpoint
	region C.weft_region
	key    Key
	pin    runtime.Pinner
}

// Key lets its holder reach a [Region]. Like an [Address], it is comparable, holds no pointers, and marshals.
type Key struct {
	owner, key, base, length uint64
	access                   Access
}

// Len returns the length of the region in bytes.
func (k Key) Len() int { return int(k.length) }

// MarshalBinary returns at most 44 bytes.
func (k Key) MarshalBinary() ([]byte, error) { return seal(layout.One(&k)), nil }

// UnmarshalBinary is the inverse of MarshalBinary.
func (k *Key) UnmarshalBinary(data []byte) error { return unseal("Key.UnmarshalBinary", k, data) }

// Register makes mem a region, and keeps it pinned until that is closed. The buffers of local operations need none:
// they are registered for each operation, where the provider asks for that.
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

// Key returns what peers need to reach the region.
func (r *Region) Key() Key {
	if r == nil {
		return Key{}
	}
	return r.key
}

// Close withdraws the region. Accesses to it must have completed. A later one changes nothing, and
// mostly fails with [ErrPeerLost], since providers drop the connection. If Close fails, the region stays open.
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
