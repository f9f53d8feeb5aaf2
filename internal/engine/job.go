// Package engine implements package mpi without its type parameters, and lends its communicators, requests
// and progress to package rma. One mutex guards all of its state, and every MPI call that does not block.
package engine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// transition lets one Init or Finalize run at a time, and guards job.
var transition sync.Mutex

var job struct {
	world    *Comm // nil unless Weft is running
	self     *Comm
	unasked  bool          // Import has joined MPI, and Init has not been called since
	guest    bool          // other code initialised MPI
	watching bool          // other code's MPI_Finalize will tell us
	failed   error         // why Init cannot be tried again
	deadline time.Duration // of MPI_Finalize
	roll     *launch.Roll
	guard    *launch.Guard
	finalize chan chan error // to the thread that initialised MPI
	ending   atomic.Bool     // Weft itself has called MPI_Finalize; read without the lock
}

// level is the libmpi.Level at which Weft uses MPI.
var level atomic.Int32

func adoptLevel(most libmpi.Level) error {
	granted, err := libmpi.AdoptThreadLevel(most)
	level.Store(int32(granted))
	return err
}

// Threaded reports whether any goroutine may call MPI at any time.
func Threaded() bool { return Level() == libmpi.Multiple }

// Level returns the thread level.
func Level() libmpi.Level { return libmpi.Level(level.Load()) }

// checkThread fails on a thread that may not call MPI, for callers that could not undo a failed call.
func checkThread() error {
	if Level() >= libmpi.Serialized {
		return nil
	}
	_, _, err := libmpi.Phase()
	return err
}

// These are fixed while Weft runs.
var (
	maxTag    int
	worldSize int
)

// Init loads and starts MPI, or joins it, and returns the world.
func Init() (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	if job.world != nil && job.unasked {
		job.unasked = false
		return job.world, nil
	}
	if job.world != nil {
		return nil, fault.Wrap("Init", fault.None, errors.New("already called; pass the world around instead"))
	}
	world, err := start()
	job.world, job.unasked = world, false
	return world, fault.Wrap("Init", fault.None, err)
}

func start() (world *Comm, err error) {
	if job.failed != nil {
		return nil, job.failed
	}
	if err := setting.Check(); err != nil {
		return nil, err
	}
	if job.deadline, err = setting.FinalizeTimeout.Get(); err != nil {
		return nil, err
	}
	if err := watch.Start(); err != nil {
		return nil, err
	}
	if err := heap.Check(); err != nil {
		return nil, err
	}
	launcher := launch.Detect()
	if libmpi.World == 0 {
		if err := launcher.Load(); err != nil {
			return nil, err
		}
	}
	started, ended, err := libmpi.Phase()
	switch {
	case err != nil:
		return nil, err
	case ended:
		return nil, errors.New("MPI has been finalized, and cannot start again in this process")
	case started:
		err = join()
	default:
		err = own(launcher)
		job.failed = err
	}
	if err != nil {
		return nil, err
	}
	if world, err = open(); err != nil {
		return nil, err
	}
	if job.roll != nil {
		verdict, err := callRoll(world, job.roll)
		if job.failed = err; err != nil {
			return nil, err
		}
		mu.Lock()
		allWeft = verdict
		mu.Unlock()
	}
	if allWeft {
		replaceComparisons()
		libmpi.RaiseAttachLimit()
		if job.failed = startTallies(); job.failed != nil {
			return nil, job.failed
		}
	}
	job.guard = launcher.StartGuard(true)
	if Level() < libmpi.Serialized {
		// Only this thread may call MPI. A goroutine that Go moved off it in the middle of a call could not finish that call.
		runtime.LockOSThread()
	}
	return world, launch.Claim()
}

// own initialises MPI on a thread that is kept for MPI_Finalize.
func own(launcher launch.Launcher) error {
	if err := launcher.CheckFamily(); err != nil {
		return err
	}
	job.roll = launcher.SignRoll()
	started := make(chan error)
	job.finalize = make(chan chan error)
	go func(finalize chan chan error) {
		// Never unlocked, and the goroutine never ends: libraries keep state in this thread until exit.
		runtime.LockOSThread()
		started <- libmpi.Init()
		for reply := range finalize {
			reply <- libmpi.Finalize()
		}
	}(job.finalize)
	if err := <-started; err != nil {
		return err
	}
	_, size, _, err := libmpi.CommShape(libmpi.World)
	if err != nil {
		return err
	}
	if err := launcher.CheckSize(size); err != nil {
		return err
	}
	if err := libmpi.OnFinalize(hostFinalizing); err != nil { // the program's own C may end MPI
		return err
	}
	job.watching = true
	if err = adoptLevel(libmpi.Multiple); err == nil && Level() < libmpi.Serialized {
		err = fmt.Errorf("%s (%s) was built without thread support", libmpi.Version(), libmpi.Path())
	}
	return err
}

func join() (err error) {
	job.guest = true
	if job.watching {
		return nil
	}
	if err = adoptLevel(libmpi.Multiple); err != nil {
		return err
	}
	err = libmpi.OnFinalize(hostFinalizing)
	job.watching = err == nil
	return err
}

func open() (world *Comm, err error) {
	mu.Lock()
	defer mu.Unlock()
	if maxTag, err = libmpi.MaxTag(); err != nil {
		return nil, err
	}
	if placements == nil { // or else Weft has joined this MPI before
		if err := errors.Join(findReplacements(), findPlacements()); err != nil {
			return nil, err
		}
	}
	if world, err = adoptPredefined(libmpi.World); err != nil {
		return nil, err
	}
	if job.self, err = adoptPredefined(libmpi.Self); err != nil {
		return nil, err
	}
	worldSize = world.size
	fault.SetRank(world.rank)
	if Threaded() {
		startPoller()
	}
	return world, nil
}

// Predefined returns the world and the communicator of this process alone. They are nil unless Weft is running.
func Predefined() (world, self *Comm) {
	transition.Lock()
	defer transition.Unlock()
	if job.world == nil {
		return nil, nil
	}
	return job.world, job.self
}

// Abort ends every rank of the job, and does not return.
func Abort(code int) {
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
		if transition.TryLock() {
			job.guard.Dismiss() // which would report the exit once more
		}
		_ = libmpi.Abort(code) // exiting is the fallback
	default: // the other ranks may be waiting in MPI_Init
		launch.Detect().StartGuard(false)
	}
	os.Exit(code)
}

// Warn writes a line to standard error. It is for the few moments when no error can be returned.
func Warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "weft: rank %d: %s\n", fault.Rank(), fmt.Sprintf(format, args...))
}
