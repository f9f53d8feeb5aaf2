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

// These causes are in addition to those of packages mpi and rma. Their messages name ranks as the mesh does.
var (
	// ErrFailed means that the team is of no more use, other than to close it. The error has the cause too, such as
	// [context.DeadlineExceeded], even if that arose on another rank.
	ErrFailed = errFailed()
	// ErrMismatch means that members disagree on an operation, or on the team itself.
	ErrMismatch = errMismatch()
)

// These functions keep the name of an internal package out of the documentation.
func errFailed() error   { return fault.ErrFailed }
func errMismatch() error { return fault.ErrMismatch }

// Team is some ranks of a mesh, numbered from 0. Goroutines may share it, if they take turns.
type Team struct{ inner collective.Team }

func (t *Team) core() *collective.Team { return opaque.Cast[collective.Team](t) }

// An Option adjusts [NewTeam]. All members must pass the same.
type Option func(*settings)

type settings struct{ scratch *int }

// Scratch sets the size of each member's scratch space, from 16 KiB to 256 MiB. Longer data goes through it in pieces, of a
// sixteenth or less, and an element that is reduced must fit one. The default is 1 MiB, or less where /dev/shm would not hold
// 256 such teams.
func Scratch(bytes int) Option { return func(s *settings) { s.scratch = &bytes } }

// NewTeam opens this rank's part of a team. ranks lists the members as the mesh numbers them, or is nil for all. Each
// member calls it with the same id and list, and it waits for none of them.
//
// Teams may overlap. Their ids are apart from those of channels, and must differ among the teams that one rank has open. A team
// takes about 4 KiB of shared memory on each member, and its scratch space only when it moves more than 96 bytes at a time.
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

// Rank returns this member's place in the team's list. Roots and blocks go by it.
func (t *Team) Rank() int { return t.core().Rank() }

// Size returns the number of members.
func (t *Team) Size() int { return t.core().Size() }

// Barrier returns when every member has called it.
func (t *Team) Barrier(ctx context.Context) error {
	return run(ctx, t, "Team.Barrier", &collective.Call{Kind: collective.Barrier})
}

// Ibarrier starts a [Team.Barrier].
func (t *Team) Ibarrier(ctx context.Context) (*mpi.Request, error) {
	return start(ctx, t, "Team.Ibarrier", &collective.Call{Kind: collective.Barrier})
}

// Close frees the team's id, and waits for no other rank. Operations that have completed here complete on the others too, and
// the rest fail. Closing the mesh closes its teams.
func (t *Team) Close() error {
	if trace.On() {
		trace.Forget(t.core())
	}
	t.core().Close()
	return nil
}
