package mpi_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// await finishes an operation that has just been started.
func await(r *mpi.Request, err error) error {
	if err != nil {
		return err
	}
	return check.Err(r.Wait(context.Background()))
}

// trial is one way to call every collective. Data is made of blocks that say which rank sent them to which.
type trial[T comparable] struct {
	*testing.T
	c                 *mpi.Comm
	n, root           int
	blocking, inPlace bool
	of                func(int) T
	op                mpi.Op[T] // adds what of makes
}

// length is that of the block between two ranks in a v form. It is symmetric, and sometimes 0.
func (x *trial[T]) length(a, b int, varied bool) int {
	if varied {
		return (a + b) % 3 * x.n
	}
	return x.n
}

// block returns the sum of what the given ranks have for rank to.
func (x *trial[T]) block(n, to int, from ...int) []T {
	b := make([]T, n)
	for i := range b {
		sum := 0
		for _, rank := range from {
			sum += 1 + rank*100 + to*10 + i%7
		}
		b[i] = x.of(sum)
	}
	return b
}

// lay returns a buffer of one block for each rank. A v form's lie in reverse, with gaps.
func (x *trial[T]) lay(varied bool, block func(rank int) []T) (buf []T, b mpi.Blocks) {
	size := x.c.Size()
	b = mpi.Blocks{Counts: make([]int, size), Offsets: make([]int, size)}
	for rank := range size {
		if varied {
			rank, buf = size-1-rank, append(buf, *new(T))
		}
		part := block(rank)
		b.Counts[rank], b.Offsets[rank], buf = len(part), len(buf), append(buf, part...)
	}
	return buf, b
}

// own returns this rank's block of buf, filled with data, if the trial is in place, and otherwise data.
func (x *trial[T]) own(buf []T, b mpi.Blocks, data []T) []T {
	if !x.inPlace || buf == nil {
		return data
	}
	return append(buf[b.Offsets[x.c.Rank()]:][:0], data...)
}

func (x *trial[T]) run(name string, blocking func() error, start func() (*mpi.Request, error), got, want []T) {
	x.Helper()
	if x.blocking {
		check.OK(x, blocking())
	} else {
		check.OK(x, await(start()))
	}
	if !slices.Equal(got, want) {
		x.Errorf("%s of %d %T, root %d, blocking %v, in place %v:\ngot  %.200s\nwant %.200s",
			name, x.n, got, x.root, x.blocking, x.inPlace, fmt.Sprint(got), fmt.Sprint(want))
	}
}

type started = *mpi.Request

