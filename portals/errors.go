package portals

// #include "for_go.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/fault"
)

// Error is the type of every error that this package returns, and is the same type as mpi.Error. Use [errors.Is] to
// test for a cause. An operation that fails at its target does not return an error. It causes an [Event] with a
// [Failure], or counts as a failure on a [Counter].
type Error = sharedError

// sharedError is declared alike in mpi, ofi and portals, so that none of them has to import another.
type sharedError = fault.Error

var (
	// ErrInvalid means that an argument is not valid. The call has had no effect.
	ErrInvalid = errInvalid()
	// ErrClosed means that a handle, or its interface, has been closed.
	ErrClosed = errClosed()
	// ErrInUse means that a portal's index or a process id is taken, or that an operation is still using the descriptor
	// or entry that was to be released.
	ErrInUse = errInUse()
	// ErrNoSpace means that one of the [Limits] has been reached, or that memory has run out.
	ErrNoSpace = errors.New("no space")
)

// These functions keep the name of an internal package out of the documentation.
func errInvalid() error { return fault.ErrInvalid }
func errClosed() error  { return fault.ErrClosed }
func errInUse() error   { return fault.ErrInUse }

// cause returns that for a result of C's. invalid says what can make the call's arguments so.
func cause(result C.int, invalid string) error {
	switch result {
	case C.PTL_OK:
		return nil
	case C.PTL_FAIL:
		var why [512]C.char
		C.weft_portals_why(&why[0], C.uint(len(why)))
		return errors.New(C.GoString(&why[0]))
	case C.PTL_ARG_INVALID:
		return fault.Invalid("%s", invalid)
	case C.PTL_NO_INIT:
		return errInterfaceClosed
	case C.PTL_IN_USE:
		return fault.New(ErrInUse, "an operation or an unexpected header has it, or has used it up")
	case C.PTL_PT_IN_USE:
		return fault.New(ErrInUse, "the index has a portal")
	case C.PTL_PID_IN_USE:
		return fault.New(ErrInUse, "another process on this host has that PID")
	case C.PTL_PT_EQ_NEEDED:
		return fault.Invalid("flow control needs a queue")
	case C.PTL_NO_SPACE, C.PTL_PT_FULL, C.PTL_LIST_TOO_LONG:
		return fmt.Errorf("%w: see NI.Limits", ErrNoSpace)
	}
	return fmt.Errorf("error %d of Portals", result)
}

func wrap(op string, cause error) error { return fault.Wrap(op, fault.None, cause) }
