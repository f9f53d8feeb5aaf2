// Package p2p implements package mpi without its type parameters: communicators, messages, requests and MPI's
// collectives. Windows and files use its communicators and its poller. One mutex, libmpi.Mutex, guards all of its state
// and every MPI call that does not block.
package p2p

import (
	"errors"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
)

// transition lets one Init or Finalize run at a time, and guards session.
var transition sync.Mutex

var session struct {
	world   *Comm // nil unless Weft is running
	self    *Comm
	unasked bool  // Import or a session has started Weft, or keeps it running, and Init has not been called since
	modes   Modes // with which it was started
}

// These are fixed while Weft runs.
var (
	maxTag    int
	worldSize int
)

// Modes is what a rank asks for. Each needs every rank to ask for it.
type Modes struct {
	Teams OpenTeams // if set, it asks for direct mode
	Check bool
}

// Init loads and starts MPI, or joins it, and returns the world.
func Init(modes Modes) (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	if session.world != nil && session.unasked {
		if had := session.modes; !job.Guest() && session.world.rank == 0 && (modes.Teams != nil && had.Teams == nil || modes.Check && !finding.Strict()) {
			job.Warn("mpi.Direct and mpi.Check do nothing once a session has started MPI; set %s=on or %s=on", setting.Direct.Name, setting.CheckMode.Name)
		}
		session.unasked, sessions.finalized = false, false
		return session.world, nil
	}
	if session.world != nil {
		return nil, fault.Wrap("Init", fault.None, errors.New("already called; pass the world around instead"))
	}
	session.unasked = false
	err := start(modes)
	return session.world, fault.Wrap("Init", fault.None, err)
}

// start sets session.world, unless it fails.
func start(modes Modes) error {
	var world *Comm
	err := job.Start(func() (err error) {
		if world, err = open(); err != nil {
			return err
		}
		if err = hearParents(); err != nil {
			return err
		}
		together, err := meet(world, modes)
		if err != nil || !setting.Trace.IsSet() {
			return err
		}
		if err = startTrace(world, together); err == nil {
			mu.Lock()
			defer mu.Unlock()
			observed = true
		}
		return err
	}, hostFinalizing)
	if err == nil {
		session.world, session.modes = world, modes
	}
	return err
}

// meet finds out whether all ranks run Weft, and sets up what is possible only if they do. It reports whether all of
// them are traced.
func meet(world *Comm, modes Modes) (traced bool, err error) {
	asked, _ := setting.CheckMode.Get() // job.Start has checked it
	w := wishes{direct: modes.Teams != nil, strict: modes.Check || asked, traced: setting.Trace.IsSet()}
	w.advisory = !w.strict && finding.Wanted() && !setting.CheckMode.IsSet() && job.Threaded()
	if tolerant && (w.direct || w.strict) && world.rank == 0 {
		job.Warn("direct mode and check mode are off, because this job is to outlive its ranks")
	}
	if tolerant {
		w = wishes{}
	}
	switch {
	case job.Guest(): // the world is the host program's
		if w.strict {
			job.Warn("check mode is off, because other code has initialised MPI")
		}
		return false, nil
	case (w.direct || w.strict) && !job.Threaded():
		return false, fault.New(errors.ErrUnsupported, "direct mode and check mode need MPI_THREAD_MULTIPLE, which %s has not granted", libmpi.Version())
	}
	all, agreed, err := agreeOnModes(world, w)
	if !all {
		return false, err
	}
	mu.Lock()
	allWeft = true
	mu.Unlock()
	replaceComparisons()
	libmpi.RaiseAttachLimit()
	if err = startTallies(); err == nil && w.direct && world.size > 1 {
		err = startDirect(world, modes.Teams)
	}
	if err == nil && (agreed.strict || agreed.advisory) {
		err = startChecks(world, agreed.strict)
	}
	return agreed.traced, err
}

// open makes the predefined communicators, and starts the poller.
func open() (world *Comm, err error) {
	mu.Lock()
	defer mu.Unlock()
	if maxTag, err = libmpi.MaxTag(); err != nil {
		return nil, err
	}
	tolerant = libmpi.FaultTolerance.Check() == nil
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
	worldSize, ending, world.named = world.size, false, true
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
