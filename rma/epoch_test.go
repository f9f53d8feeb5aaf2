package rma_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

func TestEpochs(t *testing.T) {
	everyWindow(t, 1, map[string]func(*testing.T, fixture[int]){
		"calls outside their epoch are errors": func(t *testing.T, f fixture[int]) {
			ctx, to, buf := t.Context(), f.next, []int{1}
			put := func() error { return f.Put(buf, to, f.at(to, 0)) }
			refused := func(errs ...error) {
				t.Helper()
				for _, err := range errs {
					check.Is(t, err, rma.ErrEpoch)
				}
			}
			refused(put(), f.Complete(), f.Wait(ctx), check.Err(f.Test()), f.Unlock(to), f.UnlockAll(), f.Flush(to), f.FlushAll(), f.Sync())

			check.OK(t, f.Fence(), put())
			refused(f.Lock(ctx, to), f.LockAll(), f.Start(nil), f.Post(nil), f.Flush(to), f.Fence(rma.NoPrecede),
				check.Err(f.Rput(buf, to, f.at(to, 0))), check.Err(check.Must(rma.Atomics(f.Window)).Load(to, f.at(to, 0))))
			check.OK(t, f.Fence(rma.NoSucceed))
			refused(put())

			check.OK(t, f.Start(nil), f.Post(nil))
			refused(put(), f.Start(nil), f.Post(nil), f.Fence(), f.Lock(ctx, to))
			check.OK(t, f.Complete(), f.Wait(ctx), f.LockShared(ctx, f.comm.Rank()))
			refused(f.Fence(), f.LockAll(), f.UnlockAll())
			if to != f.comm.Rank() {
				refused(put(), f.Flush(to))
			}
			check.OK(t, f.Unlock(f.comm.Rank()))

			check.Is(t, f.Fence(rma.NoCheck), mpi.ErrInvalid, "assertion")
			check.Is(t, f.Post([]int{0, 0}), mpi.ErrInvalid, "twice")
			check.Is(t, f.Start([]int{-1}), mpi.ErrInvalid, "rank -1")
			check.Is(t, f.Lock(ctx, 99), mpi.ErrInvalid, "rank 99")
		},
		"an exclusive lock excludes goroutines and ranks": func(t *testing.T, f fixture[int]) {
			const goroutines, each = 4, 5
			check.Go(t, goroutines, func(int) (err error) {
				n := []int{0}
				for range each {
					err = errors.Join(err, f.Lock(t.Context(), 0), f.Get(n, 0, f.at(0, 0)), f.Flush(0))
					n[0]++
					runtime.Gosched()
					err = errors.Join(err, f.Put(n, 0, f.at(0, 0)), f.Unlock(0))
				}
				return err
			})()
			if settle(t, f); f.comm.Rank() == 0 {
				check.Equal(t, "count", f.local[0], goroutines*each*f.comm.Size())
			}
		},
		"goroutines share a shared lock, and a context ends the wait for them": func(t *testing.T, f fixture[int]) {
			me := f.comm.Rank()
			check.OK(t, f.LockShared(t.Context(), me), f.LockShared(t.Context(), me), f.Unlock(me))
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			check.Is(t, f.Lock(ctx, me), context.DeadlineExceeded)
			exclusive := check.Blocks(t, func() error { return f.Lock(t.Context(), me) })
			check.OK(t, f.Unlock(me), exclusive(), f.Unlock(me), f.comm.Barrier())
			check.OK(t, f.LockAll(), f.LockAll(), f.UnlockAll(), f.Flush(me), f.UnlockAll())
		},
		"a cancelled Wait leaves the epoch open": func(t *testing.T, f fixture[int]) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			check.OK(t, f.Post([]int{f.prev}))
			check.Is(t, f.Wait(ctx), context.DeadlineExceeded)
			check.OK(t, f.comm.Barrier(), f.Start([]int{f.next}), f.Put([]int{8}, f.next, f.at(f.next, 0)), f.Complete(), f.Wait(t.Context()))
			check.Equal(t, "local", f.local[0], 8)
		},
		"Close ends a Post that nobody answers": func(t *testing.T, f fixture[int]) {
			check.OK(t, f.Post([]int{f.prev}))
			waiting := check.Blocks(t, func() error { return f.Wait(t.Context()) })
			check.OK(t, f.comm.Barrier(), f.Close())
			check.Is(t, waiting(), mpi.ErrClosed)
		},
		"Close completes one rank's accesses after a fence": func(t *testing.T, f fixture[int]) {
			got := []int{0}
			f.local[0] = 6
			if check.OK(t, f.Fence()); f.comm.Rank() == 0 {
				check.OK(t, f.Get(got, f.next, f.at(f.next, 0)), f.Close())
				check.Equal(t, "value", got[0], 6)
			}
		},
		"Close ends a lock and the waits for it": func(t *testing.T, f fixture[int]) {
			check.OK(t, f.Lock(t.Context(), f.next))
			waiting := check.Blocks(t, func() error { return f.Lock(t.Context(), f.next) })
			check.OK(t, f.Close())
			check.Is(t, waiting(), mpi.ErrClosed)
		},
	})
}

