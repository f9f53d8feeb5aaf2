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

// An Option adjusts [Init] or [Run].
type Option func(*settings)

type settings struct {
	shareCores, spareProcessor, direct, check bool
	stopOn                                    []os.Signal
}

// Direct promises that every rank of the job runs Weft and passes this option, or has WEFT_DIRECT=on, which means the same.
// The ranks of a host then exchange messages and run collectives through Weft's own shared memory, which is faster than
// MPI's, and go through MPI only to other hosts. All of MPI's rules still hold. If the ranks are found to differ, Init fails
// with [ErrMismatch].
//
// It applies to the world, and to every communicator that is made from that. It does not apply to one that comes from C,
// and so does nothing where other code has initialised MPI. [ToC] says what C may do with a direct communicator.
func Direct() Option { return func(s *settings) { s.direct = true } }

// Check turns on check mode, as WEFT_CHECK=on does, which finds the mistakes that MPI lets pass. Every rank must run Weft
// and ask for it. If only some ask, Init fails with [ErrMismatch]; in a mixed job (see [Init]), it warns that the mode is off.
//
// These become errors, which show each side's call with its file and line:
//   - ranks that disagree on a collective, or on its root, operation, element type or length ([ErrMismatch]);
//   - a message that is received as another type than it was sent as, unless one of the two is bytes ([ErrType]);
//   - a send buffer that is changed before its request has been waited for, and a buffer that overlaps that of a receive
//     in progress ([ErrInvalid]).
//
// A deadlock is reported once for the job, and ends it if nothing could release a wait. [Finalize] reports the messages that
// were never received and the requests that never completed. Every collective waits for all its ranks, as MPI allows, and a
// short message takes about three times as long. docs/checking.md has the details.
func Check() Option { return func(s *settings) { s.check = true } }

// Run calls main between [Init] and [Finalize]. The context ends when main returns.
//
// If main returns an error or panics, Run prints that with the rank and aborts the whole job, with exit
// status 1 or 2. It does the same when MPI cannot start or end. Otherwise it returns.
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

// Init starts MPI with MPI_THREAD_MULTIPLE and returns the communicator of all ranks. Most programs call
// [Run] instead.
//
// If other code in the process has initialised MPI, Init joins it. Weft then leaves the world's error
// handler as it is, and stops when that code calls MPI_Finalize. If requests or windows may be open then,
// call [Finalize] first: Weft polls for them, and MPICH can abort if a thread is polling as it finalizes.
// Below MPI_THREAD_MULTIPLE, requests advance only during calls to MPI. Below MPI_THREAD_SERIALIZED, Init locks its
// goroutine to the thread until [Finalize], and a call from any other goroutine fails with [ErrThread].
//
// Init also settles whether every rank runs Weft. A job counts as mixed if some rank does not, if other code has
// initialised MPI, or if the launcher gives no way to tell, as srun --mpi=pmi2 across hosts. In a mixed job Weft makes
// only the calls that a C rank would, and so hides fewer of the libraries' faults. docs/faults.md lists them.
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

// Self returns the communicator of this process alone, or nil if Weft is not running.
func Self() *Comm {
	_, self := p2p.Predefined()
	return opaque.Cast[Comm](self)
}

// Environ returns the process's environment without the variables that make it a rank of this job. Give it to a
// command, as [os/exec.Cmd.Env], that starts a job of its own with mpirun, or that is an MPI program in another language.
// A Weft program needs no such care: started by a rank that has called [Init], it runs as a job of one rank.
func Environ() []string { return launch.Environ() }

// Abort ends every rank of the job at once, and does not return. The launcher exits with the given status,
// or with 1 if that is outside 1 to 255. Under [Run], returning an error does the same and says why.
func Abort(code int) {
	if code < 1 || code > 255 {
		code = 1
	}
	job.Abort(code)
}

// Finalize closes every communicator, file, window and mesh, and ends MPI if [Init] started it. Any goroutine may
// call it. Receives that have not matched end with [ErrClosed]. It waits for the other ranks to end too.
// While a [Session] is open, it returns at once, and all this happens when the last one is closed.
//
// A rank that has failed should exit with a non-zero status instead, which makes the launcher end the job.
// So should one that gets an error from Finalize.
func Finalize() error { return p2p.Finalize() }
