package mpi

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/weft-hpc/weft/internal/collective"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// Option is an optional argument of [Init] or [Run].
type Option func(*settings)

type settings struct {
	shareCores, spareProcessor, direct, check bool
	stopOn                                    []os.Signal
}

// Direct turns on direct mode, as WEFT_DIRECT=on does. The ranks of a host then exchange messages and run collectives
// through Weft's own shared memory, which is usually faster than MPI's. They use MPI only to reach other hosts. All of
// MPI's rules still hold.
//
// Every rank of the job must run Weft and ask for direct mode. If Init finds that some do not, it fails with
// [ErrMismatch].
//
// The mode applies to the world, and to every communicator that is created from it. It does not apply to a communicator
// from [FromC], and the option does nothing if other code has initialised MPI. [ToC] says what C code may do with a
// communicator in direct mode.
func Direct() Option { return func(s *settings) { s.direct = true } }

// Check turns on check mode, as WEFT_CHECK=on does. That mode finds mistakes that MPI does not report. Every rank must
// run Weft and ask for it. If only some ask, Init fails with [ErrMismatch]. In a mixed job (see [Init]), Init warns
// that the mode is off, or fails after WEFT_PEER_TIMEOUT if the launcher cannot tell which ranks run Weft.
//
// These mistakes become errors, which show the call on each side with its file and line:
//   - ranks that disagree on a collective, or on its root, operation, element type or length ([ErrMismatch]);
//   - a message that is sent as one type and received as another, unless one of the two is bytes ([ErrType]);
//   - a send buffer that is changed before its request has been waited for, and a buffer that overlaps that of a
//     receive in progress ([ErrInvalid]).
//
// A deadlock is reported once for the whole job, and ends the job if nothing could release any of the waits. [Finalize]
// reports the messages that were never received and the requests that never completed.
//
// In check mode every collective waits for all its ranks, as MPI allows, and a short message takes about three times as
// long. docs/checking.md has the details.
func Check() Option { return func(s *settings) { s.check = true } }

// Run calls [Init], then main with the communicator of all ranks, and then [Finalize]. The context that main gets is
// cancelled when main returns.
//
// If main returns an error, Run prints it with the rank, and aborts the whole job with exit status 1. It does the same
// if Init or Finalize fails. If main panics, Run prints the stack too, and the status is 2. So Run returns only if this
// rank has succeeded.
func Run(main func(ctx context.Context, world *Comm) error, opts ...Option) {
	world, err := Init(opts...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		job.Abort(1)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watch.Endless(ctx)
	returned := false
	defer func() {
		if returned {
			return
		}
		if p := recover(); p != nil {
			job.Warn("panic: %v\n\n%s", p, debug.Stack())
		} else {
			job.Warn("main called runtime.Goexit\n\n%s", debug.Stack())
		}
		job.Abort(2)
	}()

	if err = main(ctx, world); err == nil {
		cancel()
		if Self() != nil { // unless main has called it
			err = Finalize()
		}
	}
	returned = true
	if err == nil {
		return
	}
	if _, named := err.(*Error); named { //nolint:errorlint // only then does the text start with the rank
		fmt.Fprintln(os.Stderr, err)
	} else {
		job.Warn("%v", err)
	}
	job.Abort(1)
}

// Init starts MPI with MPI_THREAD_MULTIPLE, and returns the communicator of all ranks, which is MPI_COMM_WORLD and is
// called the world here. Every rank calls it once, and calls [Finalize] at the end. Most programs call [Run] instead.
//
// If other code in the process has already initialised MPI, Init uses that MPI. Weft then leaves the world's error
// handler as it is, and stops when that code calls MPI_Finalize. If requests or windows may still be open at that
// point, call Finalize first: Weft polls for them, and MPICH can abort if a thread polls during MPI_Finalize.
//
// The other code may have chosen a lower thread level. Below MPI_THREAD_MULTIPLE, requests make progress only during
// calls to MPI. Below MPI_THREAD_SERIALIZED, Init locks the calling goroutine to its thread until Finalize, and a call
// from any other goroutine fails with [ErrThread].
//
// Init also finds out whether every rank runs Weft. A job counts as mixed if some rank does not, if other code has
// initialised MPI, or if the launcher gives no way to tell, as with srun --mpi=pmi2 across hosts. In a mixed job, Weft
// makes only the calls that a rank written in C would make, and so works around fewer of the libraries' bugs.
// docs/faults.md lists them.
func Init(opts ...Option) (*Comm, error) {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	if err := s.setProcessors(); err != nil {
		return nil, err
	}
	var world *Comm
	err := job.StopOn(s.stopOn, func() (err error) {
		world, err = comm(p2p.Init(s.modes()))
		return err
	})
	return world, err
}

func (s settings) modes() p2p.Modes {
	modes := p2p.Modes{Check: s.check}
	if on, _ := setting.Direct.Get(); on || s.direct { // package p2p reports a bad value
		modes.Teams = collective.OpenHost
	}
	return modes
}

// Self returns MPI_COMM_SELF, the communicator of this process alone. It returns nil if MPI is not running, as before
// [Init] and after [Finalize].
func Self() *Comm {
	_, self := p2p.Predefined()
	return opaque.Cast[Comm](self)
}

// Environ returns the process's environment without the variables that make it a rank of this job. Use it as
// [os/exec.Cmd.Env] for a command that starts its own job with mpirun, or that is an MPI program in another language. A
// Weft program does not need that: if a rank starts one after [Init], it runs as a job of one rank.
func Environ() []string { return launch.Environ() }

// Abort ends every rank of the job at once, as MPI_Abort does, and does not return. The launcher exits with status
// code, or with 1 if code is outside 1 to 255. Under [Run], return an error instead, which also aborts the job and
// prints the reason.
func Abort(code int) {
	if code < 1 || code > 255 {
		code = 1
	}
	job.Abort(code)
}

// Finalize closes every communicator and file, and the windows and meshes of package rma. It then calls MPI_Finalize,
// unless other code initialised MPI. It waits for the other ranks to finalize too. Any goroutine may call it. Receives
// that have not matched a message end with [ErrClosed].
//
// If a [Session] is open, Finalize returns at once, and all this happens when the last session is closed.
//
// A rank that has failed should not call Finalize. It should exit with a non-zero status, which makes the launcher end
// the job. So should a rank that gets an error from Finalize.
func Finalize() error { return p2p.Finalize() }
