// Package native is the Go face of cgo/mpi: one function for each call, with no checks and no state of its
// own beyond the predefined handles. Its callers keep buffers pinned for as long as MPI holds them.
package native

/*
#cgo CFLAGS: -I${SRCDIR}/../../cgo/mpi
#include <stdlib.h>
#include "weft_mpi.h"

extern void weft_go_finalizing(void);
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/mpi" // the C objects
	"github.com/weft-hpc/weft/internal/fault"
)

// Handle is an MPI handle of any kind. The null handle is 0.
type Handle uintptr

// The predefined communicators, once a library is loaded.
var (
	World Handle
	Self  Handle
)

// Level is a thread level.
type Level int

// The thread levels that callers tell apart.
const (
	Serialized Level = C.WEFT_SERIALIZED
	Multiple   Level = C.WEFT_MULTIPLE
)

// ErrThread is the cause when the host program's thread level forbids a call.
var ErrThread = errors.New("MPI was initialised below MPI_THREAD_SERIALIZED, so only the thread that initialised it may make this call")

type text [C.WEFT_MAX_TEXT]C.char

func (t *text) String() string { return C.GoString(&t[0]) }

func failure(r C.weft_result) error { return check(r.err) }

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	return explain(code)
}

func explain(code C.int) error {
	switch code {
	case C.WEFT_ETHREAD:
		return ErrThread
	case C.WEFT_ENOMEM:
		return errors.New("out of memory")
	}
	var t text
	r := C.weft_mpi_error_text(code, &t[0])
	switch {
	case r.err != 0:
		return fmt.Errorf("MPI error %d", code)
	case r.flag != 0:
		return fault.ErrTruncated
	}
	// MPICH writes a stack of lines, whose first names the class and whose last names the cause.
	lines := strings.Split(strings.TrimSpace(t.String()), "\n")
	message := strings.TrimSuffix(lines[0], ", error stack:")
	if len(lines) > 1 {
		_, cause, _ := strings.Cut(lines[len(lines)-1], ": ")
		message += ": " + cause
	}
	return errors.New("MPI: " + message)
}

func made(r C.weft_result) (Handle, error) { return Handle(r.handle), check(r.err) }

func flag(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

func predefined(name string) Handle {
	c := C.CString(name)
	defer C.free(unsafe.Pointer(c))
	return Handle(C.weft_mpi_predefined(c).handle)
}

// Load loads the library at path, or takes the one that the process has already if path is empty.
func Load(path string) error {
	var c *C.char
	if path != "" {
		c = C.CString(path)
		defer C.free(unsafe.Pointer(c))
	}
	var why text
	if C.weft_mpi_load(c, &why[0]) != 0 {
		return errors.New(why.String())
	}
	World, Self = predefined("COMM_WORLD"), predefined("COMM_SELF")
	version = readVersion()
	loadTypes()
	return nil
}

// CanReadProcesses reports whether the system call that reads another process's memory is allowed.
func CanReadProcesses() bool { return C.weft_can_read_processes() != 0 }

// Path returns the file of the loaded library.
func Path() string { return C.GoString(C.weft_mpi_path()) }

var version string

// Version returns the library's name and version, such as "MPICH Version: 4.0.2".
func Version() string { return version }

func readVersion() string {
	var t text
	if err := failure(C.weft_mpi_version(&t[0])); err != nil {
		return err.Error()
	}
	first, _, _ := strings.Cut(t.String(), "\n")
	first, _, _ = strings.Cut(first, ",")
	return strings.Join(strings.Fields(first), " ")
}

// IsOpenMPI reports whether the library is Open MPI, whatever its ABI.
func IsOpenMPI() bool { return strings.HasPrefix(Version(), "Open MPI") }

// Phase reports whether the process has initialised MPI, and whether it has finalized it.
func Phase() (started, ended bool, err error) {
	r := C.weft_mpi_phase()
	return r.value != C.WEFT_FRESH, r.value == C.WEFT_FINALIZED, check(r.err)
}

// Init starts MPI, and makes errors return.
func Init() error { return failure(C.weft_mpi_init()) }

// AdoptThreadLevel returns the thread level, or most if that is lower, and makes every later call keep to it.
func AdoptThreadLevel(most Level) (Level, error) {
	r := C.weft_mpi_thread_level()
	level := min(Level(r.value), most)
	if r.err == 0 {
		C.weft_mpi_restrict(C.int(level))
	}
	return level, check(r.err)
}

var finalizing func()

// OnFinalize has f called when the host program enters MPI_Finalize.
func OnFinalize(f func()) error {
	finalizing = f
	return failure(C.weft_mpi_on_finalize((*C.weft_notify_fn)(C.weft_go_finalizing)))
}

//export weft_go_finalizing
func weft_go_finalizing() { finalizing() }

// Finalize ends MPI. It must run on the thread that ran Init.
func Finalize() error { return failure(C.weft_mpi_finalize()) }

// Abort ends the job.
func Abort(code int) error { return failure(C.weft_mpi_abort(C.int(code))) }

// MaxTag returns the greatest tag.
func MaxTag() (int, error) {
	r := C.weft_mpi_max_tag()
	return int(r.value), check(r.err)
}
