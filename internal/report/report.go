// Package report turns the files of WEFT_TRACE into what weft report shows: tables, a page and a timeline.
//
// It reads the ranks' events once, merged by time. It keeps sums, and the calls and messages that are in progress.
package report

import (
	"container/heap"
	"fmt"
	"math"
	"path"
	"time"

	"github.com/weft-hpc/weft/internal/trace"
)

// Report is the analysis of one job. Its times are nanoseconds, and count from the start of the first rank's trace.
type Report struct {
	dir        string
	size       int
	ranks      []*rank // those that have a trace, in order
	byNumber   map[int]*rank
	sites      map[trace.Site]*site
	traffic    map[pair]*traffic
	notes      []string
	start      int64 // since 1970
	length     int64
	clockError int64
	timeline   timeline

	queues   map[envelope]*queue
	meetings map[meetingKey]*meeting
}

// moments is the number of equal parts into which the job's time is divided for a plot.
const moments = 120

type rank struct {
	number     int
	file       *trace.File
	start, end int64
	inside     int64 // the time with at least one call in progress
	during     [moments]int64
	waited     int64
	caused     int64 // the time that others have waited for it
	sent       int64
	endedIn    *site

	reader *trace.Reader // nil once it has ended
	sites  []*share      // as the reader numbers them
	lanes  map[uint64]*lane
	order  []*lane
	open   int // calls
	since  int64
}

func (k *rank) computing() int64 { return k.end - k.start - k.inside }

// site is a line of the program, on all ranks.
type site struct {
	trace.Site
	calls, time, waited, bytes int64
	most                       *share
}

// share is one rank's time at a site.
type share struct {
	*site
	rank *rank
	time int64
}

// own reports whether the calls are on a goroutine of Weft's, which may wait for as long as the job runs.
func (s *site) own() bool { return s.File == "" }

func (s *site) call() string {
	switch s.Call {
	case "":
		return "Weft"
	case "mpi.Run": // which makes no other call that is traced
		return "mpi.Finalize"
	}
	return s.Call
}

func (s *site) place() string {
	if s.own() {
		return "a goroutine of Weft's"
	}
	return fmt.Sprint(path.Join(path.Base(path.Dir(s.File)), path.Base(s.File)), ":", s.Line)
}

func (s *site) name() string { return s.call() + " at " + s.place() }

type pair struct{ from, to int }

type traffic struct{ bytes, count int64 }

// lane is a goroutine.
type lane struct {
	rank  *rank
	id    int
	call  *call   // that is in progress, or nil. The calls within it count as parts of it.
	waits []*call // the recent ones that have waited, the longest first
}

type call struct {
	number     int64
	lane       *lane
	share      *share
	start, end int64
	bytes      int64
	until      int64 // the end of its wait for the culprit
	culprit    *rank
}

// Read analyses the trace in a directory. The timeline begins at from.
func Read(dir string, from time.Duration) (*Report, error) {
	r := &Report{
		dir: clean(dir), start: math.MaxInt64, byNumber: map[int]*rank{}, sites: map[trace.Site]*site{}, traffic: map[pair]*traffic{},
		queues: map[envelope]*queue{}, meetings: map[meetingKey]*meeting{}, timeline: timeline{from: int64(from), to: math.MaxInt64},
	}
	files, err := r.open(dir)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		r.start, r.clockError = min(r.start, f.Start()), max(r.clockError, f.Clock.Error, f.Last.Error)
	}
	for _, f := range files {
		k := &rank{number: f.Rank.Rank, file: f, start: f.Start() - r.start, end: f.Alive() - r.start, reader: f.Reader(), lanes: map[uint64]*lane{}}
		if f.Ending != trace.Finished { // its events may go on after Alive
			last := f.Reader()
			for last.Next() {
				k.end = max(k.end, last.Time-r.start)
			}
		}
		r.ranks, r.byNumber[k.number], r.length = append(r.ranks, k), k, max(r.length, k.end, 1)
	}
	if err := r.merge(); err != nil {
		return nil, err
	}
	r.endMeetings()
	r.noteEndings()
	if files[0].Job == 0 && r.hosts() > 1 {
		r.note("The hosts' clocks were not compared, because not every rank was known to be traced. Waits are only as right as the wall clocks.")
	}
	switch t := &r.timeline; {
	case t.to != math.MaxInt64:
		r.note("The timeline is full at %s. For the next part, use -from %v.", duration(t.to), time.Duration(t.to))
	case t.from > r.length:
		r.note("The timeline is empty, because the job ends before %v.", from)
	}
	return r, nil
}

