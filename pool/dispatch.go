package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/rma"
)

// This file is how the manager decides which rank gets a task, and sends it there.

const (
	// A rank may hold as many tasks as it finishes in horizon. That outlasts a wait for one of Go's time slices on rank 0.
	horizon = 30 * time.Millisecond
	// minHeld and maxHeld bound that: the first for each worker, and the second for the rank.
	minHeld = 3
	maxHeld = 4096
)

// rank is the manager's view of one. Its orders go out on a goroutine of its own, so a slow one holds up no other.
type rank[I any] struct {
	workers, held, limit    int
	hungry, recalling, lost bool
	since                   time.Time // from when recent counts
	recent                  int       // the tasks that it has finished

	sender *rma.Sender[byte]
	due    signal
	mu     sync.Mutex // guards next
	next   order[I]
}

// update works out from a rank's report how many tasks it may hold.
func (m *manager[I, O]) update(r *rank[I], news *report[O]) {
	r.workers, m.workers = r.workers+news.Workers, m.workers+news.Workers
	r.held, r.recent, r.recalling = r.held-len(news.Slots)-len(news.Returned), r.recent+len(news.Slots), r.recalling && !news.Recalled
	limit := max(r.limit, r.recent)
	if took := time.Since(r.since); took >= horizon {
		limit, r.since, r.recent = int(float64(r.recent)*float64(horizon)/float64(took)), time.Now(), 0
	}
	limit = max(min(limit, maxHeld), minHeld*r.workers)
	m.limits, r.limit = m.limits+limit-r.limit, limit
	m.mayHoldMore(r)
}

func (m *manager[I, O]) mayHoldMore(r *rank[I]) {
	if !r.hungry && r.held < r.limit {
		r.hungry, m.hungry = true, append(m.hungry, r)
	}
}

// dispatch gives the waiting tasks first to idle workers, and then to the ranks' queues. If workers stay idle, it recalls
// tasks from the queues.
func (m *manager[I, O]) dispatch() {
	idle := 0
	for _, r := range m.hungry {
		m.give(r, r.workers-r.held)
		idle += max(r.workers-r.held, 0)
	}
	for i, r := range m.hungry {
		if !r.recalling {
			left := len(m.hungry) - i
			m.give(r, min(r.limit-r.held, (len(m.waiting)+left-1)/left))
		}
	}
	m.hungry = slices.DeleteFunc(m.hungry, func(r *rank[I]) bool {
		r.hungry = r.held < r.limit
		return !r.hungry
	})
	for i := 0; idle > 0 && i < len(m.ranks); i++ {
		if r := m.ranks[i]; r.recalling {
			idle--
		} else if queued := r.held - r.workers; queued > 0 {
			r.recalling, idle = true, idle-(queued+1)/2
			r.order(func(o *order[I]) { o.Recall = (queued + 1) / 2 })
		}
	}
}

// give gives a rank up to n of the waiting tasks.
func (m *manager[I, O]) give(r *rank[I], n int) {
	if n = min(n, len(m.waiting)); n <= 0 {
		return
	}
	r.order(func(o *order[I]) {
		for _, slot := range m.waiting[:n] {
			o.Slots, o.Inputs = append(o.Slots, slot), append(o.Inputs, m.tasks[slot].In)
		}
	})
	for _, slot := range m.waiting[:n] {
		m.tasks[slot].holder = r
	}
	r.held, m.waiting = r.held+n, m.waiting[n:]
}

// takeBack has some tasks that a rank held wait for another, in the order of the inputs.
func (m *manager[I, O]) takeBack(slots []int) {
	for _, slot := range slots {
		m.tasks[slot].holder = nil
	}
	m.waiting = append(m.waiting, slots...)
	slices.SortFunc(m.waiting, func(a, b int) int { return m.tasks[a].Index - m.tasks[b].Index })
}

// lose goes on without a rank.
func (m *manager[I, O]) lose(peer int, cause error) {
	r := m.ranks[peer]
	m.workers, m.limits = m.workers-r.workers, m.limits-r.limit
	r.lost, r.recalling, r.workers, r.held, r.limit = true, false, 0, 0, 0
	var again []int
	for slot := range m.tasks {
		if t := &m.tasks[slot]; t.holder != r {
			continue
		} else if t.losses++; t.losses > m.retries {
			m.finish(slot).Err = &TaskError{Rank: peer, Err: cause}
		} else {
			again = append(again, slot)
		}
	}
	m.takeBack(again)
}

// order adds to the next order.
func (r *rank[I]) order(add func(*order[I])) {
	r.mu.Lock()
	add(&r.next)
	r.mu.Unlock()
	r.due.wake()
}

// sendOrders runs on the rank's own goroutine.
func (m *manager[I, O]) sendOrders(ctx context.Context, r *rank[I]) {
	for o := (order[I]{}); ; clear(o.Inputs) {
		select {
		case <-r.due:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		o, r.next = r.next, order[I]{Slots: o.Slots[:0], Inputs: o.Inputs[:0]}
		r.mu.Unlock()
		data, err := codec.Marshal(&o)
		if err != nil {
			select {
			case m.refused <- takeRefused(&o, slices.Index(m.ranks, r)):
			case <-ctx.Done():
			}
			data, err = codec.Marshal(&o)
		}
		if err == nil {
			err = r.sender.Send(ctx, data)
		}
		if errors.Is(err, rma.ErrPeerClosed) || errors.Is(err, rma.ErrPeerLost) { // the inbox says why
			return
		} else if err != nil {
			select {
			case m.failures <- err:
			default:
			}
			return
		}
	}
}

// takeRefused takes the inputs that the codec refuses out of an order for a rank.
func takeRefused[I any](o *order[I], rank int) (failures []failure) {
	kept := 0
	for i, in := range o.Inputs {
		if err := refusal("input", in); err != nil {
			failures = append(failures, failure{o.Slots[i], TaskError{Rank: rank, Err: err}})
		} else {
			o.Slots[kept], o.Inputs[kept] = o.Slots[i], in
			kept++
		}
	}
	o.Slots, o.Inputs = o.Slots[:kept], o.Inputs[:kept]
	return failures
}

func (m *manager[I, O]) finishRefused(failures []failure) {
	for i := range failures {
		f := &failures[i]
		if m.ranks[f.Rank].lost { // the task has gone to another
			continue
		}
		m.finish(f.Slot).Err = &f.TaskError
		m.ranks[f.Rank].held--
		m.mayHoldMore(m.ranks[f.Rank])
	}
}
