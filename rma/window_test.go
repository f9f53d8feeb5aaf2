package rma_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

// fixture is a window of any flavor, seen alike.
type fixture[T any] struct {
	*rma.Window[T]
	comm       *mpi.Comm
	local      []T
	bases      []int // each rank's first offset
	next, prev int   // in a ring of the ranks
}

func (f fixture[T]) at(rank, index int) int { return f.bases[rank] + index }

// flavorsOf returns the kinds of window that c can have. One that names a transport is a software window.
func flavorsOf(c *mpi.Comm) []string {
	flavors := []string{"Allocate", "Create", "CreateDynamic"}
	if c.Size() > 1 {
		flavors = append(flavors, "Allocate-mpi", "CreateDynamic-mpi")
	}
	if c.Size() > 1 && withFabric {
		flavors = append(flavors, "Create-ofi")
	}
	if oneHost(c) {
		flavors = append(flavors, "AllocateShared")
	}
	return flavors
}

func newFixture[T any](c *mpi.Comm, flavor string, n int) fixture[T] {
	f := fixture[T]{comm: c, bases: make([]int, c.Size()), next: (c.Rank() + 1) % c.Size(), prev: (c.Rank() + c.Size() - 1) % c.Size()}
	mem := make([]T, n+1)[1:] // as badly aligned as a T can be
	var software rma.WindowOption
	flavor, transport, _ := strings.Cut(flavor, "-")
	if transport != "" {
		software = rma.Software(rma.Over(transports[transport]))
	}
	switch flavor {
	case "Allocate":
		f.Window = check.Must(rma.Allocate[T](c, n, software))
	case "AllocateShared":
		f.Window = check.Must(rma.AllocateShared[T](c, n))
	case "Create":
		f.Window = check.Must(rma.Create(c, mem, software))
	default:
		f.Window, f.local = check.Must(rma.CreateDynamic[T](c, software)), mem
		f.bases[c.Rank()] = check.Must(f.Attach(mem))
		check.Must(0, mpi.Allreduce(c, f.bases, f.bases, mpi.Sum))
		return f
	}
	f.local = f.Local()
	return f
}

// everyWindow runs each case on a new window of n elements, of every flavor, on three ranks and on one.
func everyWindow[T any](t *testing.T, n int, cases map[string]func(t *testing.T, f fixture[T])) {
	t.Helper()
	for _, ranks := range []int{3, 1} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			flavors := flavorsOf(world)
			for _, name := range slices.Sorted(maps.Keys(cases)) {
				for _, flavor := range flavors {
					t.Run(name+"/"+flavor, func(t *testing.T) {
						f := newFixture[T](world, flavor, n)
						cases[name](t, f)
						check.OK(t, f.Close())
					})
				}
			}
		})
	}
}

// settle makes every rank's accesses under locks visible in f.local.
func settle[T any](t *testing.T, f fixture[T]) {
	t.Helper()
	me := f.comm.Rank()
	check.OK(t, f.comm.Barrier(), f.Lock(t.Context(), me), f.Sync(), f.Unlock(me))
}