func (r *Report) hosts() int {
	names := map[string]bool{}
	for _, k := range r.ranks {
		names[k.file.Host] = true
	}
	return len(names)
}

// byTime is a heap of ranks, by the times of their next events.
type byTime []*rank

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].reader.Time < h[j].reader.Time }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(k any)        { *h = append(*h, k.(*rank)) }

func (h *byTime) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (r *Report) merge() error {
	next := append(byTime{}, r.ranks...) // a reader that has not started has no event, and the time 0
	for len(next) > 0 {
		k := next[0]
		r.take(k, &k.reader.Event)
		if k.reader.Next() {
			heap.Fix(&next, 0)
			continue
		}
		if k.reader.Err != nil {
			return k.reader.Err
		}
		heap.Pop(&next)
		k.reader = nil
		for _, l := range k.order {
			if c := l.call; c != nil && k.endedIn == nil && !c.share.own() {
				k.endedIn = c.share.site
			}
			r.leave(l, 0, k.end)
		}
	}
	return nil
}

func (r *Report) take(k *rank, e *trace.Event) {
	if e.Kind == 0 {
		return
	}
	l, now := k.lanes[e.Goroutine], min(e.Time-r.start, k.end)
	if l == nil {
		l = &lane{rank: k, id: len(k.order)}
		k.lanes[e.Goroutine], k.order = l, append(k.order, l)
	}
	switch c := l.call; e.Kind {
	case trace.Entered:
		r.enter(l, e, now)
	case trace.LeftCollective:
		if c != nil && c.bytes == 0 { // or else its blocks have been counted
			c.bytes = e.Bytes
		}
		r.leave(l, e.Call, now)
		r.join(c, e)
	case trace.Left:
		r.leave(l, e.Call, now)
	case trace.Send, trace.Put:
		r.count(c, pair{k.number, e.Peer}, e.Bytes, 1)
	case trace.Unsend:
		r.count(c, pair{k.number, e.Peer}, -e.Bytes, -1)
	case trace.Get:
		r.count(c, pair{e.Peer, k.number}, e.Bytes, 1)
	case trace.AwaitCollective:
		r.await(c, e)
	}
	switch e.Kind {
	case trace.Send, trace.Unsend, trace.AwaitSend, trace.Receive:
		r.match(l, e, now)
	}
}

func (r *Report) enter(l *lane, e *trace.Event, now int64) {
	k := l.rank
	for _, s := range k.reader.Sites[len(k.sites):] {
		s.Call, s.Function, s.File = clean(s.Call), clean(s.Function), clean(s.File)
		if r.sites[s] == nil {
			r.sites[s] = &site{Site: s}
		}
		k.sites = append(k.sites, &share{site: r.sites[s], rank: k})
	}
	if l.call != nil {
		return
	}
	l.call = &call{number: e.Call, lane: l, share: k.sites[e.Site], start: now, until: now, end: math.MaxInt64}
	if !l.call.share.own() {
		if k.open++; k.open == 1 {
			k.since = now
		}
	}
}

// leave ends l's call, unless the number is that of a call within it.
func (r *Report) leave(l *lane, number, now int64) {
	c, k := l.call, l.rank
	if c == nil || number > c.number {
		return
	}
	s := c.share
	c.end, l.call = now, nil
	if r.timeline.call(c); s.own() {
		return
	}
	s.calls, s.bytes, s.site.time, s.time = s.calls+1, s.bytes+c.bytes, s.site.time+now-c.start, s.time+now-c.start
	if s.most == nil || s.time > s.most.time {
		s.most = s
	}
	if k.open--; k.open == 0 {
		k.inside += now - k.since
		for step, at := r.moment(), k.since; at < now; at += step - at%step {
			k.during[at/step] += min(now-at, step-at%step)
		}
	}
}

// moment returns the length of one.
func (r *Report) moment() int64 { return (r.length + moments - 1) / moments }

// count adds to the matrix. c may be nil.
func (r *Report) count(c *call, p pair, bytes, count int64) {
	if p.from < 0 || p.to < 0 {
		return
	}
	t := r.traffic[p]
	if t == nil {
		t = new(traffic)
		r.traffic[p] = t
	}
	if t.bytes, t.count = t.bytes+bytes, t.count+count; t.count <= 0 {
		delete(r.traffic, p)
	}
	if from := r.byNumber[p.from]; from != nil {
		from.sent += bytes
	}
	if c != nil {
		c.bytes += bytes
	}
}