func (x *trial[T]) moves(varied bool) {
	c, me, root := x.c, x.c.Rank(), x.root
	pick := func(name string, f, v func() error, start, startV func() (started, error), got, want []T) {
		if varied {
			name, f, start = name+"v", v, startV
		}
		x.run(name, f, start, got, want)
	}
	toRoot := func(rank int) []T { return x.block(x.length(rank, root, varied), root, rank) }
	all, b := x.lay(varied, toRoot)

	dst := make([]T, len(all))
	src := x.own(dst, b, toRoot(me))
	pick("Allgather", func() error { return mpi.Allgather(c, dst, src) }, func() error { return mpi.Allgatherv(c, dst, b, src) },
		func() (started, error) { return mpi.Iallgather(c, dst, src) }, func() (started, error) { return mpi.Iallgatherv(c, dst, b, src) }, dst, all)

	if dst = make([]T, len(all)); me != root {
		dst, all, b = nil, nil, mpi.Blocks{}
	}
	src = x.own(dst, b, toRoot(me))
	pick("Gather", func() error { return mpi.Gather(c, dst, src, root) }, func() error { return mpi.Gatherv(c, dst, b, src, root) },
		func() (started, error) { return mpi.Igather(c, dst, src, root) }, func() (started, error) { return mpi.Igatherv(c, dst, b, src, root) }, dst, all)

	if dst = make([]T, len(src)); x.inPlace && me == root {
		dst = x.own(all, b, toRoot(me))
	}
	pick("Scatter", func() error { return mpi.Scatter(c, dst, all, root) }, func() error { return mpi.Scatterv(c, dst, all, b, root) },
		func() (started, error) { return mpi.Iscatter(c, dst, all, root) }, func() (started, error) { return mpi.Iscatterv(c, dst, all, b, root) }, dst, toRoot(me))

	src, b = x.lay(varied, func(to int) []T { return x.block(x.length(me, to, varied), to, me) })
	all, _ = x.lay(varied, func(from int) []T { return x.block(x.length(me, from, varied), me, from) })
	v, startV := func() error { return mpi.Alltoallv(c, dst, b, src, b) }, func() (started, error) { return mpi.Ialltoallv(c, dst, b, src, b) }
	if dst = make([]T, len(src)); x.inPlace {
		dst = src
		v, startV = func() error { return mpi.AlltoallvInPlace(c, dst, b) }, func() (started, error) { return mpi.IalltoallvInPlace(c, dst, b) }
	}
	pick("Alltoall", func() error { return mpi.Alltoall(c, dst, src) }, v, func() (started, error) { return mpi.Ialltoall(c, dst, src) }, startV, dst, all)

	dst = x.block(x.n, 0, me)
	x.run("Bcast", func() error { return mpi.Bcast(c, dst, root) }, func() (started, error) { return mpi.Ibcast(c, dst, root) }, dst, x.block(x.n, 0, root))
}

func (x *trial[T]) reduces() {
	c, me, op := x.c, x.c.Rank(), x.op
	everyone := check.Sequence[int](0, c.Size())
	var dst, src []T
	reset := func(mine []T, n int) []T {
		if src, dst = mine, slices.Clone(mine[:n]); x.inPlace {
			dst = src[:n]
		}
		return dst
	}
	mine := func() []T { return reset(x.block(x.n, 0, me), x.n) }
	x.run("Allreduce", func() error { return mpi.Allreduce(c, dst, src, op) }, func() (started, error) { return mpi.Iallreduce(c, dst, src, op) },
		mine(), x.block(x.n, 0, everyone...))
	want := x.block(x.n, 0, everyone...)
	if me != x.root {
		want = x.block(x.n, 0, me)
	}
	x.run("Reduce", func() error { return mpi.Reduce(c, dst, src, op, x.root) }, func() (started, error) { return mpi.Ireduce(c, dst, src, op, x.root) },
		mine(), want)
	x.run("Scan", func() error { return mpi.Scan(c, dst, src, op) }, func() (started, error) { return mpi.Iscan(c, dst, src, op) },
		mine(), x.block(x.n, 0, everyone[:me+1]...))
	x.run("Exscan", func() error { return mpi.Exscan(c, dst, src, op) }, func() (started, error) { return mpi.Iexscan(c, dst, src, op) },
		mine(), x.block(x.n, 0, everyone[:max(me, 1)]...))

	all, _ := x.lay(false, func(to int) []T { return x.block(x.n, to, me) })
	x.run("ReduceScatter", func() error { return mpi.ReduceScatter(c, dst, src, op) }, func() (started, error) { return mpi.IreduceScatter(c, dst, src, op) },
		reset(all, x.n), x.block(x.n, me, everyone...))
	all, b := x.lay(false, func(to int) []T { return x.block(x.length(to, x.root, true), to, me) })
	x.run("ReduceScatterv", func() error { return mpi.ReduceScatterv(c, dst, src, b.Counts, op) },
		func() (started, error) { return mpi.IreduceScatterv(c, dst, src, b.Counts, op) },
		reset(all, b.Counts[me]), x.block(b.Counts[me], me, everyone...))
}

func tryCollectives[T comparable](t *testing.T, c *mpi.Comm, lengths []int, of func(int) T, op mpi.Op[T]) {
	for i, n := range lengths {
		for way := range 4 {
			x := trial[T]{t, c, n, (i + way) % c.Size(), way&1 == 0, way&2 != 0, of, op}
			x.moves(false)
			x.moves(true)
			x.reduces()
		}
	}
}