func TestAccesses(t *testing.T) {
	everyWindow(t, 4, map[string]func(*testing.T, fixture[int32]){
		"put and get between fences": func(t *testing.T, f fixture[int32]) {
			me, got := int32(f.comm.Rank()), make([]int32, 4)
			check.OK(t, f.Fence(rma.NoPrecede), f.Put([]int32{me + 1, me + 2}, f.next, f.at(f.next, 2)), f.Put(nil, f.next, f.at(f.next, 4)))
			check.OK(t, f.Fence(rma.NoStore, rma.NoPut), f.Get(got, f.next, f.at(f.next, 0)), f.Fence(rma.NoSucceed))
			check.Equal(t, "local", f.local, []int32{0, 0, int32(f.prev) + 1, int32(f.prev) + 2})
			check.Equal(t, "remote", got, []int32{0, 0, me + 1, me + 2})
		},
		"accumulate from every rank": func(t *testing.T, f fixture[int32]) {
			me, size := int32(f.comm.Rank()), int32(f.comm.Size())
			check.OK(t, f.Fence(), f.Accumulate([]int32{1, 2}, 0, f.at(0, 0), mpi.Sum), f.Accumulate([]int32{me}, 0, f.at(0, 2), mpi.Max),
				f.Accumulate([]int32{1 << me}, 0, f.at(0, 3), mpi.BitOr), f.Fence())
			if me == 0 {
				check.Equal(t, "local", f.local, []int32{size, 2 * size, size - 1, 1<<size - 1})
			}
		},
		"fetching under a lock": func(t *testing.T, f fixture[int32]) {
			to, at, old := f.next, f.at(f.next, 0), make([]int32, 7)
			five, seven, nine := int32(5), int32(7), int32(9)
			check.OK(t, f.Lock(t.Context(), to), f.Accumulate([]int32{1, 2}, to, at, rma.Replace), f.Flush(to),
				f.GetAccumulate(old[:2], []int32{4, 4}, to, at, mpi.Sum), f.Flush(to),
				f.CompareAndSwap(&old[2], &seven, &nine, to, at), f.Flush(to),
				f.CompareAndSwap(&old[3], &five, &seven, to, at), f.Flush(to),
				f.FetchAndOp(&old[4], &five, to, at, mpi.Prod), f.FlushAll(),
				f.FetchAndOp(&old[5], nil, to, at, rma.NoOp), f.FlushLocalAll(),
				f.GetAccumulate(old[6:], nil, to, at+1, rma.NoOp), f.Unlock(to))
			check.Equal(t, "old values", old, []int32{1, 2, 5, 5, 7, 35, 6})
		},
		"request forms": func(t *testing.T, f fixture[int32]) {
			to, at, got := f.next, f.at(f.next, 0), make([]int32, 4)
			done := func(r *mpi.Request, err error) {
				check.OK(t, err)
				check.OK(t, check.Err(r.Wait(t.Context())))
			}
			check.OK(t, f.LockAll(rma.NoCheck))
			done(f.Rput([]int32{1, 2}, to, at))
			check.OK(t, f.Flush(to))
			done(f.Raccumulate([]int32{10, 10}, to, at, mpi.Sum))
			done(f.RgetAccumulate(got[:2], []int32{2, 2}, to, at, mpi.Sum))
			check.OK(t, f.FlushAll())
			done(f.Rget(got[2:], to, at))
			check.Equal(t, "values", got, []int32{11, 12, 13, 14})
			done(f.Rget(nil, to, at))
			check.Must(f.Rget(got, to, at)) // left for Close
		},
		"post, start, complete and wait": func(t *testing.T, f fixture[int32]) {
			check.OK(t, f.Fence()) // with no access after it, another kind of epoch may follow
			for round := range int32(4) {
				check.OK(t, f.Post([]int{f.prev}))
				check.Equal(t, "Test before any Start", round == 0 && check.Must(f.Test()), false)
				check.OK(t, f.comm.Barrier(), f.Start([]int{f.next}), f.Put([]int32{round}, f.next, f.at(f.next, 1)), f.Complete())
				for round%2 == 0 && !check.Must(f.Test()) {
					runtime.Gosched()
				}
				if round%2 == 1 {
					check.OK(t, f.Wait(t.Context()))
				}
				check.Equal(t, "local", f.local[1], round)
			}
			check.OK(t, f.Post(nil), f.Start(nil), f.Complete(), f.Wait(t.Context()))
		},
		"bad accesses change nothing": func(t *testing.T, f fixture[int32]) {
			to, buf := f.next, []int32{1, 1}
			check.OK(t, f.Fence())
			for _, index := range []int{3, 4, 5, -1, 1 << 38} {
				check.Is(t, f.Put(buf, to, f.at(to, index)), rma.ErrBounds, "Window.Put")
			}
			check.Is(t, f.Get(buf, to, math.MaxInt), rma.ErrBounds)
			check.Is(t, f.Accumulate(buf, to, math.MinInt, mpi.Sum), rma.ErrBounds)
			check.Is(t, f.Put(buf, f.comm.Size(), 0), mpi.ErrInvalid, "rank")
			check.Is(t, f.Accumulate(buf, to, f.at(to, 0), nil), mpi.ErrInvalid, "nil")
			check.Is(t, f.Accumulate(buf, to, f.at(to, 0), mpi.NewOp(func(_, _ []int32) {}, true)), mpi.ErrInvalid, "NewOp")
			check.Is(t, f.Accumulate(buf, to, f.at(to, 0), rma.NoOp), mpi.ErrInvalid, "NoOp")
			check.Is(t, f.GetAccumulate(buf[:1], buf, to, f.at(to, 0), mpi.Sum), mpi.ErrInvalid, "dst has 1")
			check.Is(t, f.GetAccumulate(buf, buf, to, f.at(to, 0), mpi.Sum), mpi.ErrInvalid, "overlaps")
			check.Is(t, f.CompareAndSwap(&buf[0], nil, &buf[1], to, f.at(to, 0)), mpi.ErrInvalid, "nil")
			check.Is(t, mpi.Allreduce(f.comm, buf, buf, rma.Replace), mpi.ErrInvalid, "windows")
			check.OK(t, f.Fence())
			check.Equal(t, "local", f.local, make([]int32, 4))
		},
		"put does not allocate": func(t *testing.T, f fixture[int32]) {
			var bufs [][]int32
			for range 12 {
				bufs = append(bufs, make([]int32, 4))
			}
			check.OK(t, f.LockAll())
			check.NoAllocs(t, "puts and a flush", func() {
				for i, buf := range bufs {
					check.Must(0, f.Put(buf[:1], f.comm.Rank(), f.at(f.comm.Rank(), i%4)))
				}
				check.Must(0, f.Flush(f.comm.Rank()))
			})
		},
	})
}

