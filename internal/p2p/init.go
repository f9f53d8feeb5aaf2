// Package p2p implements package mpi without its type parameters: communicators, messages, requests and MPI's
// collectives. Windows and files use its communicators and its poller. One mutex, libmpi.Mutex, guards all of its state
// and every MPI call that does not block.
package p2p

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
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// transition lets one Init or Finalize run at a time, and guards session.
var transition sync.Mutex

var session struct {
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

// These are fixed while Weft runs.
var (
	maxTag    int
	worldSize int
)

// Init loads and starts MPI, or joins it, and returns the world.
func Init() (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	if session.world != nil && session.unasked {
		session.unasked = false
		return session.world, nil
	}
	if session.world != nil {
		return nil, fault.Wrap("Init", fault.None, errors.New("already called; pass the world around instead"))
	}
	world, err := start()
	session.world, session.unasked = world, false
	return world, fault.Wrap("Init", fault.None, err)
}

func start() (world *Comm, err error) {
	if session.failed != nil {
		return nil, session.failed
	}
	if err := setting.Check(); err != nil {
		return nil, err
	}
	if session.deadline, err = setting.FinalizeTimeout.Get(); err != nil {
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
		session.failed = err
	}
	if err != nil {
		return nil, err
	}
	if world, err = open(); err != nil {
		return nil, err
	}
	if session.roll != nil {
		verdict, err := callRoll(world, session.roll)
		if session.failed = err; err != nil {
			return nil, err
		}
		mu.Lock()
		allWeft = verdict
		mu.Unlock()
	}
	if allWeft {
		replaceComparisons()
		libmpi.RaiseAttachLimit()
		if session.failed = startTallies(); session.failed != nil {
			return nil, session.failed
		}
	}
	session.guard = launcher.StartGuard(true)
	if job.Level() < libmpi.Serialized {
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
	session.roll = launcher.SignRoll()
	started := make(chan error)
	session.finalize = make(chan chan error)
	go func(finalize chan chan error) {
		// Never unlocked, and the goroutine never ends: libraries keep state in this thread until exit.
		runtime.LockOSThread()
		started <- libmpi.Init()
		for reply := range finalize {
			reply <- libmpi.Finalize()
		}
	}(session.finalize)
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
	session.watching = true
	if err = job.AdoptLevel(libmpi.Multiple); err == nil && job.Level() < libmpi.Serialized {
		err = fmt.Errorf("%s (%s) was built without thread support", libmpi.Version(), libmpi.Path())
	}
	return err
}

func join() (err error) {
	session.guest = true
	if session.watching {
		return nil
	}
	if err = job.AdoptLevel(libmpi.Multiple); err != nil {
		return err
	}
	err = libmpi.OnFinalize(hostFinalizing)
	session.watching = err == nil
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
	if session.self, err = adoptPredefined(libmpi.Self); err != nil {
		return nil, err
	}
	if err := startServing(); err != nil {
		return nil, err
	}
	worldSize = world.size
	fault.SetRank(world.rank)
	if job.Threaded() {
		startPoller()
	}
	return world, nil
}

// Predefined returns the world and the communicator of this process alone. They are nil unless Weft is running.
func Predefined() (world, self *Comm) {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return nil, nil
	}
	return session.world, session.self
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
			session.guard.Dismiss() // which would report the exit once more
		}
		_ = libmpi.Abort(code) // exiting is the fallback
	default: // the other ranks may be waiting in MPI_Init
		launch.Detect().StartGuard(false)
	}
	os.Exit(code)
}
