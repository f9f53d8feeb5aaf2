package job

import (
	"errors"
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
)

// stallAfter is how long a collective Close waits for the other ranks before it says so.
const stallAfter = 5 * time.Second

// BeginClose guards a Close that waits for a number of ranks, until done is called. Deferred on a rank that is
// failing, such a call would otherwise hang in silence.
func BeginClose(op, kind, name string, ranks int) (done func() bool, err error) {
	if err = CheckThread(); ranks > 1 && panicking() {
		err = errors.New("left open during a panic, since the other ranks may never close it")
	}
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	return time.AfterFunc(stallAfter, func() {
		Warn("%s has waited %v for the other ranks to close %s %q too. "+
			"If this rank is failing, a deferred Close is keeping its error from ending the job: "+
			"close %[3]ss only on success, or leave them to mpi.Run.", op, stallAfter, kind, name)
	}).Stop, nil
}

// panicking reports whether the caller runs as a deferred call of a panic or of runtime.Goexit.
func panicking() bool {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		frame, more := frames.Next()
		if frame.Function == "runtime.gopanic" || frame.Function == "runtime.Goexit" {
			return true
		}
		if !more {
			return false
		}
	}
}
