package pool

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Result is what has become of one input.
type Result[I, O any] struct {
	Index int // the input's place in the sequence, from 0
	In    I
	Out   O     // what the function has returned, even beside an error
	Err   error // nil, or a *TaskError
}

// TaskError is the failure of one task.
type TaskError struct {
	Rank  int    // where the task ran
	Err   error  // what the function returned, as [mpi.Binary] carries it, or what it panicked with
	Stack string // that of the panic, or ""
}

func (e *TaskError) Error() string {
	if e.Stack == "" {
		return fmt.Sprintf("on rank %d: %v", e.Rank, e.Err)
	}
	return fmt.Sprintf("on rank %d: %v\n\n%s", e.Rank, e.Err, e.Stack)
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

// An Option adjusts [Map]. Only those of rank 0 count.
type Option func(*settings)

type settings struct {
	unordered, progress, survives bool
	total, retries                int
}

// Unordered yields each result as soon as it has come, and not in the order of the inputs.
func Unordered() Option { return func(s *settings) { s.unordered = true } }

// Retry keeps the map going when a rank other than 0 is lost. The tasks that it held, begun or not, go to the other ranks,
// so f must be safe to run twice for one input. A task that has been lost more than n times is not run again, since it
// may be what kills the ranks; its [Result] has [mpi.ErrPeerLost]. With n below 1, no task is run again.
//
// A job outlives a rank only under Open MPI 5 with --with-ft ulfm. All ranks of c must be alive until the map has
// begun to read its inputs; after a loss, give later maps a [mpi.Comm.Shrink] of c.
func Retry(n int) Option { return func(s *settings) { s.survives, s.retries = true, n } }

// Progress reports on standard error how many tasks have finished, their rate, and the time that is left. total is the
// number of inputs, or 0 if that is not known. On a terminal the report is a bar. In a log it is a plain line, at first
// after 10 seconds, and later every few minutes.
func Progress(total int) Option { return func(s *settings) { s.progress, s.total = true, total } }

// Map calls f once for each input, on [mpi.Workers] goroutines of every rank of c. Ranging over the result is collective. Rank
// 0 supplies the inputs and gets the results, in their order. The other ranks ignore inputs, which may be nil, and
// their loops run only to report an error that has ended the map.
//
// Inputs and outputs travel through [mpi.Binary], even on rank 0, so f gets a copy. They are encoded in batches, some time
// later, so inputs must not change a value that it has yielded, nor f one that it has returned. If f returns an error or
// panics, or if the codec refuses a value, the task's [Result] says so, and the others go on.
//
// inputs may be endless. It runs on a goroutine of its own, ahead of the loop by about 40 values for each worker, or with short
// tasks by up to 8,192 more for each rank. Their size does not count. Results wait for earlier ones within the same bound, so a
// task that takes far longer than the rest leaves the workers idle in the end; [Unordered] avoids that. If inputs is blocked when
// the loop ends, it is left to run until it next yields.
//
// Leaving the loop ends the contexts of the running tasks on all ranks, and the other ranks' loops then end without an
// error. If ctx ends on any rank, or a rank is lost (but see [Retry]), every rank's loop gets that error as its last. Either way a rank waits
// for its own running tasks to return.
func Map[I, O any](ctx context.Context, c *mpi.Comm, inputs iter.Seq[I], f func(context.Context, I) (O, error), opts ...Option) iter.Seq2[Result[I, O], error] {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return func(yield func(Result[I, O], error) bool) {
		fail := func(err error) {
			if err != nil {
				yield(Result[I, O]{}, fmt.Errorf("pool: %w", err))
			}
		}
		mesh, err := rma.NewMesh(c)
		if err != nil {
			fail(err)
			return
		}
		defer func() { _ = mesh.Close() }() // the outcome is known by then
		if c.Rank() > 0 {
			fail(work(ctx, mesh, f))
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		worked := make(chan struct{})
		go func() {
			defer close(worked)
			_ = work(ctx, mesh, f) // the manager hears of any failure
		}()
		defer func() {
			cancel()
			<-worked
		}()
		fail(manage(ctx, mesh, inputs, s, yield))
	}
}

// The manager, on rank 0, sends each rank orders, and each sends it reports. Both go over channels of their own mesh.
const (
	ordersID = iota
	reportsID
)

// order gives a rank some tasks, or takes some back. A task is known by its slot in the manager's table.
type order[I any] struct {
	Slots  []int
	Inputs []I
	Recall int // how many tasks to give back, of those that have not begun
}

// report says what has become of some tasks. A rank's first has only Workers.
type report[O any] struct {
	Workers  int
	Slots    []int
	Outputs  []O
	Failures []failure
	Recalled bool // it answers a recall
	Returned []int
}

type failure struct {
	Slot int
	TaskError
}

var codec mpi.Binary

// checkTypes fails if the codec refuses every input or output.
func checkTypes[I, O any]() error {
	_, errIn := codec.Marshal(new([]I))
	_, errOut := codec.Marshal(new([]O))
	if err := errors.Join(errIn, errOut); err != nil {
		return fmt.Errorf("%w: the tasks cannot be sent: %w", mpi.ErrInvalid, err)
	}
	return nil
}

// refusal returns why the codec refuses a value, or nil.
func refusal[T any](what string, v T) error {
	if _, err := codec.Marshal(&v); err != nil {
		return fmt.Errorf("%w: the %s cannot be sent: %w", mpi.ErrInvalid, what, err)
	}
	return nil
}

func decode(data []byte, v any) error {
	if err := codec.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%w: a task cannot be decoded, as when the ranks call Map with different types: %w", mpi.ErrType, err)
	}
	return nil
}

// signal wakes one goroutine. A wake-up that comes early is kept.
type signal chan struct{}

func (s signal) wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// cause returns the error of a context that has ended, with its cause.
func cause(ctx context.Context) error {
	if why := context.Cause(ctx); !errors.Is(ctx.Err(), why) {
		return fmt.Errorf("%w: %w", ctx.Err(), why)
	}
	return ctx.Err()
}
