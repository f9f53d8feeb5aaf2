package mpi_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

type starter = func() (*mpi.Request, error)

// everyCollective returns each form of each collective, with blocks of about n elements. All of their buffers lie in mem.
// Those whose names end in "front" leave all but the first n elements undefined.
func everyCollective(c *mpi.Comm, n, root int, op mpi.Op[int32]) (mem []int32, calls map[string]starter) {
	size, me := c.Size(), c.Rank()
	room := (2*n + 1) * max(size, 2)
	mem = make([]int32, 2*room)
	dst, src, all := mem[:room], mem[room:], n*size
	blocks := func(count func(rank int) int) (b mpi.Blocks) { // in reverse, with gaps
		for rank := range size {
			b.Counts, b.Offsets = append(b.Counts, count(rank)), append(b.Offsets, (size-1-rank)*(2*n+1))
		}
		return b
	}
	each, pairs := blocks(func(rank int) int { return (rank + 1) % 3 * n }), blocks(func(rank int) int { return (rank + me) % 3 * n })
	mine, own, ownV := each.Counts[me], dst[me*n:][:n], dst[each.Offsets[me]:][:each.Counts[me]]
	total := 0
	for _, count := range each.Counts {
		total += count
	}
	two := mpi.Blocks{Counts: []int{n, n}, Offsets: []int{n + 1, 0}}
	columns := func(count int) (views []mpi.View) {
		for i := range count {
			views = append(views, mpi.Strided(i, n, 1, count))
		}
		return views
	}
	column := mpi.Strided(0, n, 1, 2)
	return mem, map[string]starter{
		"Barrier":                    c.Ibarrier,
		"Bcast":                      func() (started, error) { return mpi.Ibcast(c, dst[:n], root) },
		"Gather":                     func() (started, error) { return mpi.Igather(c, dst[:all], src[:n], root) },
		"Gather in place":            func() (started, error) { return mpi.Igather(c, dst[:all], own, root) },
		"Gatherv":                    func() (started, error) { return mpi.Igatherv(c, dst, each, src[:mine], root) },
		"Gatherv in place":           func() (started, error) { return mpi.Igatherv(c, dst, each, ownV, root) },
		"Scatter":                    func() (started, error) { return mpi.Iscatter(c, dst[:n], src[:all], root) },
		"Scatter in place":           func() (started, error) { return mpi.Iscatter(c, own, dst[:all], root) },
		"Scatterv":                   func() (started, error) { return mpi.Iscatterv(c, dst[:mine], src, each, root) },
		"Scatterv in place":          func() (started, error) { return mpi.Iscatterv(c, ownV, dst, each, root) },
		"Allgather":                  func() (started, error) { return mpi.Iallgather(c, dst[:all], src[:n]) },
		"Allgather in place":         func() (started, error) { return mpi.Iallgather(c, dst[:all], own) },
		"Allgatherv":                 func() (started, error) { return mpi.Iallgatherv(c, dst, each, src[:mine]) },
		"Allgatherv in place":        func() (started, error) { return mpi.Iallgatherv(c, dst, each, ownV) },
		"Alltoall":                   func() (started, error) { return mpi.Ialltoall(c, dst[:all], src[:all]) },
		"Alltoall in place":          func() (started, error) { return mpi.Ialltoall(c, dst[:all], dst[:all]) },
		"Alltoallv":                  func() (started, error) { return mpi.Ialltoallv(c, dst, pairs, src, pairs) },
		"Alltoallv in place":         func() (started, error) { return mpi.IalltoallvInPlace(c, dst, pairs) },
		"Reduce":                     func() (started, error) { return mpi.Ireduce(c, dst[:n], src[:n], op, root) },
		"Reduce in place":            func() (started, error) { return mpi.Ireduce(c, dst[:n], dst[:n], op, root) },
		"Allreduce":                  func() (started, error) { return mpi.Iallreduce(c, dst[:n], src[:n], op) },
		"Allreduce in place":         func() (started, error) { return mpi.Iallreduce(c, dst[:n], dst[:n], op) },
		"Scan":                       func() (started, error) { return mpi.Iscan(c, dst[:n], src[:n], op) },
		"Scan in place":              func() (started, error) { return mpi.Iscan(c, dst[:n], dst[:n], op) },
		"Exscan":                     func() (started, error) { return mpi.Iexscan(c, dst[:n], src[:n], op) },
		"Exscan in place":            func() (started, error) { return mpi.Iexscan(c, dst[:n], dst[:n], op) },
		"ReduceScatter":              func() (started, error) { return mpi.IreduceScatter(c, dst[:n], src[:all], op) },
		"ReduceScatter to the front": func() (started, error) { return mpi.IreduceScatter(c, dst[:n], dst[:all], op) },
		"ReduceScatterv":             func() (started, error) { return mpi.IreduceScatterv(c, dst[:mine], src[:total], each.Counts, op) },
		"ReduceScatterv to the front": func() (started, error) {
			return mpi.IreduceScatterv(c, dst[:n], dst[:all], slices.Repeat([]int{n}, size), op)
		},
		"Alltoallw":          func() (started, error) { return mpi.Ialltoallw(c, dst, columns(size), src, columns(size)) },
		"Alltoallw in place": func() (started, error) { return mpi.Ialltoallw(c, dst, columns(size), dst, columns(size)) },
		"NeighborAlltoallw":  func() (started, error) { return mpi.IneighborAlltoallw(c, dst, columns(2), src, columns(2)) },
		"BcastView":          func() (started, error) { return mpi.IbcastView(c, dst, column, root) },
		"BcastView beside Bcast": func() (started, error) {
			if me == 0 {
				return mpi.Ibcast(c, dst[:n], root)
			}
			return mpi.IbcastView(c, dst, column, root)
		},
		"GatherView":         func() (started, error) { return mpi.IgatherView(c, dst, columns(size), src, column, root) },
		"ScatterView":        func() (started, error) { return mpi.IscatterView(c, dst, column, src, columns(size), root) },
		"NeighborAllgather":  func() (started, error) { return mpi.IneighborAllgather(c, dst[:2*n], src[:n]) },
		"NeighborAllgatherv": func() (started, error) { return mpi.IneighborAllgatherv(c, dst, two, src[:n]) },
		"NeighborAlltoall":   func() (started, error) { return mpi.IneighborAlltoall(c, dst[:2*n], src[:2*n]) },
		"NeighborAlltoallv":  func() (started, error) { return mpi.IneighborAlltoallv(c, dst, two, src, two) },
	}
}

