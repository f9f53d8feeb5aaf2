package rma_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

// Five ranks take three rounds in a fence, and the last does not go all the way round.
func TestSoftwareWindows(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		const n = 1 << 19
		f, me := newFixture[int](world, "Allocate-mpi", n), world.Rank()
		t.Run("a fence counts what every rank sends to every other", func(t *testing.T) {
			check.OK(t, f.Fence())
			for round := 1; round <= 20; round++ {
				for target := range world.Size() {
					for range me * target {
						check.OK(t, f.Accumulate([]int{1}, target, round%2, mpi.Sum))
					}
				}
				check.OK(t, f.Fence())
				check.Equal(t, "sum", f.local[round%2], (round+1)/2*10*me)
			}
			check.OK(t, f.Fence(rma.NoSucceed))
		})
		// Rank 1 is late for each kind of epoch, and its memory must not change until it has come.
		early := func(t *testing.T, value int, open, shut, admit func() error) {
			t.Helper()
			if check.OK(t, world.Barrier()); me == 1 {
				before := check.Heap()
				time.Sleep(100 * time.Millisecond)
				check.Equal(t, "before the epoch", f.local[n-1] == value || f.local[2] == value, false)
				if held := check.Heap() - before; held > 3<<20 {
					t.Errorf("%d bytes are held for one origin", held)
				}
				check.OK(t, admit())
			} else {
				check.OK(t, open())
			}
			for at := 2; at < n && me == 0; at += 2 { // eight times what may be held
				check.OK(t, f.Put([]int{value, value}, 1, at))
			}
			check.OK(t, shut())
			if settle(t, f); me == 1 {
				check.Equal(t, "after it", []int{f.local[2], f.local[n-1]}, []int{value, value})
			}
		}
		only := func(rank int, f func() error) func() error {
			return func() error {
				if me != rank {
					return nil
				}
				return f()
			}
		}
		t.Run("requests of the next fence are held, within bounds", func(t *testing.T) {
			open := func() error { return f.Fence(rma.NoPrecede) }
			early(t, 1, open, func() error { return f.Fence(rma.NoSucceed) }, open)
		})
		t.Run("requests wait for Post", func(t *testing.T) {
			early(t, 2, only(0, func() error { return f.Start([]int{1}) }), only(0, f.Complete),
				func() error { return errors.Join(f.Post([]int{0}), f.Wait(t.Context())) })
		})
		t.Run("requests wait for the lock", func(t *testing.T) {
			check.OK(t, world.Barrier(), only(1, func() error { return f.Lock(t.Context(), 1) })())
			early(t, 3, only(0, func() error { return f.LockAll() }), only(0, f.UnlockAll), func() error { return f.Unlock(1) })
		})
		t.Run("accesses do not allocate", func(t *testing.T) {
			src, dst := make([]int, 1<<13), make([]int, 1<<13)
			check.NoAllocs(t, "puts, gets and a fence", func() {
				check.Must(0, errors.Join(f.Fence(), f.Put(src[:1], f.next, 0), f.Get(dst[:1], f.prev, 1), f.Put(src, f.next, 2)))
			})
			check.OK(t, f.Fence())
		})
		t.Run("reductions are right where libraries are not", func(t *testing.T) {
			w := check.Must(rma.Allocate[uint8](world, 128, rma.Software()))
			high := make([]uint8, 64)
			high[63] = math.MaxUint8 - uint8(me)
			check.OK(t, w.Fence(), w.Accumulate(high, 0, 0, mpi.Sum), w.Accumulate(high[63:], 0, 64, mpi.Max), w.Fence())
			if me == 0 {
				check.Equal(t, "sum and greatest", w.Local()[63:65], []uint8{256 - 15, math.MaxUint8})
			}
		})
		t.Run("ranks must ask alike", func(t *testing.T) {
			check.Is(t, check.Err(rma.Allocate[int](world, 1, []rma.WindowOption{rma.Software(), nil}[me%2])), mpi.ErrInvalid, "software")
			check.Is(t, check.Err(rma.AllocateShared[int](world, 1, rma.Software())), mpi.ErrInvalid, "shared")
			check.Is(t, check.Err(rma.Allocate[int](world, 1, rma.Software(), rma.Foreign(1))), mpi.ErrInvalid, "foreign")
		})
	})
}

func TestStalledReceiverCostsOnlyItsChannel(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		everyWay(t, world, func(t *testing.T, w way) {
			l, msg := newLink(t, world, w), make([]int32, 1<<14)
			echo := func(id int) {
				check.OK(t, l.sender(id).Send(t.Context(), msg))
				check.Equal(t, "length", len(check.Must(l.receiver(id).Recv(t.Context(), nil))), len(msg))
				l.meet()
			}
			echo(1)
			before := check.Heap()
			const depth = 4
			deep, wide := l.sender(2, rma.Depth(depth)), l.sender(3)
			for range depth {
				check.OK(t, deep.Send(t.Context(), msg))
			}
			check.Is(t, deep.Send(soon(t), msg), nil, "deadline")
			for sent := 0; wide.Send(soon(t), msg) == nil; sent++ {
				if sent > 40 {
					t.Fatal("the channel has taken more than its 2 MiB")
				}
			}
			echo(4)
			// It holds what the peer has sent, and some spare buffers.
			if more := check.Heap() - before; more > 6<<20 {
				t.Errorf("two stalled channels each way take %d bytes", more)
			}
		})
	})
}
