package trace

import (
	"hash/fnv"
	"sync"
	"sync/atomic"
)

// Group is what a trace knows of a mesh, a window, a team or a file. Their handles keep nothing for tracing.
type Group struct {
	Context int64 // names it alike on all its ranks, and is below -1, unlike a communicator's
	members []int // their ranks in the world
	count   atomic.Uint64
}

var (
	groups sync.Map // a pointer to each that is open, to its *Group

	madeMu sync.Mutex
	made   = map[uint64]uint64{} // how many groups have been made, by the hash of their kind and members
)

// nameless stands for a group that is closed, or has processes outside the world.
var nameless = &Group{Context: -1}

// NewGroup names the group that a pointer stands for. It needs no exchange, since ranks make the groups that have the
// same kind and the same members in the same order.
func NewGroup(key any, kind string, members []int) {
	h := fnv.New64a()
	b := []byte(kind)
	for _, rank := range members {
		b = le.AppendUint32(b, uint32(rank))
	}
	h.Write(b)
	madeMu.Lock()
	made[h.Sum64()]++
	h.Write(le.AppendUint64(nil, made[h.Sum64()]))
	madeMu.Unlock()
	groups.Store(key, &Group{Context: -2 - int64(h.Sum64()>>17), members: members})
}

// GroupOf returns the group that a pointer stands for.
func GroupOf(key any) *Group {
	if g, ok := groups.Load(key); ok {
		return g.(*Group)
	}
	return nameless
}

// Forget drops a group that has been closed.
func Forget(key any) { groups.Delete(key) }

func forgetGroups() {
	groups.Clear()
	madeMu.Lock()
	defer madeMu.Unlock()
	clear(made)
}

// World returns a member's rank in the world, or -1.
func (g *Group) World(rank int) int {
	if rank < 0 || rank >= len(g.members) {
		return -1
	}
	return g.members[rank]
}

// Size returns the number of members.
func (g *Group) Size() int { return len(g.members) }

// Next returns the group's next collective.
func (g *Group) Next(bytes int) Collective {
	return Collective{g.Context, g.count.Add(1), bytes, g.Size()}
}
