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
	session.unasked = false
	err := start()
	return session.world, fault.Wrap("Init", fault.None, err)
}

// start sets session.world, unless it fails.
func start() error {
	var world *Comm
	err := job.Start(func() (err error) {
		if world, err = open(); err != nil {
			return err
		}
		return meet(world)
	}, hostFinalizing)
	if err == nil {
		session.world = world
	}
	return err
}

// meet finds out whether all ranks run Weft, and sets up what is possible only if they do.
func meet(world *Comm) error {
	if job.Roll() == nil {
		return nil
	}
	verdict, err := callRoll(world, job.Roll())
	if err != nil || !verdict {
		return err
	}
	mu.Lock()
	allWeft = true
	mu.Unlock()
	replaceComparisons()
	libmpi.RaiseAttachLimit()
	return startTallies()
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