func TestTwoFencesAtOnceAreAnError(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := check.Must(rma.Allocate[int](world, 1))
		if check.OK(t, w.Fence()); world.Rank() == 1 {
			check.OK(t, world.Barrier(), w.Fence())
			return
		}
		first := check.Blocks(t, func() error { return w.Fence() })
		check.Is(t, w.Fence(), mpi.ErrConcurrent)
		check.OK(t, world.Barrier(), first())
	})
}

func TestEightPairsWithAWindowEach(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var windows []fixture[int]
		for i := range 8 {
			windows = append(windows, newFixture[int](world, []string{"Allocate", "Create", "Allocate-mpi", "Create-ofi"}[i%4], 2))
		}
		check.Go(t, len(windows), func(g int) (err error) {
			f, peer := windows[g], []int{1 - world.Rank()}
			for round := 0; round < 2000 && err == nil; round++ {
				want := []int{g, round}
				if world.Rank() == 0 {
					err = errors.Join(f.Start(peer), f.Put(want, 1, 0), f.Complete())
				} else {
					err = errors.Join(f.Post(peer), f.Wait(t.Context()))
					check.Equal(t, "payload", f.local, want)
				}
			}
			return err
		})()
	})
}

func TestFinalizeClosesLeakedWindowsInAnyState(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var leaked []fixture[int]
		for _, flavor := range flavorsOf(world) {
			var f [4]fixture[int]
			for i := range f {
				f[i] = newFixture[int](world, flavor, 1)
			}
			next, prev := f[0].next, f[0].prev
			check.OK(t, f[0].Fence(), f[0].Put([]int{1}, next, f[0].at(next, 0)), f[1].LockAll(), f[2].Post([]int{prev}), f[3].Lock(t.Context(), next))
			leaked = append(leaked, f[:]...)
		}
		for i := 0; i < len(leaked) && world.Rank() == 0; i += 12 { // while the others are in Finalize
			check.OK(t, leaked[i+2].Close(), leaked[i].Close())
		}
		check.OK(t, mpi.Finalize())
		for _, f := range leaked {
			check.Is(t, f.Fence(), mpi.ErrClosed)
			check.OK(t, f.Close())
		}
		clear(leaked)
		runtime.GC()
		runtime.GC()
		check.Is(t, check.Err(rma.Allocate[int](world, 1)), mpi.ErrClosed)
	})
}

func TestEpochChannel(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.Is(t, check.Err(rma.NewEpochChannel[int](world, 1, 1, 3)), mpi.ErrInvalid, "twice")
		check.Is(t, check.Err(rma.NewEpochChannel[int](world, 0, 1, -1)), mpi.ErrInvalid, "length")
		check.Is(t, check.Err(rma.Create(world, make([]int64, 4)[1:], rma.Foreign(3))), mpi.ErrInvalid, "aligned")
		ch, ctx := check.Must(rma.NewEpochChannel[int32](world, 1, 0, 3)), t.Context()
		if world.Rank() == 1 {
			check.Is(t, check.Err(ch.Recv(ctx, nil)), mpi.ErrInvalid, "not the channel's receiver")
			check.Is(t, ch.Send(nil), mpi.ErrInvalid, "0 elements, not 3")
			check.OK(t, world.Barrier(), ch.Send([]int32{1, 2, 3}))
			check.Go(t, 4, func(g int) error { return ch.Send([]int32{int32(g), 0, 0}) })()
			msg := []int32{0, 0, 0}
			check.NoAllocs(t, "Send", func() { check.Must(0, ch.Send(msg)) })
			check.OK(t, ch.Close())
			check.Is(t, ch.Send(msg), mpi.ErrClosed)
			return
		}
		check.Is(t, ch.Send([]int32{1, 2, 3}), mpi.ErrInvalid, "not the channel's sender")
		short, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		check.Is(t, check.Err(ch.Recv(short, nil)), context.DeadlineExceeded)
		check.OK(t, world.Barrier())
		buf := check.Must(ch.Recv(ctx, []int32{0}))
		check.Equal(t, "message", buf, []int32{0, 1, 2, 3})
		seen := make([]bool, 4)
		check.Go(t, 4, func(int) error {
			seen[check.Must(ch.Recv(ctx, nil))[0]] = true
			return nil
		})()
		check.Equal(t, "messages", seen, []bool{true, true, true, true})
		check.NoAllocs(t, "Recv", func() { check.Must(ch.Recv(ctx, buf[:0])) })
		check.OK(t, ch.Close())
		check.Is(t, check.Err(ch.Recv(ctx, nil)), mpi.ErrClosed)
	})
}