// The buffers are long enough that a library may read them only during the fence.
func TestTemporaryBufferOutlivesACollection(t *testing.T) {
	const n, puts = 1 << 16, 6
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, flavor := range flavorsOf(world) {
			f := newFixture[int32](world, flavor, n*puts)
			check.OK(t, f.Fence())
			var buffers []weak.Pointer[int32]
			for i := range puts {
				buf := check.Sequence[int32](i*n, n)
				buffers = append(buffers, weak.Make(&buf[0]))
				check.OK(t, f.Put(buf, f.next, f.at(f.next, i*n)))
			}
			alive := func() int {
				runtime.GC()
				return len(slices.DeleteFunc(slices.Clone(buffers), func(p weak.Pointer[int32]) bool { return p.Value() == nil }))
			}
			if n := alive(); oneHost(world) && !strings.Contains(flavor, "-") { // a software window knows when one has left
				check.Equal(t, "buffers alive in the epoch", n, puts)
			}
			check.OK(t, f.Fence())
			check.Equal(t, "buffers alive after it", alive(), 0)
			check.Equal(t, "local", f.local, check.Sequence[int32](0, n*puts))
		}
	})
}

func TestWindowsHaveAlignedZeroedMemoryOfAnyLength(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		lengths := []int{3, 0, 100001}
		for range 2 { // the second may get the first's memory
			w := check.Must(rma.AllocateShared[uint8](world, lengths[world.Rank()]))
			check.Equal(t, "lengths", []int{w.Len(0), w.Len(1), w.Len(2), w.Len(3)}, append(lengths, 0))
			check.Equal(t, "memory", w.Local(), make([]uint8, lengths[world.Rank()]))
			for i := range w.Local() {
				w.Local()[i] = 7
			}
			check.OK(t, world.Barrier())
			for rank, n := range lengths {
				mem := check.Must(w.Shared(rank))
				check.Equal(t, "a rank's memory", mem, slices.Repeat([]uint8{7}, n))
				check.Equal(t, "alignment", uintptr(unsafe.Pointer(unsafe.SliceData(mem)))%64, 0)
			}
			check.OK(t, w.SetName("halo"), w.Close(), w.Close())
			check.Equal(t, "after Close", []any{w.Name(), w.Local() == nil}, []any{"halo", true})
			check.Is(t, w.Fence(), mpi.ErrClosed)
			check.Is(t, w.Put([]uint8{1}, 0, 0), mpi.ErrClosed)
		}
		w := check.Must(rma.Allocate[uint8](world, 1+world.Rank()))
		check.Equal(t, "alignment", uintptr(unsafe.Pointer(&w.Local()[0]))%64, 0)
		check.Is(t, check.Err(w.Shared(0)), mpi.ErrInvalid, "AllocateShared")
		check.Is(t, check.Err(w.Attach(nil)), mpi.ErrInvalid, "CreateDynamic")
		check.Is(t, w.SetName("a\x00"), mpi.ErrInvalid, "NUL")
		check.OK(t, check.Must(rma.Create[int](world, nil)).Fence(), check.Must(rma.Allocate[int](world, 0)).Fence())
	})
}

