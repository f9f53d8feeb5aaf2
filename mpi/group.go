package mpi

import (
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// Group is an ordered set of processes. It is an immutable value, and needs no closing. The zero value is
// the empty group.
type Group struct {
	members []int // as p2p.Comm.Members numbers them
}

// Size returns the number of processes.
func (g Group) Size() int { return len(g.members) }

// Rank returns this process's rank in g, or [Undefined].
func (g Group) Rank() int { return slices.Index(g.members, fault.Rank()) }

// Include returns the group of the given ranks of g, in the given order.
func (g Group) Include(ranks ...int) (Group, error) {
	if err := fault.CheckRanks(ranks, g.Size()); err != nil {
		return Group{}, fault.Wrap("Group.Include", fault.None, err)
	}
	members := make([]int, len(ranks))
	for i, rank := range ranks {
		members[i] = g.members[rank]
	}
	return Group{members}, nil
}

// Exclude returns g without the given ranks.
func (g Group) Exclude(ranks ...int) (Group, error) {
	if err := fault.CheckRanks(ranks, g.Size()); err != nil {
		return Group{}, fault.Wrap("Group.Exclude", fault.None, err)
	}
	members := slices.Clone(g.members)
	for _, rank := range ranks {
		members[rank] = Undefined
	}
	return Group{slices.DeleteFunc(members, func(member int) bool { return member == Undefined })}, nil
}

// Translate returns, for each process of g, its rank in other, or [Undefined].
func (g Group) Translate(other Group) []int {
	rankPlusOne := make(map[int]int, other.Size())
	for rank, member := range other.members {
		rankPlusOne[member] = rank + 1
	}
	ranks := make([]int, g.Size())
	for i, member := range g.members {
		ranks[i] = rankPlusOne[member] - 1
	}
	return ranks
}

// filter returns the members of g that are in other, or those that are not.
func (g Group) filter(other Group, in bool) (members []int) {
	for i, rank := range g.Translate(other) {
		if (rank != Undefined) == in {
			members = append(members, g.members[i])
		}
	}
	return members
}

// Union returns the processes of g, and then the others of other.
func (g Group) Union(other Group) Group {
	return Group{slices.Concat(g.members, other.filter(g, false))}
}

// Intersection returns the processes of g that are in other.
func (g Group) Intersection(other Group) Group { return Group{g.filter(other, true)} }

// Difference returns the processes of g that are not in other.
func (g Group) Difference(other Group) Group { return Group{g.filter(other, false)} }

// Compare returns [Identical], [Similar] or [Unequal].
func (g Group) Compare(other Group) Likeness {
	switch {
	case slices.Equal(g.members, other.members):
		return Identical
	case g.Size() == other.Size() && g.Difference(other).Size() == 0:
		return Similar
	}
	return Unequal
}
