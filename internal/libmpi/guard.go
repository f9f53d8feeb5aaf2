package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"sync/atomic"
	"unsafe"
)

// This file guards receives against the faults Overruns and HidesTruncation.
//
// A guarded datatype covers the buffer, and then a spare byte elsewhere, which only a message that is too long can
// reach. So its length gives such a message away, even if the library reports no error. And the datatype is not
// contiguous, which keeps Open MPI from copying all of a long message over whatever follows the buffer.

// guardKey is what a guarded datatype is good for.
type guardKey struct {
	address uintptr
	count   int
	typ     Handle
}

var (
	// guards keeps the datatypes of recent buffers. Making one takes longer than a short message does.
	guards [1 << guardBits]struct {
		guardKey
		guarded Handle
	}
	// Once a datatype has been freed, all guards go: the library uses handles again, and a guard may hold a copy of a long list.
	typesFreed  atomic.Uint32
	guardsSince uint32 // the value of typesFreed for which they are good
	// spares are used in turn, since receives that are pending must not share a byte.
	spares    [1 << 16]byte
	lastSpare uint16
)

const guardBits = 10

// NeedsGuard reports whether the library would mishandle a message that is too long for b.
func (b Buffer) NeedsGuard() bool {
	return Overruns.present || b.Size == 0 && HidesTruncation.present
}

// nextSpare returns a spare byte that has another before it.
func nextSpare() *byte {
	lastSpare += 2
	return &spares[lastSpare+1]
}

// Guarded returns b with a guarded datatype. A receive into it may report more bytes than b has, in place of
// truncation. One goroutine at a time may call it, and must start the receive before the next call.
func (b Buffer) Guarded() (Buffer, error) {
	if freed := typesFreed.Load(); freed != guardsSince {
		guardsSince = freed
		if err := freeGuards(); err != nil {
			return b, err
		}
	}
	key := guardKey{uintptr(unsafe.Pointer(b.data)), b.Count, b.Type}
	if b.Size == 0 { // two spare bytes, of which the second comes first
		b.data, key.count = nextSpare(), 1
	}
	g := &guards[(uint64(key.address)+uint64(key.count)+uint64(key.typ)<<20)*0x9e3779b97f4a7c15>>(64-guardBits)]
	if g.guardKey != key {
		spare := -1
		if b.Size > 0 {
			spare = int(uintptr(unsafe.Pointer(nextSpare())) - key.address)
		}
		typ, err := made(C.weft_mpi_type_guarded(C.int64_t(key.count), C.weft_handle(b.Type), C.int64_t(spare)))
		if err == nil && g.guarded != 0 {
			err = typeFree(g.guarded)
		}
		if err != nil {
			return b, err
		}
		g.guardKey, g.guarded = key, typ
	}
	b.Count, b.Type = 1, g.guarded
	return b, nil
}

func freeGuards() (err error) {
	for i := range guards {
		if g := &guards[i]; g.guarded != 0 {
			err = errors.Join(err, typeFree(g.guarded))
			g.guardKey, g.guarded = guardKey{}, 0
		}
	}
	return err
}
