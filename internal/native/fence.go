package native

// #include "weft_mpi.h"
import "C"

// When a long message meets a buffer that is too short, Open MPI 4.1 and 5.0 report truncation, but first
// copy all of the message there, over whatever follows. They do so only for contiguous datatypes. A fenced
// datatype covers the buffer and then its first byte again, so it is not contiguous, and only a message
// that is too long anyway reaches that last byte.

// fences keeps the datatypes for recent sizes.
var fences [61]struct {
	size int
	typ  Handle
}

// Fenced returns b with a fenced datatype. A receive into it may report one byte more than b has, in place
// of truncation. One goroutine at a time may call it, and must start the receive before the next.
func (b Buffer) Fenced() (Buffer, error) {
	size := max(b.Size, 1) // an empty buffer has a byte of nowhere
	f := &fences[uint(size)%uint(len(fences))]
	if f.size != size {
		typ, err := made(C.weft_mpi_type_fenced(C.int64_t(size)))
		if err == nil && f.typ != 0 {
			err = typeFree(f.typ)
		}
		if err != nil {
			return b, err
		}
		f.size, f.typ = size, typ
	}
	b.Count, b.Type = 1, f.typ
	return b, nil
}