func TestCollectivesInEveryFormAgreeWithAModel(t *testing.T) {
	type padded struct {
		A int8
		B float64
	}
	for _, ranks := range []int{1, 2, 3} {
		mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
			tryCollectives(t, c, []int{0, 1, 20000}, func(n int) int32 { return int32(n) }, mpi.Sum)
			tryCollectives(t, c, []int{5}, func(n int) padded { return padded{int8(n), float64(n)} }, mpi.NewOp(func(dst, src []padded) {
				for i, s := range src {
					dst[i] = padded{s.A + dst[i].A, s.B + dst[i].B}
				}
			}, true))
			empty := [][]int{nil, {}, make([]int, 0, 4)}[c.Rank()]
			check.OK(t, mpi.Bcast(c, empty, 0), mpi.Allreduce(c, empty, nil, mpi.Sum), await(c.Ibarrier()))
		})
	}
}

func TestCollectivesRefuseBadArguments(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf, other, me := make([]int, 4), make([]int, 4), c.Rank()
		counts := func(n ...int) mpi.Blocks { return mpi.Blocks{Counts: n} }
		for phrase, err := range map[string]error{
			"dst has 4 elements and src has 0":        mpi.Allreduce(c, buf, nil, mpi.Sum),
			"Scan: invalid argument: dst and src":     mpi.Scan(c, buf[1:], buf[:3], mpi.Sum),
			"Allreduce: invalid argument: the op":     mpi.Allreduce(c, buf, buf, nil),
			"Ireduce: invalid argument: the op":       check.Err(mpi.Ireduce(c, buf, buf, mpi.NewOp[int](nil, true), 0)),
			"Bcast: invalid argument: rank 2":         mpi.Bcast(c, buf, 2),
			"Gather: invalid argument: rank -3":       mpi.Gather(c, buf, other, mpi.Root),
			"do not divide into 2 blocks":             mpi.Alltoall(c, buf[:3], other[:3]),
			"dst has 4 elements and needs 2":          mpi.Allgather(c, buf, other[:1]),
			"src has 4 elements and needs 2":          mpi.Scatter(c, other[:1], buf, me),
			"src has 4 elements and needs 6":          mpi.ReduceScatter(c, other[:3], buf, mpi.Sum),
			"only the in-place form":                  mpi.Allgather(c, buf, buf[2-2*me:][:2]),
			"dst has 1 counts and 0 offsets, for 2":   mpi.Gatherv(c, buf, counts(1), other[:1], me),
			"block 1 of dst has 3 elements at offset": mpi.Allgatherv(c, buf, counts(3, 3), other[:3]),
			"block 0 of src has -1 elements":          mpi.ReduceScatterv(c, nil, buf, []int{-1, 0}, mpi.Sum),
			"two blocks of dst overlap":               mpi.Allgatherv(c, buf, mpi.Blocks{Counts: []int{2, 2}, Offsets: []int{1, 0}}, other[:2]),
			"Alltoallv: invalid argument: dst and":    mpi.Alltoallv(c, buf, counts(1, 1), buf, counts(1, 1)),
			"has no neighbours":                       mpi.NeighborAlltoall(c, buf, other),
			"holds a pointer":                         check.Err(mpi.Igather(c, []*int{}, nil, 0)),
		} {
			check.Is(t, err, mpi.ErrInvalid, phrase)
		}
		check.Equal(t, "the next collective", check.Must(mpi.AllreduceOne(c, 1, mpi.Sum)), 2)
	})
}

