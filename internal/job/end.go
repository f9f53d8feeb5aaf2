package job

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
)

// profileLimit is how long an abort waits for this rank's profiles to be written.
const profileLimit = 5 * time.Second

// Deadline returns how long MPI_Finalize may take.
func Deadline() time.Duration { return process.deadline }

// Dismiss lets the process exit without that counting as a failure of the job.
func Dismiss() {
	if process.guard.Swap(nil).Dismiss(); process.signOff != nil && !aborting.Load() {
		process.signOff()
	}
}

var aborting atomic.Bool

// End calls MPI_Finalize. together says that all ranks are known to have come this far.
func End(together bool) error {
	process.ending.Store(true)
	reply := make(chan error, 1)
	process.finalize <- reply
	if !together && !setting.FinalizeTimeout.IsSet() {
		return <-reply // it may rightly wait for a slow rank
	}
	select {
	case err := <-reply:
		return err
	case <-time.After(process.deadline):
		return fmt.Errorf("MPI_Finalize has not returned after %v (%s): %w", process.deadline, setting.FinalizeTimeout.Name, os.ErrDeadlineExceeded)
	}
}

// Abort ends every rank of the job, and does not return.
func Abort(code int) {
	aborting.Store(true)
	written := make(chan struct{})
	go func() {
		defer close(written)
		WriteProfiles()
	}()
	select {
	case <-written:
	case <-time.After(profileLimit):
	}
	time.AfterFunc(3*time.Second, func() { os.Exit(code) }) // MPI_Abort can block on a lock, or on the launcher
	// A launcher that is told to abort may drop output that it has not yet forwarded.
	time.Sleep(100 * time.Millisecond)
	var started, ended bool
	var err error
	if libmpi.World != 0 {
		started, ended, err = libmpi.Phase()
	}
	switch {
	case err != nil || ended:
	case started:
		Dismiss()              // or else the guard would report the exit once more
		_ = libmpi.Abort(code) // exiting is the fallback
	default: // the other ranks may be waiting in MPI_Init
		launch.Detect().StartGuard(false)
	}
	os.Exit(code)
}
