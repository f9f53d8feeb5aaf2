package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
)

// ErrLibrary is the cause when the library reports an error that has no cause of its own.
var ErrLibrary = errors.New("MPI")

// causes gives the error classes that stand for a cause which callers can test for.
var causes = map[string]error{
	"MPI_ERR_TRUNCATE":     fault.ErrTruncated,
	"MPI_ERR_PROC_FAILED":  fault.ErrDied,
	"MPI_ERR_REVOKED":      fault.ErrRevoked,
	"MPI_ERR_NO_SUCH_FILE": fs.ErrNotExist,
	"MPI_ERR_FILE_EXISTS":  fs.ErrExist,
	"MPI_ERR_ACCESS":       fs.ErrPermission,
	"MPI_ERR_READ_ONLY":    fs.ErrPermission,
	"MPI_ERR_NO_SPACE":     syscall.ENOSPC,
	"MPI_ERR_QUOTA":        syscall.EDQUOT,
}

func failure(r C.weft_result) error { return check(r.err) }

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	return explain(code)
}

// Explain returns the error for one of the library's codes, or nil for success.
func Explain(code int32) error { return check(C.int(code)) }

func explain(code C.int) error {
	switch code {
	case C.WEFT_ETHREAD:
		return fault.ErrThread
	case C.WEFT_ENOMEM:
		return errors.New("out of memory")
	case C.WEFT_EHANDLE:
		return fault.Invalid("the value is not a communicator of %s", Version())
	case C.WEFT_EMISSING:
		return fmt.Errorf("%w: %s lacks the function", errors.ErrUnsupported, Version())
	case C.WEFT_ENOFILES:
		return fmt.Errorf("%w: %s was built without MPI-IO", errors.ErrUnsupported, Version())
	}
	var t text
	r := C.weft_mpi_error_text(code, &t[0])
	if r.err != 0 {
		return fault.Classed("MPI_ERR_UNKNOWN", fmt.Errorf("%w: error %d", ErrLibrary, code))
	}
	class := C.GoString(r.base)
	if cause := causes[class]; cause != nil {
		return fault.Classed(class, cause)
	}
	// MPICH writes a stack of lines, whose first names the class and whose last names the cause.
	lines := strings.Split(strings.TrimSpace(t.String()), "\n")
	message := strings.TrimSuffix(lines[0], ", error stack:")
	if len(lines) > 1 {
		_, cause, _ := strings.Cut(lines[len(lines)-1], ": ")
		message += ": " + cause
	}
	return fault.Classed(class, fmt.Errorf("%w: %s", ErrLibrary, message))
}
