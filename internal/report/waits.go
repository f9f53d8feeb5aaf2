package report

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/weft-hpc/weft/internal/trace"
)

// This file pairs sends with receives, and the ranks' parts in a collective, to find who has waited for whom.

const (
	keptWaits = 16 // of a goroutine
	lookAhead = 64 // how many messages a receive may pass, to find one of its own length
)

// blame notes that c, which may be nil, could not end before another goroutine had done something at a time. A call has
// waited for the last of those. If that goroutine was itself waiting for most of the time, its culprit is c's too.
func blame(c *call, other *lane, time int64) {
	if c == nil || time <= c.until || time > c.end || other.rank == c.lane.rank || c.share.own() {
		return
	}
	k, culprit, most := c.lane.rank, other.rank, (time-c.start)/2
	for _, w := range other.waits {
		if both := min(time, w.until) - max(c.start, w.start); both > most && w.culprit != k {
			culprit, most = w.culprit, both
		}
	}
	if c.culprit != nil {
		c.culprit.caused -= c.until - c.start
	}
	culprit.caused += time - c.start
	k.waited += time - c.until
	c.share.waited += time - c.until
	c.until, c.culprit = time, culprit

	waits := slices.DeleteFunc(c.lane.waits, func(w *call) bool { return w.until-w.start <= time-c.start })
	waits = append(waits, c)
	c.lane.waits = waits[max(0, len(waits)-keptWaits):]
}

// envelope is what the messages have in common that arrive in the order in which they were sent.
type envelope struct {
	pair
	context, tag int64
}

// end is a send or a receive.
type end struct {
	lane        *lane
	call        *call // nil if its goroutine was in none
	time, bytes int64
}

// queue holds the ends that have no partner yet. They are receives only where the clocks are a little apart.
type queue struct {
	ends     []end
	receives bool
	waiter   *call // the last that has waited for one of the sends
}

func (r *Report) match(l *lane, e *trace.Event, now int64) {
	key, receive := envelope{pair{l.rank.number, e.Peer}, e.Context, e.Tag}, e.Kind == trace.Receive
	if receive {
		key.from, key.to = key.to, key.from
	}
	this, q := end{l, l.call, now, e.Bytes}, r.queues[key]
	switch peer := r.byNumber[e.Peer]; {
	case e.Kind == trace.AwaitSend || e.Kind == trace.Unsend:
		if q == nil || q.receives {
			return
		}
		if e.Kind == trace.AwaitSend {
			q.waiter = this.call
			return
		}
		for i := len(q.ends) - 1; i >= max(0, len(q.ends)-lookAhead); i-- {
			if q.ends[i].lane == l {
				q.ends = slices.Delete(q.ends, i, i+1)
				break
			}
		}
	case q != nil && q.receives != receive:
		// A short message may complete before a long one that was matched first.
		i := max(0, slices.IndexFunc(q.ends[:min(len(q.ends), lookAhead)], func(o end) bool { return o.bytes == e.Bytes || e.Bytes == 0 }))
		send, recv := q.ends[i], this
		copy(q.ends[1:], q.ends[:i])
		if q.ends = q.ends[1:]; !receive {
			send, recv = recv, send
		}
		blame(recv.call, send.lane, min(send.time, recv.time))
		if recv.call != nil {
			blame(send.call, recv.lane, recv.call.start)
			blame(q.waiter, recv.lane, recv.call.start)
		}
		r.timeline.message(send, recv, e.Tag)
	case peer == nil || peer.reader == nil: // no partner will come
		return
	case q == nil:
		r.queues[key] = &queue{ends: []end{this}, receives: receive}
		return
	default:
		q.ends = append(q.ends, this)
	}
	if len(q.ends) == 0 {
		delete(r.queues, key)
	}
}

type meetingKey struct {
	context int64
	number  uint64
}

// meeting is a collective that some ranks have yet to join.
type meeting struct {
	members []*call
	waiters []*call // for its requests
}

func (r *Report) join(c *call, e *trace.Event) {
	if c == nil || e.Context == -1 {
		return
	}
	key := meetingKey{e.Context, e.Number}
	m := r.meetings[key]
	if m == nil {
		m = new(meeting)
		r.meetings[key] = m
	}
	if m.members = append(m.members, c); len(m.members) >= min(e.Ranks, len(r.ranks)) {
		m.end()
		delete(r.meetings, key)
	}
}

func (r *Report) await(c *call, e *trace.Event) {
	if m := r.meetings[meetingKey{e.Context, e.Number}]; m != nil && c != nil {
		m.waiters = append(m.waiters, c)
	}
}

// end has each call blame the last rank that came before it returned.
func (m *meeting) end() {
	slices.SortFunc(m.members, func(a, b *call) int { return cmp.Compare(a.start, b.start) })
	for _, c := range append(m.waiters, m.members...) {
		if n := sort.Search(len(m.members), func(i int) bool { return m.members[i].start > c.end }); n > 0 {
			blame(c, m.members[n-1].lane, m.members[n-1].start)
		}
	}
}

// endMeetings ends those that lack a rank.
func (r *Report) endMeetings() {
	for _, m := range slices.SortedFunc(maps.Values(r.meetings), func(a, b *meeting) int { return cmp.Compare(a.members[0].end, b.members[0].end) }) {
		m.end()
	}
}
