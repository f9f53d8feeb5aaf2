// Package setting declares each of Weft's environment variables once, and reads values as people type them. The flags
// of the weft command and of the examples use the same parsers.
//
// The C libraries read some of these variables without Go, in cgo/packet/settings.c, and must agree with this package.
package setting

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// All lists the variables in the order of their declarations.
var All []*Variable

// The variables. Each is read from the environment whenever it is asked for.
var (
	MPILibrary = declare("WEFT_MPI_LIB", "the path or soname of the MPI library", "the launcher's or the module's library")
	Launcher   = declare("WEFT_MPIRUN", "the launcher for tests and the doctor", "mpirun, or else mpiexec")

	FinalizeTimeout = typed("WEFT_FINALIZE_TIMEOUT", "how long MPI_Finalize may take", "30s", Duration(1, Forever))
	PeerTimeout     = typed("WEFT_PEER_TIMEOUT", "how long a rank on another host may be silent", "30s",
		Duration(100*time.Millisecond, 1000*time.Hour))
	Direct       = typed("WEFT_DIRECT", "whether every rank runs Weft, so that package mpi may bypass MPI within a host", "off", Switch)
	CheckMode    = typed("WEFT_CHECK", "whether to look for the mistakes that MPI lets pass", "off", Switch)
	SharedMemory = typed("WEFT_SHARED_MEMORY", "whether a mesh uses shared memory within a host", "on", Switch)
	Watchdog     = typed("WEFT_WATCHDOG", "when a rank prints what it is waiting for", "off", watchdog)
	Profile      = declare("WEFT_PROFILE", "the directory for each rank's CPU and heap profiles", "no profiles")
	Trace        = declare("WEFT_TRACE", "the directory for each rank's trace, which weft report reads", "no trace")

	FabricLibrary = declare("WEFT_OFI_LIB", "the path of libfabric", "libfabric.so.1")
	Provider      = declare("WEFT_OFI_PROVIDER", "libfabric's provider", "the best")
	Domain        = declare("WEFT_OFI_DOMAIN", "the provider's interface or adapter", "the provider's nearest")
	PortalsDir    = declare("WEFT_PORTALS_DIR", "where Portals keeps long addresses", "/dev/shm, where one is needed")
)

// Variable is an environment variable. One that is not part of a [Typed] holds a name or a path, which only the code
// that opens it can judge, and its Default is a description.
type Variable struct {
	Name, Help, Default string

	check func() error // nil if any text will do
}

func declare(name, help, fallback string) *Variable {
	v := &Variable{Name: name, Help: help, Default: fallback}
	All = append(All, v)
	return v
}

// Text returns the value without the white space around it, or "" if the variable is not set.
func (v *Variable) Text() string { return Trim(os.Getenv(v.Name)) }

// IsSet reports whether the user has given a value. A blank one does not count.
func (v *Variable) IsSet() bool { return v.Text() != "" }

// Check returns an error that names the variable if its value is bad.
func (v *Variable) Check() error {
	if v.check == nil {
		return nil
	}
	return v.check()
}

// Check returns an error that names every variable whose value is bad. Its cause is fault.ErrInvalid.
func Check() error {
	var errs []error
	for _, v := range All {
		errs = append(errs, v.Check())
	}
	return errors.Join(errs...)
}

// Typed is a variable whose text stands for a T.
type Typed[T any] struct {
	*Variable
	parse Parser[T]
}

func typed[T any](name, help, fallback string, parse Parser[T]) Typed[T] {
	t := Typed[T]{declare(name, help, fallback), parse}
	t.check = func() error {
		_, err := t.Get()
		return err
	}
	return t
}

// Get returns the value, or the default if the variable is not set.
func (t Typed[T]) Get() (T, error) {
	value, err := t.parse(cmp.Or(t.Text(), t.Default))
	if err != nil {
		err = fault.Invalid("%s is %q, %v", t.Name, t.Text(), err)
	}
	return value, err
}

// Watch is what WEFT_WATCHDOG asks for.
type Watch struct {
	On    bool
	Limit time.Duration // the longest wait that goes unreported, or 0 to report only on a signal
}

func watchdog(text string) (Watch, error) {
	if limit, err := Duration(0, Forever)(text); err == nil && (limit == 0 || limit >= time.Millisecond) {
		return Watch{limit > 0, limit}, nil
	}
	if strings.EqualFold(text, "signal") {
		return Watch{On: true}, nil
	}
	switch on, err := Switch(text); {
	case err != nil:
		return Watch{}, fmt.Errorf("not on, off, signal or a duration from 1ms up, such as 30s%s", doubt(text))
	case on:
		return Watch{true, 30 * time.Second}, nil
	}
	return Watch{}, nil
}
