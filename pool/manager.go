package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// slack is how many results for each worker may wait for an earlier one, beyond twice what the ranks may hold.
const slack = 32

// task is an input that has been read, and whose result has not been yielded.
type task[I, O any] struct {
	Result[I, O]
	finished bool
	holder   *rank[I] // nil unless a rank has been given it, and has not reported on it
	losses   int
}

// manager gives out the tasks and collects the results. One goroutine uses it.
type manager[I, O any] struct {
	settings
	ranks   []*rank[I]
	hungry  []*rank[I] // those that may hold more
	workers int
	limits  int // the sum of the ranks'

	tasks   []task[I, O] // by slot
	free    []int        // the slots that hold none
	waiting []int        // those of the tasks that no rank holds
	line    []int        // those that are to be yielded, in turn; with Unordered, a task joins only when it finishes
	read    int
	yielded int
	done    int // how many have finished

	refused  chan []failure
	failures chan error
}

// manage yields the results until they end, the loop does, or there is an error.
func manage[I, O any](ctx context.Context, mesh *rma.Mesh, inputs iter.Seq[I], s settings, yield func(Result[I, O], error) bool) (err error) {
	m := &manager[I, O]{settings: s, refused: make(chan []failure), failures: make(chan error, 1)}
	sending, stopSending := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	defer func() {
		stopSending()
		senders.Wait()
		for _, r := range m.ranks {
			_ = r.sender.CloseWithError(err) // the rank may have gone
		}
	}()
	var all []int
	for peer := range mesh.Size() {
		sender, err := rma.NewSender[byte](mesh, peer, ordersID)
		r := &rank[I]{sender: sender, due: make(signal, 1), lost: err != nil}
		if errors.Is(err, rma.ErrPeerLost) && s.survives {
			m.ranks = append(m.ranks, r)
			continue
		} else if err != nil {
			return err
		}
		m.ranks, all = append(m.ranks, r), append(all, peer)
		senders.Add(1)
		go func() {
			defer senders.Done()
			m.sendOrders(sending, r)
		}()
	}
	reports, err := rma.NewInboxFrom[byte](mesh, reportsID, all)
	if inputs == nil {
		err = fmt.Errorf("%w: the inputs are nil on rank 0", mpi.ErrInvalid)
	}
	if err != nil {
		return err
	}
	err = errors.New("rank 0 has panicked") // unless run returns
	return m.run(ctx, reports, inputs, yield)
}

func (m *manager[I, O]) run(ctx context.Context, reports *rma.Inbox[byte], inputs iter.Seq[I], yield func(Result[I, O], error) bool) error {
	feed, shown := newFeed(inputs), m.startProgress()
	defer feed.stop()
	defer shown.stop()
	var values []I
	var data []byte
	for ctx.Err() == nil {
		var err error
		if data, err = m.takeReports(reports, data); err != nil {
			return err
		}
		var ended bool
		values, ended = feed.take(values[:0], m.yielded+m.window())
		for _, v := range values {
			m.add(v)
		}
		clear(values)
		m.dispatch()
		shown.update(m.done, m.read, ended)
		if m.canYield() {
			if !m.yieldSome(ctx, yield) {
				return nil
			}
			continue
		}
		if ended && m.yielded == m.read {
			return nil
		}
		select {
		case <-reports.Ready():
		case <-feed.ready:
		case failures := <-m.refused:
			m.finishRefused(failures)
		case err := <-m.failures:
			return err
		case <-ctx.Done():
		}
	}
	return cause(ctx)
}

// window returns how many inputs may have been read whose results have not been yielded.
func (m *manager[I, O]) window() int {
	if m.unordered {
		return 2 * m.limits
	}
	return 2*m.limits + slack*m.workers
}

func (m *manager[I, O]) add(in I) {
	if len(m.free) == 0 {
		m.free, m.tasks = append(m.free, len(m.tasks)), append(m.tasks, task[I, O]{})
	}
	slot := m.free[len(m.free)-1]
	m.tasks[slot].Index, m.tasks[slot].In = m.read, in
	if m.free, m.waiting, m.read = m.free[:len(m.free)-1], append(m.waiting, slot), m.read+1; !m.unordered {
		m.line = append(m.line, slot)
	}
}

func (m *manager[I, O]) finish(slot int) *task[I, O] {
	t := &m.tasks[slot]
	if t.finished, t.holder, m.done = true, nil, m.done+1; m.unordered {
		m.line = append(m.line, slot)
	}
	return t
}

func (m *manager[I, O]) canYield() bool { return len(m.line) > 0 && m.tasks[m.line[0]].finished }

// yieldSome yields results for a short time only, so that a slow loop does not keep the ranks from being served. It reports
// whether the loop goes on.
func (m *manager[I, O]) yieldSome(ctx context.Context, yield func(Result[I, O], error) bool) bool {
	start := time.Now()
	for n := 1; m.canYield() && ctx.Err() == nil; n++ {
		slot := m.line[0]
		result := m.tasks[slot].Result
		m.tasks[slot], m.free, m.line, m.yielded = task[I, O]{}, append(m.free, slot), m.line[1:], m.yielded+1
		if !yield(result, nil) {
			return false
		}
		if n&(n-1) == 0 && time.Since(start) > turnEvery { // the clock is read ever more seldom
			break
		}
	}
	return true
}

// takeReports deals with those that have come. buf is memory for them, which it returns.
func (m *manager[I, O]) takeReports(reports *rma.Inbox[byte], buf []byte) ([]byte, error) {
	for {
		data, from, ok, err := reports.TryRecv(buf[:0])
		var r report[O]
		if ok {
			buf, err = data, decode(data, &r)
		}
		switch {
		case errors.Is(err, rma.ErrPeerLost) && m.survives && from > 0:
			m.lose(from, err)
			continue
		case ok && m.ranks[from].lost: // its tasks have gone to others
			continue
		case errors.Is(err, rma.ErrPeerLost):
			return nil, fmt.Errorf("a worker is lost, with the tasks that it held: %w", err)
		case errors.Is(err, io.EOF): // they close only after the manager, or with an error
			return nil, rma.ErrPeerClosed
		case err != nil || !ok:
			return buf, err
		}
		for i, slot := range r.Slots {
			m.finish(slot).Out = r.Outputs[i]
		}
		for i := range r.Failures {
			m.tasks[r.Failures[i].Slot].Err = &r.Failures[i].TaskError
		}
		if len(r.Returned) > 0 {
			m.takeBack(r.Returned)
		}
		m.update(m.ranks[from], &r)
	}
}
