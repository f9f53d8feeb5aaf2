package native

// #include "weft_mpi.h"
import "C"

import "errors"

// This file guards receives against the faults Overruns and HidesTruncation.
//
// When a long message meets a buffer that is too short, Open MPI reports truncation, but first copies all of the
// message there, over whatever follows. It does so only for the datatypes that it has marked as contiguous. A guarded
// datatype shifts its bytes up by one and then back. So it describes exactly the buffer, as the standard asks, and yet
// opal_datatype_add does not mark it. An empty buffer cannot be described so, and gets a spare byte.

var (
	// guards keeps the datatypes for recent sizes.
	guards [61]struct {
		size int
		typ  Handle
	}
	// spares are used in turn, so that the receives which are pending do not share one.
	spares    [4096]byte
	lastSpare int
)

// NeedsGuard reports whether the library would mishandle a message that is too long for b.
func (b Buffer) NeedsGuard() bool {
	return present[Overruns] && b.Raw() || b.Size == 0 && present[HidesTruncation] // gaps are a guard already
}

// Guarded returns b with a guarded datatype. A receive into an empty one may report a byte in place of truncation.
// One goroutine at a time may call it, and must start the receive before the next call.
func (b Buffer) Guarded() (Buffer, error) {
	if b.Size == 0 {
		lastSpare = (lastSpare + 1) % len(spares)
		b.data = &spares[lastSpare]
	}
	size := max(b.Size, 1)
	g := &guards[uint(size)%uint(len(guards))]
	if g.size != size {
		typ, err := made(C.weft_mpi_type_guarded(C.int64_t(size)))
		if err == nil && g.typ != 0 {
			err = typeFree(g.typ)
		}
		if err != nil {
			return b, err
		}
		g.size, g.typ = size, typ
	}
	b.Count, b.Type = 1, g.typ
	return b, nil
}

func freeGuards() (err error) {
	for i := range guards {
		if g := &guards[i]; g.typ != 0 {
			err = errors.Join(err, typeFree(g.typ))
			g.size, g.typ = 0, 0
		}
	}
	return err
}
