package pool

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Result is the outcome of the task for one input.
type Result[I, O any] struct {
	Index int   // the input's position in the sequence, from 0
	In    I     // the input
	Out   O     // what the function has returned, even if it has also returned an error
	Err   error // nil, or a *TaskError
}

// TaskError is the error of a task that has failed.
type TaskError struct {
	Rank  int    // the rank on which the task has failed
	Err   error  // the cause, such as the function's error after encoding by [mpi.Binary], or its panic
	Stack string // the stack trace if the function has panicked, and otherwise ""
}

// Error returns the rank and the cause, followed by the stack trace if there is one.
func (e *TaskError) Error() string {
	if e.Stack == "" {
		return fmt.Sprintf("on rank %d: %v", e.Rank, e.Err)
	}
	return fmt.Sprintf("on rank %d: %v\n\n%s", e.Rank, e.Err, e.Stack)
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

// Option is an optional argument of [Map]. Only the options that rank 0 passes have an effect.
type Option func(*settings)

type settings struct {
	unordered, progress, survives bool
	total, retries                int
}

// Unordered makes [Map] yield each result as soon as it arrives, instead of in the order of the inputs.
func Unordered() Option { return func(s *settings) { s.unordered = true } }

// Retry lets [Map] continue when a rank other than 0 dies. All tasks that were assigned to that rank go to the other
// ranks, even those that it had started. So the function must be safe to run twice for one input.
//
// A task that has been lost more than n times is not run again, because it may be what kills the ranks. The error in
// its [Result] then matches [mpi.ErrPeerLost]. If n is less than 1, no task is run again.
//
// Only a fault-tolerant job survives the death of a rank. That needs Open MPI 5, started with mpirun --with-ft ulfm.
// All ranks of the communicator must be alive until Map has begun to read its inputs. So after a death, call
// [mpi.Comm.Shrink], and give the result to later calls of Map.
func Retry(n int) Option { return func(s *settings) { s.survives, s.retries = true, n } }

// Progress makes [Map] report on standard error how many tasks have finished, their rate, and the estimated time that
// is left. total is the number of inputs, or 0 if that is not known. On a terminal, the report is a progress bar.
// Otherwise it is a plain line, which is written after 10 seconds, then at growing intervals of up to five minutes, and
// at the end.
func Progress(total int) Option { return func(s *settings) { s.progress, s.total = true, total } }

// Map calls f once for each input, on [mpi.Workers] goroutines of every rank of c. Ranging over the result is
// collective, so every rank must run the loop. Rank 0 supplies the inputs, and its loop gets the results in the order
// of the inputs. The other ranks ignore inputs, which may be nil there. The body of their loop runs only to report an
// error that has ended the whole map.
//
// Inputs and outputs are encoded with [mpi.Binary], even for tasks that run on rank 0, so f gets a copy. They are
// encoded later, in batches. So inputs must not change a value after yielding it, and f must not change one after
// returning it. If f returns an error or panics, or if a value cannot be encoded, that is reported in the task's
// [Result], and the other tasks continue.
//
// inputs may be endless. Map reads it on a goroutine of its own, ahead of the loop. It reads ahead by about 40 values
// for each worker, and if the tasks are short, by up to 8,192 more for each rank, however large the values are. Results
// that wait for an earlier one count towards the same limit. So one task that takes far longer than the rest eventually
// leaves the workers idle; [Unordered] avoids that. If inputs is blocked when the loop ends, its goroutine stays until
// it next yields.
//
// If rank 0 leaves its loop early, the contexts of the running tasks are cancelled on all ranks, and the other ranks'
// loops end without an error. If ctx ends on any rank, or a rank dies (but see [Retry]), every rank's loop gets that
// error in its last iteration. In both cases, each rank waits for its own running tasks to return.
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