// sameWhenPersistent checks that each start does to mem what the non-blocking call does, with other data each time.
func sameWhenPersistent(t *testing.T, c *mpi.Comm, what string, mem, compared []int32, call starter) {
	t.Helper()
	fill := func(round int) {
		for i := range mem {
			mem[i] = int32(1 + round*1000 + c.Rank()*100 + c.Size()*10 + i%97)
		}
	}
	p, err := c.CollectiveInit(call)
	if errors.Is(err, errors.ErrUnsupported) && strings.HasPrefix(what, "shared") {
		check.Is(t, err, errors.ErrUnsupported, "stale data")
		return
	}
	check.OK(t, err)
	for round := range 3 {
		fill(round)
		check.OK(t, await(call()))
		want := slices.Clone(compared)
		fill(round)
		if check.OK(t, await(p.Start())); !slices.Equal(compared, want) {
			t.Errorf("%s, start %d:\ngot  %.200s\nwant %.200s", what, round, fmt.Sprint(compared), fmt.Sprint(want))
		}
	}
	check.OK(t, p.Close())
}

func inBothModes(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	for _, direct := range []string{"off", "on"} {
		t.Run(fmt.Sprintf("%d ranks, direct %s", ranks, direct), func(t *testing.T) {
			mpitest.Run(t, ranks, body, append(opts, mpitest.Env("WEFT_DIRECT="+direct))...)
		})
	}
}

