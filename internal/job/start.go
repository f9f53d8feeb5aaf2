package job

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// process is what lasts as long as the process. Package p2p makes one call of Start or End at a time.
var process struct {
	guest    bool   // other code initialised MPI
	signOff  func() // nil unless this rank has signed as the child of a spawn
	watching bool   // other code's MPI_Finalize will tell us
	failed   error  // why Start cannot be tried again
	deadline time.Duration
	traceDir string
	launcher launch.Launcher
	roll     *launch.Roll
	guard    atomic.Pointer[launch.Guard]
	finalize chan chan error // to the thread that initialised MPI
	ending   atomic.Bool     // Weft itself has called MPI_Finalize
}

// Guest reports whether other code has initialised MPI.
func Guest() bool { return process.guest }

// Roll returns the list of the ranks that run Weft, or nil if the launcher offers none.
func Roll() *launch.Roll { return process.roll }

// Start loads and initialises MPI, or joins it, and then calls open. If other code calls MPI_Finalize, stop runs first.
func Start(open func() error, stop func()) (err error) {
	if process.failed != nil {
		return process.failed
	}
	if err := cmp.Or(setting.Check(), watch.Start(), heap.Check()); err != nil {
		return err
	}
	profiles, err := outputDir(setting.Profile, "profiles")
	if err != nil {
		return err
	}
	if process.traceDir, err = outputDir(setting.Trace, "traces"); err != nil {
		return err
	}
	process.deadline, _ = setting.FinalizeTimeout.Get() // Check has seen to that
	if process.launcher = launch.Detect(); libmpi.World == 0 {
		if err := process.launcher.Load(); err != nil {
			return err
		}
	}
	switch started, ended, err := libmpi.Phase(); {
	case err != nil:
		return err
	case ended:
		return errors.New("MPI has been finalized, and cannot start again in this process")
	case started:
		process.guest = true
	default:
		if process.failed = initialise(); process.failed != nil {
			return process.failed
		}
	}
	if err = watchFinalize(stop); err == nil {
		err = open()
	}
	if err != nil {
		if !process.guest {
			process.failed = err
		}
		return err
	}
	process.guard.Store(process.launcher.StartGuard(true, guardIgnores()...))
	if profiles != "" {
		_, size, _, err := libmpi.CommShape(libmpi.World)
		if err != nil {
			return err
		}
		startProfiles(profiles, size)
	}
	if Level() < libmpi.Serialized {
		// Only this thread may call MPI. A goroutine that Go moved off it in the middle of a call could not finish that call.
		runtime.LockOSThread()
	}
	return launch.Claim()
}

// initialise starts MPI on a thread that is kept for MPI_Finalize.
func initialise() error {
	if err := process.launcher.CheckFamily(); err != nil {
		return err
	}
	process.roll, process.signOff = process.launcher.SignRoll(), process.launcher.SignAsChild()
	started := make(chan error)
	process.finalize = make(chan chan error)
	go func(finalize chan chan error) {
		// Never unlocked, and the goroutine never ends: libraries keep state in this thread until exit.
		runtime.LockOSThread()
		started <- libmpi.Init()
		for reply := range finalize {
			reply <- libmpi.Finalize()
		}
	}(process.finalize)
	if err := <-started; err != nil {
		return err
	}
	_, size, _, err := libmpi.CommShape(libmpi.World)
	if err != nil {
		return err
	}
	return process.launcher.CheckSize(size)
}

// watchFinalize adopts the thread level, and has stop called if the program's own C ends MPI. It does so only once.
func watchFinalize(stop func()) error {
	if process.watching {
		return nil
	}
	if err := AdoptLevel(libmpi.Multiple); err != nil {
		return err
	}
	if !process.guest && Level() < libmpi.Serialized {
		return fmt.Errorf("%s (%s) was built without thread support", libmpi.Version(), libmpi.Path())
	}
	err := libmpi.OnFinalize(func() {
		if !process.ending.Load() {
			WriteProfiles()
			stop()
			Dismiss()
		}
	})
	process.watching = err == nil
	return err
}
