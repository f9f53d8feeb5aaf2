package mpi

import (
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Session is an MPI session. It lets a library use MPI no matter whether, or when, the program calls [Init]. Any number
// of sessions may be open, and goroutines may share one. A library calls [NewSession], gets a group of processes from
// [Session.Group], and makes its communicator with [Session.Comm].
//
// MPI starts with the first session or with Init. It ends when every session has been closed and, if Init was called,
// [Finalize] has been too. Unlike in C, starting and ending MPI each wait for all ranks of the job, and MPI cannot
// start again once it has ended. So a library should keep its session open for as long as the program may use the
// library.
type Session struct{ inner p2p.Session }

func (s *Session) core() *p2p.Session { return opaque.Cast[p2p.Session](s) }

// NewSession opens a session, as MPI_Session_init does, and starts MPI if that is not running. The session must be
// closed before the process exits.
func NewSession() (*Session, error) {
	s, err := p2p.NewSession(settings{}.modes())
	return opaque.Cast[Session](s), err
}

// ProcessSets returns the names of the process sets that the library and the launcher define. They always include
// "mpi://WORLD" and "mpi://SELF".
func (s *Session) ProcessSets() ([]string, error) { return s.core().Sets() }

// Group returns the processes of the named process set, as MPI_Group_from_session_pset does. It leaves out any that
// belong to another job.
func (s *Session) Group(set string) (Group, error) {
	members, err := s.core().Members(set)
	return Group{members}, err
}

// Comm returns a new communicator of the processes in g, as MPI_Comm_create_from_group does. It is collective over
// those processes, and any other process gets nil at once. They must all pass the same tag, which distinguishes calls
// that run at the same time. A library's import path makes a good tag.
func (s *Session) Comm(g Group, tag string) (*Comm, error) {
	return comm(s.core().Comm(g.members, tag))
}

// Close closes s, as MPI_Session_finalize does, and also the communicators that [Session.Comm] has returned. If nothing
// else is using MPI, it then does the work of [Finalize].
func (s *Session) Close() error { return s.core().Close() }