// persistentAgree tries every collective. On a communicator that is shared with C, those are the library's persistent ones.
func persistentAgree(t *testing.T, c *mpi.Comm, shared bool) {
	ring := check.Must(c.Cartesian([]int{c.Size()}, []bool{true}, false))
	if shared {
		ring = throughMPI(ring)
	}
	ordered := mpi.NewOp(func(dst, src []int32) { copy(dst, src) }, false)
	for i, n := range []int{0, 3, 2, 20000} {
		mem, calls := everyCollective(ring, n, i%c.Size(), pick(n == 2, ordered, mpi.Sum))
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			if testing.Short() && n != 3 && (shared || c.Size() > 2 && !strings.HasPrefix(name, "Allreduce")) {
				continue
			}
			compared := pick(strings.HasSuffix(name, "front"), mem[:n], mem)
			sameWhenPersistent(t, ring, fmt.Sprintf("%s%s of %d on %d ranks", pick(shared, "shared ", ""), name, n, c.Size()), mem, compared, calls[name])
		}
	}
	check.OK(t, ring.Close())
}

func persistentAgreeBetweenGroups(t *testing.T, world *mpi.Comm) {
	first := world.Rank() == 0
	c := check.Must(check.Must(world.Split(pick(first, 0, 1), 0)).Intercomm(0, world, pick(first, 1, 0), 0))
	mem := make([]int32, 16)
	dst, src, all := mem[:8], mem[8:], 2*c.RemoteSize()
	root := pick(first, c.RemoteSize()-1, pick(c.Rank() == c.Size()-1, mpi.Root, mpi.ProcNull))
	for i, call := range []starter{
		c.Ibarrier,
		func() (started, error) { return mpi.Ibcast(c, dst, root) },
		func() (started, error) { return mpi.Ibcast(c, dst[:0], root) },
		func() (started, error) { return mpi.Ireduce(c, dst, src, mpi.Sum, root) },
		func() (started, error) { return mpi.Igather(c, dst[:all], src[:2], root) },
		func() (started, error) { return mpi.Iscatter(c, dst[:2], src[:all], root) },
		func() (started, error) { return mpi.Iallreduce(c, dst, src, mpi.Sum) },
		func() (started, error) { return mpi.Iallgather(c, dst[:all], src[:2]) },
		func() (started, error) { return mpi.Ialltoall(c, dst[:all], src[:all]) },
		func() (started, error) { return mpi.IreduceScatter(c, dst[:8/c.Size()], src, mpi.Sum) },
	} {
		sameWhenPersistent(t, c, fmt.Sprint("call ", i), mem, mem, call)
	}
}

func persistentSum(c *mpi.Comm, buf []int, op mpi.Op[int]) *mpi.Persistent {
	return check.Must(c.CollectiveInit(func() (started, error) { return mpi.Iallreduce(c, buf, buf, op) }))
}

func persistentStartInAnyOrder(t *testing.T, c *mpi.Comm) {
	a, b := []int{0}, []int{0}
	both := []*mpi.Persistent{persistentSum(c, a, mpi.Sum), persistentSum(c, b, mpi.Sum)}
	if c.Rank() == 1 {
		slices.Reverse(both)
	}
	a[0], b[0] = 1, 10
	early := check.Must(both[0].Start())
	check.Equal(t, "a sum between the starts", check.Must(mpi.AllreduceOne(c, 100, mpi.Sum)), 100*c.Size())
	check.OK(t, mpi.WaitAll(t.Context(), early, check.Must(both[1].Start())))
	check.Equal(t, "sums", []int{a[0], b[0]}, []int{c.Size(), 10 * c.Size()})

	check.Go(t, 2, func(i int) error {
		buf := pick(i == 1 != (c.Rank() == 1), b, a)
		for round := range 10 {
			buf[0] = round
			check.OK(t, await(both[i].Start()))
			check.Equal(t, "a goroutine's sum", buf[0], round*c.Size())
		}
		return nil
	})()
}