func TestOneRanksMistakeFailsTheWindowOnAll(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.Is(t, check.Err(rma.Allocate[int](world, -world.Rank())), mpi.ErrInvalid, "Allocate", "length is -1")
		check.Is(t, check.Err(rma.Allocate[int](world, world.Rank()<<40)), rma.ErrNoMemory, "/dev/shm")
		check.Is(t, check.Err(rma.Allocate[int](world, world.Rank()*math.MaxInt)), rma.ErrNoMemory)
		check.Is(t, check.Err(rma.Allocate[struct{ P *int }](world, 1)), mpi.ErrInvalid, ".P")
		if world.Rank() == 0 {
			check.Is(t, check.Err(rma.Allocate[int32](world, 1)), mpi.ErrType)
		} else {
			check.Is(t, check.Err(rma.Allocate[float32](world, 1)), mpi.ErrType)
		}
		check.Is(t, check.Err(rma.Allocate[int](nil, 1)), mpi.ErrInvalid, "nil")
		check.Is(t, (*rma.Window[int])(nil).Put([]int{1}, 0, 0), mpi.ErrInvalid, "nil")
		check.Is(t, new(rma.Window[int]).Fence(), mpi.ErrInvalid, "nil")
		check.OK(t, check.Must(rma.Allocate[int](world, 1)).Close())
	})
}

func TestUnsignedComparisonsAreRightOrRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := check.Must(rma.Allocate[uint64](world, 1))
		w.Local()[0] = math.MaxUint64
		check.OK(t, w.Fence())
		err := w.Accumulate([]uint64{5}, 1-world.Rank(), 0, mpi.Min)
		if check.OK(t, w.Fence()); errors.Is(err, errors.ErrUnsupported) {
			check.Contains(t, err.Error(), "MPICH", "4.0")
		} else {
			check.Equal(t, "result", []any{w.Local()[0], err}, []any{uint64(5), nil})
		}
	})
}

func TestDetachedMemoryIsOutOfBounds(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		f := newFixture[int](world, "CreateDynamic", 2)
		check.Is(t, check.Err(f.Attach(f.local[1:])), mpi.ErrInvalid, "overlaps")
		empty := check.Must(f.Attach(nil))
		check.OK(t, f.Detach(empty), f.Fence(), f.Put([]int{1}, f.next, f.at(f.next, 0)), f.Fence(), f.Detach(f.bases[world.Rank()]))
		check.Is(t, f.Detach(empty), mpi.ErrInvalid, "no region")
		for range 1100 { // every slot of the table is used again
			check.OK(t, f.Detach(check.Must(f.Attach(f.local))))
		}
		check.Must(f.Attach(f.local))
		check.OK(t, f.Fence())
		check.Is(t, f.Put([]int{2}, f.next, f.at(f.next, 0)), rma.ErrBounds, "no region")
		check.Is(t, f.Put([]int{2}, f.next, 0), rma.ErrBounds, "no region")
		check.OK(t, f.Fence())
		check.Equal(t, "local", f.local, []int{1, 0})
	})
}

