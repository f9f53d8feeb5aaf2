package collective

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/trace"
)

// Trace tells the trace of a new team.
func (t *Team) Trace() {
	mesh, members := trace.GroupOf(t.segment.mesh), make([]int, t.size)
	for i, rank := range t.segment.members {
		members[i] = mesh.World(rank)
	}
	if mesh.Size() > 0 {
		trace.NewGroup(t, fmt.Sprint("team ", mesh.Context, t.id), members)
	}
}

// Contributed returns the bytes that a member gives to a call.
func (c *Call) Contributed(member int) int {
	switch {
	case member != c.Root && (c.Kind == Bcast || c.Kind == Scatter):
		return 0
	case c.Kind == Bcast:
		return len(c.Dst)
	}
	return len(c.Src)
}
