package mpi

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// FromC returns a Comm for a communicator of C code in this process. h is a C.MPI_Comm. It returns nil for
// MPI_COMM_NULL. If Weft is not running, FromC joins the process's MPI as [Init] does.
//
// The handle stays the owner's: Close does not free it, and the owner must not free it before Close. It keeps
// its error handler too, which by default ends the job. A [Comm.Dup] has neither limit, and keeps Go's
// messages apart from the owner's.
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

// FromFortran is [FromC] for Fortran's handle: the integer, or the MPI_VAL of a type(MPI_Comm).
func FromFortran(h int32) (*Comm, error) {
	return comm(p2p.Import("FromFortran", uintptr(h), 0, true))
}

// ToC returns c's raw handle, for C code in this process: ToC[C.MPI_Comm](c). It is valid until c is closed,
// and that code must not free it. Errors on it return, unless its handler was set by other code.
//
// From then on, Weft leaves all matching on c to MPI, which is slow if thousands of receives wait at once.
//
// If c is direct (see [Direct]), C may do anything with the handle that only C takes part in: its messages must be received
// by C, and its collectives called from C on every rank. To exchange messages with that code, give the handle to [FromC]
// and use the result, which is not direct.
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

// ToFortran is [ToC] for Fortran's handle.
func ToFortran(c *Comm) (int32, error) {
	return p2p.Export(c.core(), "ToFortran", libmpi.CommFortran)
}
