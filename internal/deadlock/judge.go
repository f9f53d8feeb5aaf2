package deadlock

import (
	"slices"

	"github.com/weft-hpc/weft/internal/watch"
)

// round is the states of all ranks, and what follows from them.
type round struct {
	states []*state
	counts []map[watch.Topic]uint64 // by rank

	missing [][]ranks // by rank and wait: those that it needs all of, and that have not done their part
	stuck   []bool    // by rank: each of its waits is for ranks that are stuck
}

// call is one collective on all of its ranks.
type call struct {
	meeting int64
	number  uint64
}

func (w *wait) call() (c call, ok bool) {
	if w.Form == "" || len(w.Needs) != 1 {
		return call{}, false
	}
	return call{w.Needs[0].Meeting, w.Needs[0].Number}, true
}

// topics returns, by rank, those whose counts the waits depend on.
func (r *round) topics() [][]watch.Topic {
	type key struct {
		watch.Topic
		first, runs int
	}
	topics, done := make([][]watch.Topic, len(r.states)), map[key]bool{}
	for _, s := range r.states {
		for _, w := range s.Waits {
			for _, n := range w.Needs {
				if len(n.Ranks) == 0 {
					continue
				}
				// The needs of one topic are for all ranks of its meeting, or else for one.
				if k := (key{n.Topic, n.Ranks[0][0], len(n.Ranks)}); !done[k] {
					done[k] = true
					for rank := range n.Ranks.all() {
						topics[rank] = append(topics[rank], n.Topic)
					}
				}
			}
		}
	}
	return topics
}

// judge finds the greatest set of ranks that only each other could release.
func (r *round) judge() {
	r.findMissing()
	r.stuck = make([]bool, len(r.states))
	free := 0
	for rank, s := range r.states {
		if r.stuck[rank] = !s.Busy && !s.Stamp.Moving && len(s.Waits) > 0; !r.stuck[rank] {
			free++
		}
	}
	isStuck, isFree := func(rank int) bool { return r.stuck[rank] }, func(rank int) bool { return !r.stuck[rank] }
	for before := -1; free != before; {
		before = free
		for rank, s := range r.states {
			for i := 0; i < len(s.Waits) && r.stuck[rank]; i++ {
				switch w := &s.Waits[i]; {
				case w.Kind == anyRank && free > 0, w.Kind == oneOf && w.Ranks.some(isFree), w.Kind >= allOf && !r.missing[rank][i].some(isStuck):
					r.stuck[rank] = false
					free++
				}
			}
		}
	}
}

func (r *round) findMissing() {
	var unreturned ranks
	entered := map[call]map[int]*wait{}
	for rank, s := range r.states {
		if !s.Returned {
			unreturned.add(rank)
		}
		for i := range s.Waits {
			if c, ok := s.Waits[i].call(); ok {
				if entered[c] == nil {
					entered[c] = map[int]*wait{}
				}
				entered[c][rank] = &s.Waits[i]
			}
		}
	}
	r.missing = make([][]ranks, len(r.states))
	for rank, s := range r.states {
		r.missing[rank] = make([]ranks, len(s.Waits))
		for i := range s.Waits {
			if w := &s.Waits[i]; w.Kind == finishing {
				r.missing[rank][i] = unreturned
			} else if c, _ := w.call(); w.Kind == allOf {
				r.missing[rank][i] = r.absent(rank, w, entered[c])
			}
		}
	}
}

// absent returns the other ranks that have not done what a wait needs. If all have entered a collective, those count that are in
// it by another kind of call.
func (r *round) absent(self int, w *wait, entered map[int]*wait) ranks {
	var list []int
	for _, n := range w.Needs {
		for rank := range n.Ranks.all() {
			if count, known := r.counts[rank][n.Topic]; known && count < n.Number && rank != self {
				list = append(list, rank)
			}
		}
	}
	if len(list) == 0 {
		for rank, other := range entered {
			if other.Form != w.Form {
				list = append(list, rank)
			}
		}
	}
	return ranksOf(list)
}

// settled reports whether nothing is on its way between the ranks.
func (r *round) settled() bool {
	var sent, received uint64
	for _, s := range r.states {
		sent, received = sent+s.Stamp.Sent, received+s.Stamp.Received
	}
	return sent == received
}

// certain reports whether some ranks are stuck, and nothing can end any of their waits.
func (r *round) certain() bool {
	for rank, s := range r.states {
		if r.stuck[rank] && (s.Other != "" || slices.ContainsFunc(s.Waits, func(w wait) bool { return w.Limited })) {
			return false
		}
	}
	return slices.Contains(r.stuck, true) && r.settled()
}

// total reports whether every goroutine of the program waits in Weft, if the round is certain.
func (r *round) total() bool {
	return !slices.Contains(r.stuck, false) && !slices.ContainsFunc(r.states, func(s *state) bool { return s.Joining })
}
