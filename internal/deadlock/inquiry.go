package deadlock

import (
	"math"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// confirmAfter is how long a deadlock must last between two rounds. In that time a rank that had been stopped, or kept from
	// its processor, takes in what has come.
	confirmAfter = 500 * time.Millisecond
	// warnAfter is the same for ranks that something could still release.
	warnAfter = 10 * time.Second
	// Rounds that no rank has asked for come at intervals that double between these.
	minPause = 250 * time.Millisecond
	maxPause = time.Minute

	never = time.Duration(math.MaxInt64)
)

// inquiry is rank 0's part: it holds the rounds, and decides. It has no clock of its own.
type inquiry struct {
	ask func(rank int, q query)

	queries  []query // of the round in progress, or else of the next
	states   []*state
	awaited  int           // how many have yet to come
	began    time.Duration // the latest round
	due      time.Duration // the next
	pause    time.Duration
	followed int // how many rounds in a row have been held at once, to learn more

	suspects               []suspect // by rank
	last                   *round
	warned, reported, over bool
}

// suspect is a rank that has been stuck, with one stamp, in every round since some time.
type suspect struct {
	stamp          stamp
	since, certain time.Duration // the latter is never unless it has been stuck for certain
}

func newInquiry(size int, ask func(int, query)) *inquiry {
	q := &inquiry{ask: ask, queries: make([]query, size), began: -minPause, due: never}
	q.suspects = slices.Repeat([]suspect{{since: never, certain: never}}, size)
	return q
}

// alert notes that a rank has come to stand still.
func (q *inquiry) alert(now time.Duration) {
	q.due, q.pause = min(q.due, max(now, q.began+minPause)), minPause
}

// advance begins a round if one is due, and reports whether it has. A rank that does not answer holds up all later ones.
func (q *inquiry) advance(now time.Duration) bool {
	if q.over || q.awaited > 0 || now < q.due {
		return false
	}
	q.states, q.awaited, q.began, q.due = make([]*state, len(q.queries)), len(q.queries), now, never
	for rank, query := range q.queries {
		q.ask(rank, query)
	}
	return true
}

// hear takes a rank's answer.
func (q *inquiry) hear(rank int, s *state, now time.Duration) {
	if q.awaited == 0 || q.states[rank] != nil || len(s.Counts) != len(q.queries[rank].Topics) {
		return
	}
	if q.states[rank], q.awaited = s, q.awaited-1; q.awaited == 0 {
		q.conclude(now)
	}
}

func (q *inquiry) conclude(now time.Duration) {
	r := &round{states: q.states, counts: make([]map[watch.Topic]uint64, len(q.states))}
	for rank, s := range r.states {
		r.counts[rank] = map[watch.Topic]uint64{}
		for i, topic := range q.queries[rank].Topics {
			r.counts[rank][topic] = s.Counts[i]
		}
	}
	r.judge()

	// A round is incomplete if it lacks a count, or the dump of a rank that seems stuck.
	counted, dumped := true, true
	for rank, topics := range r.topics() {
		for _, topic := range topics {
			_, known := r.counts[rank][topic]
			counted = counted && known
		}
		dumped = dumped && (q.queries[rank].Dump || !r.stuck[rank])
		q.queries[rank] = query{topics, r.stuck[rank]}
	}
	if dumped {
		q.weigh(r, now)
	}
	const maxFollowed = 2
	if (!counted || !dumped) && q.followed < maxFollowed {
		q.due, q.followed = now, q.followed+1
		return
	}
	// A goroutine that stops computing, or a message that arrives, can complete a deadlock without beginning any wait.
	if q.followed = 0; slices.ContainsFunc(r.states, func(s *state) bool { return s.Still }) {
		q.due, q.pause = min(q.due, now+q.pause), min(2*q.pause, maxPause)
	}
}

// weigh reports the ranks that have been stuck for long enough, or else plans the round that could show that.
func (q *inquiry) weigh(r *round, now time.Duration) {
	// While other ranks exchange messages, the sums say nothing. Otherwise they show what a cut link is holding up.
	certain, explained := r.certain(), r.settled()
	for rank, s := range r.states {
		if before := q.last; before != nil && !r.stuck[rank] {
			explained = explained || s.Stamp.Received != before.states[rank].Stamp.Received
		}
	}
	q.last = r
	latest, latestCertain := time.Duration(0), time.Duration(0)
	for rank, s := range r.states {
		p := &q.suspects[rank]
		if !r.stuck[rank] || p.stamp != s.Stamp {
			*p = suspect{s.Stamp, never, never}
		}
		if p.certain = min(p.certain, now); !certain || !r.stuck[rank] {
			p.certain = never
		}
		if r.stuck[rank] {
			p.since = min(p.since, now)
			latest, latestCertain = max(latest, p.since), max(latestCertain, p.certain)
		}
	}
	switch {
	case certain && q.began-latestCertain >= confirmAfter:
		if !q.reported {
			finding.Report(r.describe(true))
		}
		q.warned, q.reported, q.over = true, true, r.total() || !finding.Strict()
		if r.total() && finding.Strict() {
			job.Abort(1)
		}
	case certain:
		q.due = min(q.due, latestCertain+confirmAfter)
	case q.warned || !explained || !slices.Contains(r.stuck, true):
	case q.began-latest >= warnAfter:
		q.warned = true
		finding.Report(r.describe(false))
	default:
		q.due = min(q.due, latest+warnAfter)
	}
}
