package deadlock

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

// query asks a rank for its state.
type query struct {
	Topics []watch.Topic `json:",omitempty"` // those whose counts other ranks wait for
	Dump   bool          `json:",omitempty"` // it is to look at all of its goroutines
}

// stamp changes whenever a rank does anything that another could notice.
type stamp struct {
	Activity, Sent, Received uint64
	Moving, Waiting          bool
}

// state is a rank's answer.
type state struct {
	Stamp    stamp
	Counts   []uint64 `json:",omitempty"` // of the query's topics; unknown if it cannot tell
	Waits    []wait   `json:",omitempty"`
	Returned bool     `json:",omitempty"`
	Still    bool     `json:",omitempty"` // its waits have not changed for a while
	Busy     bool     `json:",omitempty"`
	Other    string   `json:",omitempty"` // these two are as in watch.View
	Joining  bool     `json:",omitempty"`
}

// unknown is a count that keeps nobody waiting.
const unknown = math.MaxUint64

// kind is what would end a wait.
type kind uint8

const (
	anyRank   kind = iota // or nothing is known
	oneOf                 // any of Ranks
	allOf                 // all of Needs
	finishing             // the return of all ranks
)

// wait is that of one goroutine, or of several that are alike.
type wait struct {
	Kind    kind
	Ranks   ranks  `json:",omitempty"`
	Needs   []need `json:",omitempty"`
	Form    string `json:",omitempty"` // of a collective that nothing else compares between the ranks
	Limited bool   `json:",omitempty"` // a context or a timer could end it

	Returned bool   `json:",omitempty"` // it is part of Finalize
	Place    string // as in "in mpi.Recv at /src/halo.go:36"
	Where    string // the same with its details, such as the tag
	Count    int
}

// need is a watch.Need.
type need struct {
	Ranks ranks
	watch.Topic
	Number uint64
}

func takeStamp(job Job) (s stamp) {
	s.Activity, s.Waiting = watch.Activity()
	sent, received, moving := job.Traffic()
	s.Sent, s.Received, s.Moving = transport.Traffic()
	s.Sent, s.Received, s.Moving = s.Sent+sent, s.Received+received, s.Moving || moving
	return s
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// computing reports whether the process has kept a processor busy since it was last asked or last moved, although none of its
// waits can spin. That spares a rank at work the dump.
func (d *detector) computing(v watch.View) bool {
	now, used := progress.Now(), processorTime()
	if now-d.measured >= stillAfter {
		d.hot = used-d.used > (now-d.measured)*3/4
		d.measured, d.used = now, used
	}
	return d.hot && !v.Returned && !slices.ContainsFunc(v.Waits, func(s watch.Seen) bool { return s.Meeting != nil || s.Needs != nil })
}

// describe answers a query.
func (d *detector) describe(q *query) *state {
	s := &state{Stamp: takeStamp(d.job)}
	v := watch.View{Busy: true, Returned: watch.Returned()}
	// A rank that has just moved is spared the rest, which allocates. It says so itself when it comes to stand still.
	if s.Still = s.Stamp == d.stamp && d.still(); s.Still {
		v = watch.Glance()
	}
	if v.Busy = v.Busy || q.Dump && d.computing(v); q.Dump && !v.Busy {
		v = watch.Look()
	}
	for _, topic := range q.Topics {
		count, known := watch.Count(topic)
		if !known {
			count = unknown
		}
		s.Counts = append(s.Counts, count)
	}
	s.Returned, s.Other, s.Joining = v.Returned, v.Other, v.Joining
	// Weft's own goroutines wait for whatever may come. They count only where they carry out a collective for the program,
	// or, before a dump, as a sign that it may be in a wait that has not announced itself.
	program := slices.ContainsFunc(v.Waits, func(w watch.Seen) bool { return !w.Own })
	if s.Waits = waitsOf(v.Waits); !program && (q.Dump || len(v.Waits) == 0) {
		s.Waits = nil
	} else if !program {
		s.Waits = append(s.Waits, wait{})
	}
	if slices.ContainsFunc(s.Waits, d.forOutsiders) {
		s.Waits, v.Busy = nil, true
	}
	s.Busy = v.Busy || takeStamp(d.job) != s.Stamp
	return s
}

// forOutsiders reports whether a process of another job might end a wait.
func (d *detector) forOutsiders(w wait) bool {
	return w.Kind == anyRank && connected.Load() || w.Ranks.some(func(rank int) bool { return rank >= d.size })
}

// waitsOf converts the waits, and counts those that are alike as one.
func waitsOf(all []watch.Seen) (waits []wait) {
	index := map[string]int{}
	for i := range all {
		if all[i].Own && all[i].Meeting == nil && all[i].Needs == nil {
			continue
		}
		w := waitOf(&all[i])
		key := fmt.Sprint(w)
		if _, known := index[key]; !known {
			index[key], waits = len(waits), append(waits, w)
		}
		waits[index[key]].Count++
	}
	return waits
}

func waitOf(s *watch.Seen) wait {
	details := s.Subject
	details.Peer = -1 // the report names ranks of the world
	w := wait{Limited: s.Limited, Returned: s.Returned, Place: s.Where(""), Where: s.Where(details.String())}
	switch {
	case s.Meeting != nil:
		w.Kind, w.Needs = allOf, []need{{ranksOf(s.Meeting.Ranks), watch.Topic{Meeting: s.Meeting.ID}, s.Number}}
		w.Form = s.Form
	case s.Needs != nil:
		w.Kind = allOf
		for _, n := range s.Needs(s.Subject) {
			w.Needs, w.Limited = append(w.Needs, need{ranksOf(n.Ranks), n.Topic, n.Number}), w.Limited || n.Unsure
		}
	case s.Ranks != nil:
		w.Kind, w.Ranks = oneOf, ranksOf(s.Ranks)
	case s.Returned:
		w.Kind = finishing
	}
	return w
}