func persistentMisuse(t *testing.T, world *mpi.Comm) {
	c, buf := check.Must(world.Dup()), []int{1}
	refused := func(phrase string, call starter) {
		t.Helper()
		check.Is(t, check.Err(c.CollectiveInit(call)), mpi.ErrInvalid, phrase)
	}
	refused("nil", nil)
	refused("it has called 0", func() (started, error) { return mpi.Isend(c, buf, mpi.ProcNull, 0) })
	refused("it has called 2", func() (started, error) { check.Must(c.Ibarrier()); return c.Ibarrier() })
	refused("only noted", func() (started, error) { return nil, await(c.Ibarrier()) })
	refused("another is in progress", func() (started, error) { return nil, check.Err(c.CollectiveInit(c.Ibarrier)) })
	refused("dst has 1 elements", func() (started, error) { return mpi.Iallreduce(c, buf, nil, mpi.Sum) })
	refused("Ibcast", func() (started, error) { return mpi.Ibcast(c, buf, 9) })

	p := persistentSum(c, buf, mpi.Sum)
	check.Is(t, p.Ready(0), mpi.ErrInvalid, "not partitioned")
	var r started
	if c.Rank() == 0 {
		r = check.Must(p.Start())
		check.Is(t, check.Err(p.Start()), mpi.ErrInvalid, "has not completed")
		check.Is(t, p.Close(), mpi.ErrInvalid, "has not completed")
		check.Is(t, r.Cancel(), mpi.ErrInvalid, "cannot withdraw")
	}
	if check.OK(t, world.Barrier()); c.Rank() != 0 {
		r = check.Must(p.Start())
	}
	check.OK(t, c.Close(), await(r, nil))
	check.Equal(t, "the sum on a communicator that has closed meanwhile", buf[0], c.Size())
	check.Is(t, check.Err(p.Start()), mpi.ErrClosed, "communicator")
	check.OK(t, p.Close(), p.Close())
	check.Is(t, check.Err(p.Start()), mpi.ErrClosed, "persistent")

	fails := true
	p = persistentSum(world, buf, mpi.NewOp(func(dst, src []int) {
		if dst[0] += src[0]; fails {
			panic("once")
		}
	}, true))
	err := await(p.Start())
	check.Equal(t, "a rank has seen the panic", check.Must(mpi.AllreduceOne(world, err != nil, mpi.Or)), true)
	fails, buf[0] = false, 1
	check.OK(t, await(p.Start()))
	check.Equal(t, "the sum after a panic", buf[0], world.Size())
}

func TestPersistentCollectives(t *testing.T) {
	inBothModes(t, 3, func(t *testing.T, world *mpi.Comm) {
		t.Run("do what the non-blocking call does", func(t *testing.T) {
			persistentAgree(t, check.Must(world.Split(world.Rank()%2, 0)), false)
			persistentAgree(t, world, false)
			if os.Getenv("WEFT_DIRECT") == "off" {
				persistentAgree(t, check.Must(world.Split(world.Rank()%2, 0)), true)
				persistentAgree(t, world, true)
			}
		})
		t.Run("work between groups", func(t *testing.T) { persistentAgreeBetweenGroups(t, world) })
		t.Run("start in any order", func(t *testing.T) { persistentStartInAnyOrder(t, world) })
		t.Run("refuse misuse", func(t *testing.T) { persistentMisuse(t, world) })
	})
}

func TestPersistentCollectivesAreFreedWithTheirCommunicator(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for range 3000 { // more than MPICH has contexts
			c := check.Must(world.Dup())
			check.OK(t, await(check.Must(c.CollectiveInit(c.Ibarrier)).Start()), c.Close())
		}
	})
}

func TestCheckCoversPersistentCollectives(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, buf := check.Must(world.Dup()), []int{1, 2}
		check.Is(t, check.Err(c.CollectiveInit(func() (started, error) { return mpi.Ibcast(c, buf, c.Rank()) })), mpi.ErrMismatch, "root")

		c = check.Must(world.Dup())
		if c.Rank() == 0 {
			check.Is(t, check.Err(c.CollectiveInit(c.Ibarrier)), mpi.ErrMismatch)
		} else {
			check.Is(t, await(c.Ibarrier()), mpi.ErrMismatch)
		}

		p := persistentSum(world, buf, mpi.Sum)
		r := check.Must(mpi.Irecv(world, buf[1:], world.Rank(), 0))
		check.Is(t, check.Err(p.Start()), mpi.ErrInvalid, "overlaps")
		check.OK(t, mpi.Send(world, []int{2}, world.Rank(), 0), await(r, nil), await(p.Start()))
		check.Equal(t, "sums", buf, []int{2, 4})
		persistentStartInAnyOrder(t, world)
	}, mpitest.Env("WEFT_CHECK=on"))
}
