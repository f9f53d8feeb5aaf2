package mpi

import (
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// Group is an ordered set of processes, like an MPI_Group. Get one from [Comm.Group], and make a communicator from it
// with [Comm.Create]. A Group is an immutable value that does not have to be freed, and none of its methods
// communicates. The zero value is the empty group.
type Group struct {
	members []int // as p2p.Comm.Members numbers them
}

// Size returns the number of processes in g.
func (g Group) Size() int { return len(g.members) }

// Rank returns this process's rank in g, or [Undefined] if it is not a member.
func (g Group) Rank() int { return slices.Index(g.members, fault.Rank()) }

// Include returns the group of the given ranks of g, in the given order, as MPI_Group_incl does.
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

// Exclude returns g without the given ranks, as MPI_Group_excl does.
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

// Translate returns a list whose element i is the rank in other of the process that has rank i in g. It is [Undefined]
// if that process is not in other. It corresponds to MPI_Group_translate_ranks.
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

// Union returns the processes of g, followed by the processes of other that are not in g.
func (g Group) Union(other Group) Group {
	return Group{slices.Concat(g.members, other.filter(g, false))}
}

// Intersection returns the processes of g that are also in other, in the order of g.
func (g Group) Intersection(other Group) Group { return Group{g.filter(other, true)} }

// Difference returns the processes of g that are not in other, in the order of g.
func (g Group) Difference(other Group) Group { return Group{g.filter(other, false)} }

// Compare returns [Identical] if g and other have the same processes in the same order, [Similar] if only the order
// differs, and otherwise [Unequal].
func (g Group) Compare(other Group) Likeness {
	switch {
	case slices.Equal(g.members, other.members):
		return Identical
	case g.Size() == other.Size() && g.Difference(other).Size() == 0:
		return Similar
	}
	return Unequal
}
