// Package p2p implements package mpi without its type parameters: communicators, messages, requests and MPI's
// collectives. Windows and files use its communicators and its poller. One mutex, libmpi.Mutex, guards all of its state
// and every MPI call that does not block.
package p2p

import (
	"errors"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// transition lets one Init or Finalize run at a time, and guards session.
var transition sync.Mutex

var session struct {
	world   *Comm // nil unless Weft is running
	self    *Comm
	unasked bool // Import has joined MPI, and Init has not been called since
}

// These are fixed while Weft runs.
var (
	maxTag    int
	worldSize int
)

// Init loads and starts MPI, or joins it, and returns the world. With teams, it asks for direct mode.
func Init(teams OpenTeams) (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	if session.world != nil && session.unasked {
		session.unasked = false
		return session.world, nil
	}
	if session.world != nil {
		return nil, fault.Wrap("Init", fault.None, errors.New("already called; pass the world around instead"))
	}
	session.unasked = false
	err := start(teams)
	return session.world, fault.Wrap("Init", fault.None, err)
}

// start sets session.world, unless it fails.
func start(teams OpenTeams) error {
	var world *Comm
	err := job.Start(func() (err error) {
		if world, err = open(); err != nil {
			return err
		}
		return meet(world, teams)
	}, hostFinalizing)
	if err == nil {
		session.world = world
	}
	return err
}

// meet finds out whether all ranks run Weft, and sets up what is possible only if they do.
func meet(world *Comm, teams OpenTeams) error {
	if job.Guest() { // the world is the host program's
		return nil
	}
	if teams != nil && !job.Threaded() {
		return fault.New(errors.ErrUnsupported, "direct mode needs MPI_THREAD_MULTIPLE, which %s has not granted", libmpi.Version())
	}
	if all, err := agreeOnMode(world, teams != nil); !all {
		return err
	}
	mu.Lock()
	allWeft = true
	mu.Unlock()
	replaceComparisons()
	libmpi.RaiseAttachLimit()
	if err := startTallies(); err != nil || teams == nil || world.size == 1 {
		return err
	}
	return startDirect(world, teams)
}

// open makes the predefined communicators, and starts the poller.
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
