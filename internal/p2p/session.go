package p2p

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file has sessions. Each keeps Weft running, as Init does, and the last to end stops it. They share one session of
// MPI's, which lies within MPI_Init and MPI_Finalize. So the library never sees a new one after its last, and never has
// to close one whose communicators are still retiring.

// sessions is guarded by transition.
var sessions struct {
	open      map[*Session]bool
	handle    libmpi.Handle // null until the first opens, and if the library has none
	finalized bool          // Finalize has been called, and has left its work to the last of them
}

// Session is a use of MPI that does not depend on Init.
type Session struct {
	comms []*Comm // guarded by transition
}

// NewSession opens a session. It starts Weft with these modes if that is not running.
func NewSession(modes Modes) (*Session, error) {
	transition.Lock()
	defer transition.Unlock()
	var err error
	if session.world == nil {
		session.unasked = true
		err = start(modes)
	}
	if err == nil && sessions.handle == 0 && libmpi.Sessions.Check() == nil {
		sessions.handle, err = libmpi.SessionInit()
	}
	if err != nil {
		return nil, fault.Wrap("NewSession", fault.None, err)
	}
	if sessions.open == nil {
		sessions.open = map[*Session]bool{}
	}
	s := new(Session)
	sessions.open[s] = true
	return s, nil
}

// endSessions is part of stopping. transition is held.
func endSessions() error {
	h := sessions.handle
	if sessions.open, sessions.handle, sessions.finalized = nil, 0, false; h == 0 {
		return nil
	}
	return libmpi.SessionFinalize(h)
}

// Close closes the communicators that s has made. It stops Weft if nothing else keeps that running.
func (s *Session) Close() (err error) {
	transition.Lock()
	defer transition.Unlock()
	if !sessions.open[s] {
		return nil
	}
	for _, c := range s.comms {
		err = errors.Join(err, c.Close())
	}
	s.comms = nil
	if delete(sessions.open, s); len(sessions.open) == 0 && (sessions.finalized || session.unasked && !job.Guest()) {
		job.WriteProfiles()
		err = errors.Join(err, stop(true))
	}
	return fault.Wrap("Session.Close", fault.None, err)
}

var errSessionClosed = fault.Closed("session")

// Sets returns the names of the process sets.
func (s *Session) Sets() ([]string, error) {
	transition.Lock()
	defer transition.Unlock()
	names, err := s.sets()
	return names, fault.Wrap("Session.ProcessSets", fault.None, err)
}

func (s *Session) sets() ([]string, error) {
	switch {
	case !sessions.open[s]:
		return nil, errSessionClosed
	case sessions.handle == 0:
		return []string{libmpi.WorldSet, libmpi.SelfSet}, nil
	}
	return libmpi.SessionSets(sessions.handle)
}

// Members returns the world rank of each process of a set.
func (s *Session) Members(set string) ([]int, error) {
	transition.Lock()
	defer transition.Unlock()
	members, err := s.members(set)
	return members, fault.Wrap("Session.Group", fault.None, err)
}

func (s *Session) members(set string) (members []int, err error) {
	switch names, err := s.sets(); {
	case err != nil:
		return nil, err
	case !slices.Contains(names, set):
		return nil, fault.Invalid("there is no process set %.80q, only %q", set, names)
	case set == libmpi.SelfSet:
		return []int{fault.Rank()}, nil
	case sessions.handle == 0:
		return session.world.Members("Session.Group", false)
	}
	ranks, err := libmpi.SessionRanks(sessions.handle, set, worldSize)
	for member, rank := range ranks {
		if rank >= 0 {
			members = append(members, member)
		}
	}
	slices.SortFunc(members, func(a, b int) int { return cmp.Compare(ranks[a], ranks[b]) })
	return members, err
}

// Comm makes a communicator of the processes that have these world ranks. Only they take part.
func (s *Session) Comm(members []int, tag string) (*Comm, error) {
	made, err := s.comm(members, tag)
	if err != nil {
		return nil, fault.Wrap("Session.Comm", fault.None, errors.Join(err, made.Close()))
	}
	return made, nil
}

func (s *Session) comm(members []int, tag string) (made *Comm, err error) {
	transition.Lock()
	open, world, h := sessions.open[s], session.world, sessions.handle
	end := beginErrand(func() {})
	transition.Unlock()
	switch {
	case !open:
		err = errSessionClosed
	case slices.ContainsFunc(members, func(member int) bool { return member >= worldSize }):
		err = fault.Invalid("the group holds a process of another job")
	case slices.Contains(members, fault.Rank()):
		made, err = fromGroup(world, h, members, tag)
	}
	if end(); made == nil || err != nil {
		return made, err
	}
	transition.Lock()
	defer transition.Unlock()
	if !sessions.open[s] {
		return made, errSessionClosed
	}
	s.comms = append(slices.DeleteFunc(s.comms, func(c *Comm) bool { return c.ref.Closed() }), made)
	return made, nil
}

// fromGroup is MPI_Comm_create_from_group. The library gets a hash of the tag, which so may be any text.
func fromGroup(world *Comm, h libmpi.Handle, members []int, tag string) (*Comm, error) {
	sum := sha256.Sum256([]byte(tag))
	if h == 0 || libmpi.Has(libmpi.FromGroupHangs) {
		if allWeft && !tolerant { // no receive of the program's can take the messages there
			world = aside(world)
		}
		made, err := world.CreateGroup(members, maxTag/2+int(binary.LittleEndian.Uint32(sum[:])%uint32(maxTag/4)))
		return made, errors.Unwrap(err) // the caller names the operation
	}
	makeRoom()
	made, err := new(Comm).child(libmpi.SessionComm(h, members, fmt.Sprintf("weft-%.16x", sum)))
	if err != nil {
		return made, err
	}
	return made, made.newTally(false)
}
