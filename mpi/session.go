package mpi

import (
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Session lets a library use MPI whether or not the program calls [Init], and whenever it does. Any number may be open,
// and goroutines may share one.
//
//	session, err := mpi.NewSession()
//	...
//	defer session.Close()
//	everyone, err := session.Group("mpi://WORLD")
//	...
//	c, err := session.Comm(everyone, "example.org/solver")
//
// MPI starts with the first session or with Init, and ends once every session has been closed and any Init has had its
// [Finalize]. Both wait for all ranks of the job. MPI cannot start again after that, so a library should keep its session
// for as long as the program may use it.
type Session struct{ inner p2p.Session }

func (s *Session) core() *p2p.Session { return opaque.Cast[p2p.Session](s) }

// NewSession opens a session, which must be closed before the process ends.
func NewSession() (*Session, error) {
	s, err := p2p.NewSession(settings{}.modes())
	return opaque.Cast[Session](s), err
}

// ProcessSets returns the names of the sets of processes that the library and the launcher know. Among them are
// "mpi://WORLD" and "mpi://SELF".
func (s *Session) ProcessSets() ([]string, error) { return s.core().Sets() }

// Group returns the processes of a set that are in this job.
func (s *Session) Group(set string) (Group, error) {
	members, err := s.core().Members(set)
	return Group{members}, err
}

// Comm returns a new communicator of the processes in g. It is collective over them, and any other gets nil at once.
// They pass the same tag, which keeps calls that run at once apart: a library's import path serves well.
func (s *Session) Comm(g Group, tag string) (*Comm, error) {
	return comm(s.core().Comm(g.members, tag))
}

// Close closes s and the communicators that [Session.Comm] has returned. If nothing else uses MPI, it does the work of [Finalize].
func (s *Session) Close() error { return s.core().Close() }
