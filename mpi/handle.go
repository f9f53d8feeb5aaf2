package mpi

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// FromC returns a Comm for a communicator that belongs to C code in this process. h is a C.MPI_Comm. FromC returns nil
// for MPI_COMM_NULL. If Weft has not been initialised, FromC attaches it to the process's MPI, as [Init] would.
//
// The C code still owns the handle: [Comm.Close] does not free it, and the C code must not free it before Close. The
// handle also keeps its error handler, which by default ends the job at the first error. A [Comm.Dup] of the result has
// neither restriction, and keeps the Go code's messages apart from the C code's.
func FromC[H any](h H) (*Comm, error) {
	var value uintptr
	switch unsafe.Sizeof(h) {
	case 4:
		value = uintptr(*(*int32)(unsafe.Pointer(&h)))
	case 8:
		value = *(*uintptr)(unsafe.Pointer(&h))
	}
	return comm(p2p.Import("FromC", value, int(unsafe.Sizeof(h)), false))
}

// FromFortran is like [FromC], for a Fortran handle. h is the integer, or the field MPI_VAL of a type(MPI_Comm).
func FromFortran(h int32) (*Comm, error) {
	return comm(p2p.Import("FromFortran", uintptr(h), 0, true))
}

// ToC returns the MPI handle of c, for C code in this process. Call it as ToC[C.MPI_Comm](c). The handle is valid until
// c is closed, and the C code must not free it. MPI calls on it return their errors, unless other code has set its
// error handler.
//
// From then on, Weft lets MPI match all receives on c, which is slow if thousands of them are pending at once.
//
// If c is in direct mode (see [Direct]), the C code can communicate only with C code: its messages must be received in
// C, and its collectives must be called from C on every rank. To exchange messages between Go and that code, pass the
// handle to [FromC] and use the result, which is not in direct mode.
func ToC[H any](c *Comm) (H, error) {
	return p2p.Export(c.core(), "ToC", func(value libmpi.Handle) (h H, err error) {
		switch err = p2p.CheckHandleSize(int(unsafe.Sizeof(h))); {
		case err != nil:
		case unsafe.Sizeof(h) == 4:
			*(*int32)(unsafe.Pointer(&h)) = int32(value)
		default:
			*(*libmpi.Handle)(unsafe.Pointer(&h)) = value
		}
		return h, err
	})
}

// ToFortran is like [ToC], but returns the Fortran handle, as MPI_Comm_c2f does.
func ToFortran(c *Comm) (int32, error) {
	return p2p.Export(c.core(), "ToFortran", libmpi.CommFortran)
}
