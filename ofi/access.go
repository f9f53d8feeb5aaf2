package ofi

// #include "batch.h"
import "C"

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/fault"
)

// has fails unless the endpoint has a capability, and then says how to get it.
func (e *Endpoint) has(caps Caps) error {
	own := e.provider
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
func (e *Endpoint) allows(peer Peer, key *Key, access Access, offset, n int) error {
	switch {
	case uint64(C.weft_port_peer_address(e.port, C.int32_t(peer)).id) != key.owner:
		return fault.Invalid("the key is not of one of this peer's regions")
	case key.access&access != access:
		return fault.Invalid("the region is not %s", [...]string{"", "Readable", "Writable", "Readable and Writable"}[access])
	case offset < 0 || offset > key.Len() || n > key.Len()-offset:
		return fault.New(ErrBounds, "%d bytes at offset %d, and the region has %d", n, offset, key.Len())
	}
	return nil
}

// Read reads len(dst) bytes from an offset in a peer's region, like fi_read, and returns once they are in dst. The
// endpoint must have been opened with [RMA].
//
// ctx can end the call only before the read has begun. If the peer does not answer, Read fails after the [Timeout].
func (e *Endpoint) Read(ctx context.Context, peer Peer, key Key, offset int, dst []byte) error {
	s, r, err := e.transfer(ctx, "Read", C.WEFT_OP_READ, blocking, peer, &key, offset, dst)
	return only(e.await(ctx, s, r, err))
}

// Write writes src at an offset in a peer's region, like fi_write, and returns once the data is in the peer's memory.
// It needs [RMA], and treats ctx as [Endpoint.Read] does.
func (e *Endpoint) Write(ctx context.Context, peer Peer, key Key, offset int, src []byte) error {
	s, r, err := e.transfer(ctx, "Write", C.WEFT_OP_WRITE, blocking, peer, &key, offset, src)
	return only(e.await(ctx, s, r, err))
}

// Iread starts an [Endpoint.Read], and returns a request that owns dst until it has completed. Accesses that are in
// progress at the same time may take effect in any order.
func (e *Endpoint) Iread(peer Peer, key Key, offset int, dst []byte) (*Request, error) {
	return e.detach(e.transfer(context.Background(), "Iread", C.WEFT_OP_READ, 0, peer, &key, offset, dst))
}

// Iwrite starts an [Endpoint.Write], and returns a request that owns src until it has completed.
func (e *Endpoint) Iwrite(peer Peer, key Key, offset int, src []byte) (*Request, error) {
	return e.detach(e.transfer(context.Background(), "Iwrite", C.WEFT_OP_WRITE, 0, peer, &key, offset, src))
}

// transfer starts a read or a write, and leaves e locked unless it returns an error.
func (e *Endpoint) transfer(ctx context.Context, op string, verb C.int, how manner, peer Peer, key *Key, offset int, buf []byte) (*slot, *Request, error) {
	s, err := e.prepare(ctx, &access{name: op, verb: verb}, peer, key, offset, len(buf), len(buf))
	if err != nil {
		return nil, nil, err
	}
	return s, e.launch(op, how, s, C.WEFT_ACCESS, buf), nil
}

// access describes a read, a write or an atomic operation.
type access struct {
	name string
	verb C.int
	atomic
}

// prepare returns the slot for an access to n bytes of a region, with a buffer of the given size. It leaves
// e locked unless it returns an error.
func (e *Endpoint) prepare(ctx context.Context, a *access, peer Peer, key *Key, offset, n, size int) (*slot, error) {
	err := e.admit(ctx, 0, peer, 0, n)
	if err != nil {
		return nil, fault.Wrap(a.name, int(peer), err)
	}
	needs, most := Readable|Writable, 0
	switch a.verb {
	case C.WEFT_OP_READ:
		needs, err = Readable, e.has(RMA)
	case C.WEFT_OP_WRITE:
		needs, err = Writable, e.has(RMA)
	default:
		most, err = a.checkAtomic(e, offset)
	}
	if err == nil {
		err = e.allows(peer, key, needs, offset, n)
	}
	if err != nil {
		e.mu.Unlock()
		return nil, fault.Wrap(a.name, int(peer), err)
	}
	s := e.takeSlot(peer, 0, size)
	s.task.access = C.weft_access{
		verb: a.verb, datatype: a.datatype, operation: a.operation, element: C.uint32_t(a.size), most: C.uint32_t(most),
		key: C.uint64_t(key.key), offset: C.uint64_t(key.base + uint64(offset)),
	}
	return s, nil
}
