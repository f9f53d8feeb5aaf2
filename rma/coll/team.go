package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/collective"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// These are the causes of errors that this package adds to those of packages mpi and rma. The ranks in an error's
// message are ranks in the mesh, not in the team.
var (
	// ErrFailed means that the team has failed, and can only be closed. The error also matches the cause of the
	// failure, such as [context.DeadlineExceeded], even if that arose on another rank.
	ErrFailed = errFailed()
	// ErrMismatch means that members have called different operations, or have passed arguments that disagree to an
	// operation or to [NewTeam].
	ErrMismatch = errMismatch()
)

// These functions keep the name of an internal package out of the documentation.
func errFailed() error   { return fault.ErrFailed }
func errMismatch() error { return fault.ErrMismatch }

// A Team is a group of ranks of a mesh that run collective operations together. Its members are numbered from 0.
// Goroutines may share a Team, provided that only one of them calls it at a time.
type Team struct{ inner collective.Team }

func (t *Team) core() *collective.Team { return opaque.Cast[collective.Team](t) }

// An Option is an option of [NewTeam]. All members must pass the same options.
type Option func(*settings)

type settings struct{ scratch *int }

// Scratch sets the size in bytes of each member's scratch space, which is the buffer that the other members write their
// data into. It may be from 16 KiB to 256 MiB. The default is 1 MiB, or less if /dev/shm would not hold 256 such teams.
//
// Data passes through the scratch space in pieces of at most a sixteenth of its size. So it does not limit the length
// of a buffer, but one element of a reduction must fit in a piece.
func Scratch(bytes int) Option { return func(s *settings) { s.scratch = &bytes } }

// NewTeam opens a team on this rank. ranks lists the members by their ranks in the mesh, and nil means all of them.
// Every member must call NewTeam with the same id and list, but it does not wait for the others, and ranks that are not
// members do not call it.
//
// A rank may be in several teams, each with a different id. The ids of teams are separate from those of channels. A
// team takes about 4 KiB of shared memory on each member. It takes its scratch space only once it moves more than 96
// bytes at a time.
func NewTeam(m *rma.Mesh, id int, ranks []int, opts ...Option) (*Team, error) {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	t, err := collective.New(opaque.Cast[channel.Mesh](m), id, ranks, s.scratch)
	if trace.On() && err == nil {
		t.Trace()
	}
	return opaque.Cast[Team](t), fault.Wrap("NewTeam", fault.None, err)
}

// Rank returns this member's index in the list that was given to [NewTeam]. Roots, and the blocks of a buffer, are
// numbered in the same way.
func (t *Team) Rank() int { return t.core().Rank() }

// Size returns the number of members.
func (t *Team) Size() int { return t.core().Size() }

// Barrier returns when every member has called it, like MPI_Barrier.
func (t *Team) Barrier(ctx context.Context) error {
	return run(ctx, t, "Team.Barrier", &collective.Call{Kind: collective.Barrier})
}

// Ibarrier starts a [Team.Barrier], and returns its request.
func (t *Team) Ibarrier(ctx context.Context) (*mpi.Request, error) {
	return start(ctx, t, "Team.Ibarrier", &collective.Call{Kind: collective.Barrier})
}

// Close closes the team on this rank, and frees its id. It does not wait for the other members. Operations that have
// completed on this rank still complete on the others, and all other operations fail. Closing the mesh closes its
// teams.
func (t *Team) Close() error {
	if trace.On() {
		trace.Forget(t.core())
	}
	t.core().Close()
	return nil
}