func TestNonBlockingCollectivesAdvanceUnattended(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, signal := check.Must(world.Dup()), t.TempDir()
		signal = check.Must(mpi.BcastValue(world, signal, 0)) + "/done"
		var bufs [3][]int32
		var requests []*mpi.Request
		for i := range bufs {
			bufs[i] = slices.Repeat([]int32{int32(i)}, rendezvous)
			requests = append(requests, check.Must(mpi.Iallreduce(c, bufs[i], bufs[i], mpi.Sum)))
		}
		check.OK(t, c.Close())
		runtime.GC()
		for world.Rank() == 0 && check.Err(os.Stat(signal)) != nil { // no call to Weft until rank 1 has its results
			time.Sleep(time.Millisecond)
		}
		check.OK(t, mpi.WaitAll(t.Context(), requests...))
		if world.Rank() == 1 {
			check.OK(t, os.WriteFile(signal, nil, 0o600))
		}
		for i, buf := range bufs {
			check.Equal(t, "sum", buf, slices.Repeat([]int32{int32(2 * i)}, rendezvous))
		}
		check.OK(t, world.Barrier())
		check.Must(mpi.Iallreduce(world, bufs[0], bufs[0], mpi.Sum)) // left to Finalize
	})
}

func TestBlockingCollectivesDoNotAllocate(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		dst, src, b := make([]float64, 4), make([]float64, 4), mpi.Blocks{Counts: []int{2, 2}}
		op := mpi.NewOp(func(dst, src []float64) { dst[0] += src[0] }, true)
		check.NoAllocs(t, "a round of collectives", func() {
			check.Must(0, c.Barrier())
			check.Must(0, mpi.Allreduce(c, dst, src, mpi.Sum))
			check.Must(0, mpi.Scan(c, dst, src, op))
			check.Must(0, mpi.Alltoallv(c, dst, b, src, b))
		})
	})
}

func TestConcurrentCollectivesFailAndNeverSum(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c := check.Must(world.Dup())
		sum := func() error { return mpi.Allreduce(c, []int{0}, []int{1}, mpi.Sum) }
		if world.Rank() == 1 {
			check.OK(t, world.Barrier(), sum(), c.Close())
			return
		}
		first := check.Blocks(t, sum)
		check.Is(t, c.Barrier(), mpi.ErrConcurrent, "Comm.Barrier was called during Allreduce")
		check.Is(t, mpi.Finalize(), nil, "still in Allreduce")
		check.OK(t, world.Barrier())
		check.Is(t, first(), mpi.ErrConcurrent)
		check.Is(t, sum(), mpi.ErrConcurrent)
		check.OK(t, c.Close())
	})
}

func TestInPlaceWithUnevenBlocks(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		counts, buf := []int{1, 70000, 0}, check.Sequence[int](0, 70001)
		check.OK(t, mpi.ReduceScatterv(c, buf[:counts[c.Rank()]], buf, counts, mpi.Max))
		check.Equal(t, "ReduceScatterv", buf[:counts[c.Rank()]], check.Sequence[int](c.Rank(), counts[c.Rank()]))

		counts = [][]int{{0, 1, 0}, {1, 0, 0}, {0, 0, 0}}[c.Rank()]
		buf[0] = c.Rank()
		check.OK(t, await(mpi.IalltoallvInPlace(c, buf, mpi.Blocks{Counts: counts})), await(c.Ibarrier()))
		check.Equal(t, "IalltoallvInPlace", buf[0], []int{1, 0, 2}[c.Rank()])
	})
}

// A library that moved these blocks an element at a time would need millions of rounds.
func TestIallgathervOfVeryUnevenBlocks(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		const long = 1 << 21
		counts, starts, me := []int{long, 0, 1}, []int{0, long, long}, world.Rank()
		want := check.Sequence[int32](1, long+1)
		for _, inPlace := range []bool{false, true} {
			dst, src := make([]int32, len(want)), want[starts[me]:][:counts[me]]
			if own := dst[starts[me]:][:counts[me]]; inPlace {
				src = own[:copy(own, src)]
			}
			check.OK(t, await(mpi.Iallgatherv(world, dst, mpi.Blocks{Counts: counts}, src)))
			check.Equal(t, fmt.Sprint("all blocks arrived, in place ", inPlace), slices.Equal(dst, want), true)
		}
	})
}
