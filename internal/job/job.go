// Package job starts, joins, ends and aborts the MPI job. It also knows which threads may call MPI, and how to warn the
// user when other ranks keep this one waiting. It catches the signals that ask the job to stop, and takes each rank's
// profiles.
package job

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// level is the libmpi.Level at which Weft uses MPI.
var level atomic.Int32

// AdoptLevel makes Weft use MPI at the level that the library has granted, or at most if that is lower.
func AdoptLevel(most libmpi.Level) error {
	granted, err := libmpi.AdoptThreadLevel(most)
	level.Store(int32(granted))
	return err
}

// Threaded reports whether any goroutine may call MPI at any time.
func Threaded() bool { return Level() == libmpi.Multiple }

// Level returns the thread level.
func Level() libmpi.Level { return libmpi.Level(level.Load()) }

// CheckThread fails on a thread that may not call MPI, for callers that could not undo a failed call.
func CheckThread() error {
	if Level() >= libmpi.Serialized {
		return nil
	}
	_, _, err := libmpi.Phase()
	return err
}

// Warn writes a line to standard error. It is for the few moments when no error can be returned.
func Warn(format string, args ...any) {
	who := fmt.Sprintf("weft: rank %d: ", fault.Rank()) // with which each of Weft's errors in the text begins too
	fmt.Fprintln(os.Stderr, who+strings.ReplaceAll(fmt.Sprintf(format, args...), who, ""))
}
