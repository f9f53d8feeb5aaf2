package deadlock

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// ranks is a set of ranks of the world, as the first and the last of each run.
type ranks [][2]int

func ranksOf(list []int) (set ranks) {
	for _, rank := range slices.Compact(slices.Sorted(slices.Values(list))) {
		set.add(rank)
	}
	return set
}

// add adds a rank that is greater than the others.
func (r *ranks) add(rank int) {
	if last := len(*r) - 1; last >= 0 && (*r)[last][1] == rank-1 {
		(*r)[last][1] = rank
	} else {
		*r = append(*r, [2]int{rank, rank})
	}
}

func (r ranks) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, run := range r {
			for rank := run[0]; rank <= run[1]; rank++ {
				if !yield(rank) {
					return
				}
			}
		}
	}
}

// some reports whether f is true of any of the ranks.
func (r ranks) some(f func(rank int) bool) bool {
	for rank := range r.all() {
		if f(rank) {
			return true
		}
	}
	return false
}

func (r ranks) single() bool { return len(r) == 1 && r[0][0] == r[0][1] }

// String returns such as "rank 3" or "ranks 0-2, 5". It counts those that are too many to name.
func (r ranks) String() string {
	const maxRuns = 6
	var parts []string
	more := 0
	for i, run := range r {
		switch {
		case i >= maxRuns:
			more += run[1] - run[0] + 1
		case run[0] == run[1]:
			parts = append(parts, fmt.Sprint(run[0]))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d", run[0], run[1]))
		}
	}
	text := strings.Join(parts, ", ")
	switch {
	case r.single():
		return "rank " + text
	case more > 0:
		return fmt.Sprintf("ranks %s and %d more", text, more)
	}
	return "ranks " + text
}
