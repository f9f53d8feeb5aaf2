package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/pool"
)

// upTo yields n numbers, or with a negative n has no end.
func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i != n && yield(i); i++ { //nolint:revive // the loop is all of it
		}
	}
}

func square(_ context.Context, i int) (int, error) { return i * i, nil }

// collect returns a map's results, and the error that has ended it.
func collect[I, O any](results iter.Seq2[pool.Result[I, O], error]) (all []pool.Result[I, O], last error) {
	for r, err := range results {
		if last = err; err == nil {
			all = append(all, r)
		}
	}
	return all, last
}

func TestEveryInputHasOneResultAgainAndAgain(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
			goroutines := 0
			for round, n := range []int{0, 1, 20_000, 7, 20_000, 3} {
				var opts []pool.Option
				if round > 2 {
					opts = append(opts, pool.Unordered())
				}
				all := check.Must(collect(pool.Map(t.Context(), c, upTo(n), square, opts...)))
				if round > 2 {
					slices.SortFunc(all, func(a, b pool.Result[int, int]) int { return a.Index - b.Index })
				}
				if c.Rank() > 0 {
					n = 0
				}
				check.Equal(t, "results", len(all), n)
				for i, r := range all {
					if r != (pool.Result[int, int]{Index: i, In: i, Out: i * i}) {
						t.Fatalf("result %d is %+v", i, r)
					}
				}
				if round == 0 {
					goroutines = runtime.NumGoroutine()
				}
			}
			check.Equal(t, "goroutines are left behind", runtime.NumGoroutine() > goroutines+3, false)
		})
	}
}

func TestATasksFailureIsItsResult(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		inputs := []any{"fine", "error", "panic", "exit", "output", struct{}{}, "fine"}
		all := check.Must(collect(pool.Map(t.Context(), c, slices.Values(inputs), func(_ context.Context, in any) (any, error) {
			switch in {
			case "error":
				return c.Rank(), fmt.Errorf("reading: %w", fs.ErrNotExist)
			case "panic":
				panic("out of cheese")
			case "exit":
				runtime.Goexit()
			case "output":
				return t.Name, nil
			}
			return []string{"done"}, nil
		})))
		if c.Rank() > 0 {
			return
		}
		var failure *pool.TaskError
		check.OK(t, all[0].Err, all[6].Err)
		check.Equal(t, "output", all[6].Out, any([]string{"done"}))
		check.Is(t, all[1].Err, fs.ErrNotExist, "reading: ")
		check.Equal(t, "the rank", errors.As(all[1].Err, &failure) && failure.Rank == all[1].Out, true)
		check.Is(t, all[2].Err, nil, "on rank ", "panic: out of cheese", "pool_test.go")
		check.Is(t, all[3].Err, nil, "runtime.Goexit")
		check.Is(t, all[4].Err, mpi.ErrInvalid, "the output cannot be sent")
		check.Is(t, all[5].Err, mpi.ErrInvalid, "the input cannot be sent")
	})
}

func TestEndingCancelsTheRunningTasksEverywhere(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		errStop := errors.New("enough")
		for _, ender := range []int{-1, 0, 2} { // the loop, or else the context of a rank
			ctx, cancel := context.WithCancelCause(t.Context())
			var running atomic.Int32
			var last error
			for r, err := range pool.Map(ctx, c, upTo(-1), func(ctx context.Context, i int) (int, error) {
				running.Add(1)
				defer running.Add(-1)
				if c.Rank() == ender {
					cancel(errStop)
				}
				if i > 0 || ender >= 0 {
					<-ctx.Done()
				}
				return i, ctx.Err()
			}) {
				if last = err; err == nil {
					check.Equal(t, "the only result", r, pool.Result[int, int]{})
					break
				}
			}
			if check.Equal(t, "tasks that still run", running.Load(), 0); ender < 0 {
				check.OK(t, last)
			} else {
				check.Is(t, last, errStop, "context canceled")
			}
			cancel(nil)
		}
	})
}

func TestInputsAreReadABoundedWayAheadAndMayWaitForResults(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		var read atomic.Int64
		counted := func(yield func(int) bool) {
			upTo(-1)(func(i int) bool { return read.Add(1) > 0 && yield(i) })
		}
		for r, err := range pool.Map(t.Context(), c, counted, square) {
			if check.OK(t, err); r.Index%50_000 == 0 {
				time.Sleep(20 * time.Millisecond)
			}
			if ahead := int(read.Load()) - r.Index; ahead > 20_000 {
				t.Fatalf("%d inputs have been read ahead", ahead)
			}
			if r.Index == 100_000 {
				break
			}
		}

		next, steps := make(chan int, 1), 0
		next <- 2
		chain := func(yield func(int) bool) {
			for i := range next {
				yield(i)
			}
		}
		for r, err := range pool.Map(t.Context(), c, chain, square) {
			if check.OK(t, err); r.Out < 65536 {
				next <- r.Out
			} else {
				close(next)
			}
			steps++
		}
		check.Equal(t, "steps", steps, 4*(1-c.Rank()))
	})
}

// Short tasks make the ranks hold long queues. The last tasks end only once every worker runs one at the same time.
func TestTasksThatWaitBehindLongOnesMoveToIdleRanks(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		const short = 30_000
		workers, meeting := check.Must(mpi.AllreduceOne(c, mpi.Workers(), mpi.Sum)), check.Must(c.Dup())
		var here atomic.Int32
		met := make(chan struct{})
		all := check.Must(collect(pool.Map(t.Context(), c, upTo(short+workers), func(ctx context.Context, i int) (struct{}, error) {
			if i >= short && int(here.Add(1)) == mpi.Workers() {
				check.OK(t, mpi.WaitAll(ctx, check.Must(meeting.Ibarrier())))
				close(met)
			} else if i >= short {
				<-met
			}
			return struct{}{}, nil
		})))
		check.Equal(t, "results", len(all), (short+workers)*max(1-c.Rank(), 0))
	}, mpitest.Timeout(20*time.Second))
}

func TestMisuseEndsTheLoopOnEveryRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		check.Is(t, check.Err(collect(pool.Map(ctx, c, nil, square))), mpi.ErrInvalid, "the inputs are nil")
		check.Is(t, check.Err(collect(pool.Map[int, int](ctx, c, upTo(1), nil))), mpi.ErrInvalid, "the function is nil")
		check.Is(t, check.Err(collect(pool.Map(ctx, nil, upTo(1), square))), mpi.ErrInvalid, "nil")
		check.Is(t, check.Err(collect(pool.Map(ctx, c, upTo(1), func(context.Context, int) (chan int, error) { return nil, nil }))),
			mpi.ErrInvalid, "chan int")
		if c.Rank() == 0 {
			check.Is(t, check.Err(collect(pool.Map(ctx, c, upTo(-1), square))), mpi.ErrType, "different types")
			defer func() { check.Contains(t, fmt.Sprint(recover()), "no more inputs") }()
		} else {
			check.Is(t, check.Err(collect(pool.Map(ctx, c, nil, func(context.Context, int) (string, error) { return "", nil }))), mpi.ErrType)
		}
		check.Is(t, check.Err(collect(pool.Map(ctx, c, func(func(int) bool) { panic("no more inputs") }, square))), nil, "rank 0 has panicked")
	})
}

func TestInputsThatExitTheirGoroutineDoNotPassForComplete(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		defer func() { check.Contains(t, fmt.Sprint(recover()), "runtime.Goexit") }()
		check.Must(collect(pool.Map(t.Context(), c, func(func(int) bool) { runtime.Goexit() }, square)))
	})
}
