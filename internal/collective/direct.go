package collective

import (
	"context"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// This file provides the teams of direct communicators. They keep MPI's rules, which are looser than those of package coll:
// a rank leaves a rooted collective as soon as its own part is done, and ranks need agree only on the bytes that they move.

const _ = uint(MinBody - p2p.MaxTeamElement)

// OpenHost is a p2p.OpenTeams.
func OpenHost(host bootstrap.Group) (p2p.Teams, error) {
	m, err := channel.NewMesh(host, p2p.Transport{}, NewService)
	if err != nil {
		return nil, err
	}
	handle.Remove(m) // Finalize closes it later than the program's meshes
	return hostTeams{m}, nil
}

type hostTeams struct{ *channel.Mesh }

func (h hostTeams) New(id int, members []int) (p2p.Team, error) {
	t, err := New(h.Mesh, id, members, nil)
	if err != nil {
		return nil, err
	}
	t.direct = true
	return directTeam{t}, nil
}

type directTeam struct{ *Team }

var directKinds = [...]Kind{
	libmpi.Barrier: Barrier, libmpi.Bcast: Bcast, libmpi.Reduce: Reduce, libmpi.Allreduce: Allreduce,
	libmpi.Gather: Gather, libmpi.Scatter: Scatter, libmpi.Allgather: Allgather, libmpi.Alltoall: Alltoall,
}

// anyBytes is the layout of what is only moved.
var anyBytes = layout.Layout{Size: 1}

func (t directTeam) Run(kind libmpi.Kind, dst, src []byte, l *layout.Layout, r p2p.Reducer, root int, busy bool) error {
	call := Call{Kind: directKinds[kind], Dst: dst, Src: src, Layout: &anyBytes, Reducer: r, Root: root, loose: true}
	if call.Kind == Reduce || call.Kind == Allreduce {
		call.Layout = l
	}
	t.busy = busy
	return t.run(context.Background(), kindNames[call.Kind], &call)
}
