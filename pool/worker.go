package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

const (
	// turnEvery is how often a goroutine that runs short tasks reports, and lets those run that communicate.
	turnEvery = 500 * time.Microsecond
	// reportWithin bounds the wait of a result whose goroutine has gone on to a long task.
	reportWithin = 5 * time.Millisecond
)

// worker is one rank's part in running the tasks.
type worker[I, O any] struct {
	rank      int
	f         func(context.Context, I) (O, error)
	running   sync.WaitGroup
	news, due signal // the report has something in it; it should go now

	mu      sync.Mutex // guards the rest
	more    sync.Cond
	slots   []int // of the tasks that have not begun
	inputs  []I
	report  report[O]
	stopped bool
}

// work runs the manager's orders until they end.
func work[I, O any](outer context.Context, mesh *rma.Mesh, f func(context.Context, I) (O, error)) (err error) {
	reports, err := rma.NewSender[byte](mesh, 0, reportsID)
	if err != nil {
		return err
	}
	w := &worker[I, O]{rank: mesh.Rank(), f: f, news: make(signal, 1), due: make(signal, 1), report: report[O]{Workers: mpi.Workers()}}
	w.more.L = &w.mu
	ctx, cancel := context.WithCancelCause(outer)
	defer func() {
		_ = reports.CloseWithError(err) // the manager may have gone
		w.mu.Lock()
		w.stopped = true
		w.more.Broadcast()
		w.mu.Unlock()
		cancel(err)
		w.running.Wait()
	}()
	if err = checkTypes[I, O](); err != nil {
		return err
	}
	if f == nil {
		return fmt.Errorf("%w: the function is nil", mpi.ErrInvalid)
	}
	w.running.Add(1 + w.report.Workers)
	for range w.report.Workers {
		go w.run(ctx)
	}
	go func() {
		defer w.running.Done()
		// If the manager has gone, its orders say why.
		if err := w.sendReports(ctx, reports); !errors.Is(err, rma.ErrPeerClosed) && !errors.Is(err, mpi.ErrClosed) {
			cancel(err)
		}
	}()
	if err = w.takeOrders(ctx, mesh); ctx.Err() != nil && outer.Err() == nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *worker[I, O]) takeOrders(ctx context.Context, mesh *rma.Mesh) error {
	orders, err := rma.NewReceiver[byte](mesh, 0, ordersID)
	for data := []byte(nil); err == nil; {
		var ok bool
		if data, ok, err = orders.TryRecv(data[:0]); ok {
			err = w.take(data)
		} else if err == nil {
			select { // Recv would spin, on a processor that a task could have
			case <-orders.Ready():
			case <-ctx.Done():
				return cause(ctx)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (w *worker[I, O]) take(data []byte) error {
	var o order[I]
	if err := decode(data, &o); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slots, w.inputs = append(w.slots, o.Slots...), append(w.inputs, o.Inputs...)
	if o.Recall > 0 {
		kept := max(len(w.slots)-o.Recall, 0)
		w.report.Recalled, w.report.Returned = true, append(w.report.Returned, w.slots[kept:]...)
		w.slots, w.inputs = w.slots[:kept], slices.Delete(w.inputs, kept, len(w.inputs))
		w.due.wake()
	}
	w.more.Broadcast()
	return nil
}

// run is one of the goroutines that run tasks.
func (w *worker[I, O]) run(ctx context.Context) {
	slot, start, lastTurn := -1, time.Now(), time.Duration(0)
	defer func() { // a goroutine whose task has panicked, or has called runtime.Goexit, is replaced
		if slot < 0 {
			w.running.Done()
			return
		}
		err := errors.New("the task has called runtime.Goexit")
		if p := recover(); p != nil {
			if err, _ = p.(error); err == nil {
				err = fmt.Errorf("%v", p)
			}
			err = fmt.Errorf("panic: %w", err)
		}
		w.mu.Lock()
		w.record(slot, *new(O), err, string(debug.Stack()))
		w.mu.Unlock()
		go w.run(ctx)
	}()
	w.mu.Lock()
	for !w.stopped {
		if len(w.slots) == 0 {
			w.due.wake()
			w.more.Wait()
			continue
		}
		var in I
		slot, in, w.inputs[0] = w.slots[0], w.inputs[0], in
		w.slots, w.inputs = w.slots[1:], w.inputs[1:]
		w.mu.Unlock()
		out, err := w.f(ctx, in)
		now := time.Since(start)
		w.mu.Lock()
		w.stopped = w.stopped || err != nil && ctx.Err() != nil
		if w.record(slot, out, err, ""); now-lastTurn >= turnEvery {
			lastTurn = now
			w.mu.Unlock()
			w.due.wake()
			runtime.Gosched()
			w.mu.Lock()
		}
		slot = -1
	}
	w.mu.Unlock()
}

// record adds a result to the report, unless the task may have failed because the map has ended. mu is held.
func (w *worker[I, O]) record(slot int, out O, err error, stack string) {
	if w.stopped {
		return
	}
	r := &w.report
	if r.Slots, r.Outputs = append(r.Slots, slot), append(r.Outputs, out); len(r.Slots) == 1 {
		w.news.wake()
	}
	if err != nil {
		r.Failures = append(r.Failures, failure{slot, TaskError{w.rank, err, stack}})
	}
}

func (w *worker[I, O]) sendReports(ctx context.Context, reports *rma.Sender[byte]) error {
	var r report[O]
	for timer := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return cause(ctx)
		case <-w.news:
			timer.Reset(reportWithin)
			continue
		case <-w.due:
		case <-timer.C:
		}
		clear(r.Outputs)
		w.mu.Lock()
		r, w.report = w.report, report[O]{Slots: r.Slots[:0], Outputs: r.Outputs[:0]}
		w.mu.Unlock()
		if r.Workers == 0 && len(r.Slots) == 0 && !r.Recalled {
			continue
		}
		data, err := codec.Marshal(&r)
		if err != nil {
			w.replaceRefused(&r)
			data, err = codec.Marshal(&r)
		}
		if err == nil {
			err = reports.Send(ctx, data)
		}
		if err != nil {
			return err
		}
	}
}

// replaceRefused turns what the codec refuses into failures of their tasks.
func (w *worker[I, O]) replaceRefused(r *report[O]) {
	for i := range r.Failures {
		if err := refusal("error", r.Failures[i].Err); err != nil {
			r.Failures[i].Err = err
		}
	}
	for i, out := range r.Outputs {
		if err := refusal("output", out); err != nil {
			r.Outputs[i], r.Failures = *new(O), append(r.Failures, failure{r.Slots[i], TaskError{Rank: w.rank, Err: err}})
		}
	}
}