func TestTargetNeedNotCallWeft(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, flavor := range flavorsOf(world) {
			f := newFixture[int64](world, flavor, 2)
			if world.Rank() == 0 {
				time.Sleep(20 * time.Millisecond) // so that the target is in its loop
				check.OK(t, f.Lock(t.Context(), 1), f.Accumulate([]int64{1}, 1, f.at(1, 0), mpi.Sum), f.Unlock(1))
				check.OK(t, f.Lock(t.Context(), 1), f.Put([]int64{1}, 1, f.at(1, 1)), f.Unlock(1))
			}
			for world.Rank() == 1 && atomic.LoadInt64(&f.local[1]) == 0 { //nolint:revive // it only polls its memory
			}
			check.OK(t, f.Close())
		}
	})
}

func TestDisjointPairsMakeWindowsAtOnce(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		pair := check.Must(world.Split(world.Rank()/2, 0))
		flavors := flavorsOf(pair)
		for round := range 20 {
			check.OK(t, world.Barrier())
			f := newFixture[int](pair, flavors[round%len(flavors)], 1)
			check.OK(t, f.Fence(), f.Put([]int{world.Rank()}, f.next, f.at(f.next, 0)), f.Fence(), world.Barrier())
			check.Equal(t, "local", f.local[0], world.Rank()^1)
			check.OK(t, f.Close())
		}
	})
}

func TestWindowsAreFreedAndRunOutTogether(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 6,000 windows")
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.OK(t, check.Must(rma.Allocate[int](world, 1)).Close())
		before := len(check.Must(os.ReadDir("/proc/self/fd")))
		for range 5000 {
			check.OK(t, check.Must(rma.Allocate[int](world, 1)).Close())
		}
		check.Equal(t, "open descriptors", len(check.Must(os.ReadDir("/proc/self/fd"))), before)

		made := 0
		for ; made < 1100; made++ { // beyond MPICH's limit; Finalize closes them
			if _, err := rma.Allocate[int](world, 1); err != nil {
				check.Is(t, err, nil, "Allocate", "Too many communicators")
				break
			}
		}
		counts := []int{made, -made}
		check.OK(t, mpi.Allreduce(world, counts, counts, mpi.Max))
		check.Equal(t, "the most and the fewest that a rank made", counts[0], -counts[1])
	}, mpitest.Timeout(3*time.Minute))
}

func TestRefusedAttachLeavesTheWindowWorking(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		w := check.Must(rma.CreateDynamic[int64](world))
		var offsets []int
		offset, err := w.Attach(make([]int64, 2000))
		for ; err == nil; offset, err = w.Attach(make([]int64, 1+len(offsets)%2*2000)) {
			offsets = append(offsets, offset)
		}
		check.Is(t, err, mpi.ErrInvalid, fmt.Sprint(len(offsets), " regions"))
		check.OK(t, w.Detach(offsets[1]))
		theirs := check.Must(mpi.AllgatherValue(world, check.Must(w.Attach(make([]int64, 1)))))[1-world.Rank()]
		got := []int64{0}
		check.OK(t, w.Fence(), w.Put([]int64{4}, 1-world.Rank(), theirs), w.Fence(), w.Get(got, 1-world.Rank(), theirs), w.Fence(), w.Close())
		check.Equal(t, "what was put", got[0], 4)
	}
	mpitest.Run(t, 2, body)
	mpitest.Run(t, 2, body, mpitest.Env("OMPI_MCA_osc_rdma_max_attach=8"))
}

func TestWindowCallsAcceptProcNull(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const none = mpi.ProcNull
		w := check.Must(rma.Allocate[int](world, 1))
		check.OK(t, w.Lock(t.Context(), none), w.Put([]int{1}, none, 99), w.Flush(none), w.FlushLocal(none), w.Unlock(none))
		check.OK(t, w.LockShared(t.Context(), none), w.Unlock(none))
		check.Equal(t, "the old value", check.Must(check.Must(rma.Atomics(w)).Add(none, 99, 1)), 0)
		check.OK(t, w.Close())
		check.Is(t, w.Unlock(none), mpi.ErrClosed)
	})
}
