package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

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
	const op = "Endpoint.Register"
	err := e.queue().enter(0)
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	defer e.q.mu.Unlock()
	if len(mem) == 0 || access == 0 || access > Readable|Writable {
		err = fault.Invalid("the memory has %d bytes, and the access is %d", len(mem), access)
	} else if e.q.provider.Caps&Atomics == 0 {
		err = e.has(RMA)
	}
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	r := &Region{e: e}
	r.pin.Pin(&mem[0])
	var region C.weft_region
	if code := C.weft_driver_expose(e.q.driver, start(mem), C.size_t(len(mem)), C.int(access), &region); code != 0 {
		r.pin.Unpin()
		return nil, fault.Wrap(op, fault.None, cause(code))
	}
	r.region, r.key = region, Key{uint64(e.q.address.c().id), uint64(region.key), uint64(region.base), uint64(len(mem)), access}
	e.regions[r] = struct{}{}
	return r, nil
}

// Key returns what peers need to reach the region.
func (r *Region) Key() Key {
	if r == nil {
		return Key{}
	}
	return r.key
}

// Close withdraws the region. Accesses to it must have completed. A later one fails, and on most providers takes the
// connection with it.
func (r *Region) Close() error {
	if r == nil || r.e.queue().enter(0) != nil {
		return nil
	}
	defer r.e.q.mu.Unlock()
	if _, open := r.e.regions[r]; open {
		delete(r.e.regions, r)
		region := r.region
		C.weft_driver_withdraw(r.e.q.driver, &region)
		r.pin.Unpin()
	}
	return nil
}

// has fails unless the endpoint has a capability, and then says how to get it.
func (e *Endpoint) has(caps Caps) error {
	own := e.q.provider
	if own.Caps&caps == caps {
		return nil
	}
	providers, _ := Providers() // libfabric has been loaded
	var able []string
	for _, p := range providers {
		if p.Caps&caps == caps && !slices.Contains(able, p.Name) {
			able = append(able, p.Name)
		}
	}
	return fault.New(errors.ErrUnsupported, "this endpoint on %q has no %v; open one with Need, on one of: %s", own.Name, caps, strings.Join(able, ", "))
}

// allows checks an access to n bytes at an offset in a peer's region.
func (e *Endpoint) allows(to *remote, key *Key, access Access, offset, n int) error {
	switch {
	case e.byID[C.uint64_t(key.owner)] != to:
		return fault.Invalid("the key is not of one of this peer's regions")
	case key.access&access != access:
		return fault.Invalid("the region is not %s", [...]string{"", "Readable", "Writable", "Readable and Writable"}[access])
	case offset < 0 || offset > key.Len() || n > key.Len()-offset:
		return fault.New(ErrBounds, "%d bytes at offset %d, and the region has %d", n, offset, key.Len())
	}
	return nil
}

// Read fills dst from an offset in a peer's region. ctx ends it only before it has begun, and a peer that does not
// answer ends it after the [Timeout].
func (e *Endpoint) Read(ctx context.Context, peer Peer, key Key, offset int, dst []byte) error {
	r, err := e.transfer(ctx, "Endpoint.Read", C.WEFT_OP_READ, true, peer, &key, offset, dst)
	return only(await(ctx, r, err))
}

// Write copies src to an offset in a peer's region, and returns once it is there. It treats ctx as Read does.
func (e *Endpoint) Write(ctx context.Context, peer Peer, key Key, offset int, src []byte) error {
	r, err := e.transfer(ctx, "Endpoint.Write", C.WEFT_OP_WRITE, true, peer, &key, offset, src)
	return only(await(ctx, r, err))
}

// Iread starts an [Endpoint.Read]. Accesses that are in progress together take effect in any order.
func (e *Endpoint) Iread(peer Peer, key Key, offset int, dst []byte) (*Request, error) {
	return detach(e.transfer(context.Background(), "Endpoint.Iread", C.WEFT_OP_READ, false, peer, &key, offset, dst))
}

// Iwrite starts an [Endpoint.Write].
func (e *Endpoint) Iwrite(peer Peer, key Key, offset int, src []byte) (*Request, error) {
	return detach(e.transfer(context.Background(), "Endpoint.Iwrite", C.WEFT_OP_WRITE, false, peer, &key, offset, src))
}

// maxChunk keeps each operation of a long access short beside the timeout.
const maxChunk = 4 << 20

// transfer starts a read or a write, and leaves the queue locked unless it returns an error.
func (e *Endpoint) transfer(ctx context.Context, name string, verb C.int, blocking bool, peer Peer, key *Key, offset int, buf []byte) (*Request, error) {
	to, err := e.admit(ctx, name, peer, false, len(buf), func(to *remote) error {
		if err := e.has(RMA); err != nil {
			return err
		}
		if verb == C.WEFT_OP_READ {
			return e.allows(to, key, Readable, offset, len(buf))
		}
		return e.allows(to, key, Writable, offset, len(buf))
	})
	if err != nil {
		return nil, err
	}
	r := e.q.newRequest(name, peer, len(buf), blocking)
	e.chunks(r, verb, to, key, offset, buf, min(e.maxTransfer, maxChunk), nil)
	return r, nil
}

// chunks starts an access as operations of at most step bytes, which adjust may fill in further.
func (e *Endpoint) chunks(r *Request, verb C.int, to *remote, key *Key, offset int, buf []byte, step int, adjust func(*C.weft_op)) {
	r.status = Status{Peer: to.peer, Len: len(buf)}
	if r.parts = (len(buf) + step - 1) / step; r.parts == 0 {
		r.finish(nil)
	}
	r.keep(buf)
	for at := 0; at < len(buf); at += step {
		s, op := e.prepare(r, verb, to, buf[at:min(at+step, len(buf))])
		op.key, op.offset = C.uint64_t(key.key), C.uint64_t(key.base+uint64(offset+at))
		if adjust != nil {
			adjust(op)
		}
		e.submit(s)
	}
}
