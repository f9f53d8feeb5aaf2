package collective

import (
	"cmp"
	"slices"
)

// generations counts how often this rank has made a team of each name, by the hash of its members. A count can never be
// forgotten, since the other members keep theirs. So neighbouring ids with the same count share an entry, and a program
// that takes a new id for each step needs only one.
type generations map[uint64][]idRange

type idRange struct {
	first, last int64
	count       uint64
}

// find returns where the range of an id is, or would go.
func (g generations) find(name teamName) (int, bool) {
	return slices.BinarySearchFunc(g[name.members], name.id, func(r idRange, id int64) int {
		return cmp.Compare(min(max(id, r.first), r.last), id)
	})
}

func (g generations) count(name teamName) uint64 {
	if i, found := g.find(name); found {
		return g[name.members][i].count
	}
	return 0
}

// next adds one to a count, and returns the old one.
func (g generations) next(name teamName) uint64 {
	ranges, id, old := g[name.members], name.id, g.count(name)
	i, found := g.find(name)
	if found { // the id leaves its range
		r := ranges[i]
		if ranges = slices.Delete(ranges, i, i+1); r.last > id {
			ranges = slices.Insert(ranges, i, idRange{id + 1, r.last, old})
		}
		if r.first < id {
			ranges, i = slices.Insert(ranges, i, idRange{r.first, id - 1, old}), i+1
		}
	}
	ranges = slices.Insert(ranges, i, idRange{id, id, old + 1})
	for j := min(i+1, len(ranges)-1); j >= max(i, 1); j-- {
		if before := &ranges[j-1]; before.count == ranges[j].count && before.last+1 == ranges[j].first {
			before.last = ranges[j].last
			ranges = slices.Delete(ranges, j, j+1)
		}
	}
	g[name.members] = ranges
	return old
}
