// Package libmpi is the Go face of cgo/mpi: one function for each call, with no state of its own beyond
// handles that it keeps for reuse. Its callers check the arguments, and keep buffers pinned for as long as MPI holds them.
package libmpi

/*
#cgo CFLAGS: -I${SRCDIR}/../../cgo/mpi
#include "weft_mpi.h"

extern void weft_go_finalizing(void);
*/
import "C"

import (
	"errors"
	"strings"

	_ "github.com/weft-hpc/weft/cgo/mpi" // the C objects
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

// The thread levels.
const (
	Single     Level = C.WEFT_SINGLE
	Funneled   Level = C.WEFT_FUNNELED
	Serialized Level = C.WEFT_SERIALIZED
	Multiple   Level = C.WEFT_MULTIPLE
)

type text [C.WEFT_MAX_TEXT]C.char

func (t *text) String() string { return C.GoString(&t[0]) }

// cString returns s in memory that is good for the length of a call.
func cString(s string) *C.char { return address(append([]byte(s), 0)) }

func made(r C.weft_result) (Handle, error) { return Handle(r.handle), check(r.err) }

func flag(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

func predefined(name string) Handle { return Handle(C.weft_mpi_predefined(cString(name)).handle) }

// Resident returns the path of the MPI library that the process has already, or "".
func Resident() string { return C.GoString(C.weft_mpi_resident()) }

// Open loads a library that MPI will look for among the process's symbols.
func Open(path string) error {
	var why text
	if C.weft_open_library(cString(path), 1, &why[0]) == nil {
		return errors.New(why.String())
	}
	return nil
}

// Load loads the MPI library at path.
func Load(path string) error {
	var why text
	if C.weft_mpi_load(cString(path), &why[0]) != 0 {
		return errors.New(why.String())
	}
	World, Self = predefined("COMM_WORLD"), predefined("COMM_SELF")
	loadTypes()
	return readVersion()
}

// CanReadProcesses reports whether the system call that reads another process's memory is allowed.
func CanReadProcesses() bool { return C.weft_can_read_processes() != 0 }

// Path returns the file of the loaded library.
func Path() string { return C.GoString(C.weft_mpi_path()) }

// About describes a library.
type About struct {
	Name         string // such as "MPICH Version: 4.0.2"
	Major, Minor int    // of the standard
	HandleSize   int
	openMPI      bool
	details      string // all that it says of itself
}

var about About

// Library describes the library that was loaded.
func Library() About { return about }

// Version returns the library's name and version.
func Version() string { return about.Name }

func readVersion() error {
	var t text
	r := C.weft_mpi_version(&t[0])
	first, _, _ := strings.Cut(t.String(), "\n")
	first, _, _ = strings.Cut(first, ",")
	openMPI := C.weft_mpi_has_openmpi_abi() != 0 || strings.HasPrefix(first, "Open MPI")
	about = About{strings.Join(strings.Fields(first), " "), int(r.source), int(r.tag), int(r.value), openMPI, t.String()}
	findFaults()
	return check(r.err)
}

// ProcessorName returns the library's name for this host.
func ProcessorName() (string, error) {
	var t text
	err := failure(C.weft_mpi_processor_name(&t[0]))
	return t.String(), err
}

// IsOpenMPI reports whether the library is Open MPI, under either of its ABIs, or a vendor's build of it.
func IsOpenMPI() bool { return about.openMPI }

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
		syncHeartbeats()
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
func weft_go_finalizing() {
	finalizing() // which closes meshes and windows, and so still needs pings to be answered
	stopHeartbeats()
}

// Finalize ends MPI. It must run on the thread that ran Init.
func Finalize() error { return failure(C.weft_mpi_finalize()) }

// Abort ends the job.
func Abort(code int) error { return failure(C.weft_mpi_abort(C.int(code))) }

// MaxTag returns the greatest tag.
func MaxTag() (int, error) {
	r := C.weft_mpi_max_tag()
	return int(r.value), check(r.err)
}
