package mpi_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestIntercommunicators(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		ctx, me, pair := t.Context(), world.Rank(), world.Rank() > 0 // rank 0 faces ranks 1 and 2
		choose := func(lone, paired []int) []int { return map[bool][]int{false: lone, true: paired}[pair] }
		local := check.Must(world.Split(min(me, 1), 0))
		crowd(t, world) // so that Go is matching on the bridge
		c := check.Must(check.Must(local.Intercomm(0, world, 1-min(me, 1), 7)).Dup())
		remote := choose([]int{1, 2}, []int{0})
		check.Equal(t, "shape", []int{c.Rank(), c.Size(), c.RemoteSize()}, choose([]int{0, 1, 2}, []int{me - 1, 2, 1}))
		check.Equal(t, "RemoteGroup", check.Must(c.RemoteGroup()).Translate(check.Must(world.Group())), remote)

		for rank, want := range remote {
			got := []int{0}
			check.Must(mpi.Sendrecv(ctx, c, []int{me}, rank, 0, got, rank, 0))
			check.Equal(t, "message", got[0], want)
		}
		check.Is(t, mpi.Send(c, remote, len(remote), 0), mpi.ErrInvalid, "outside")

		got := make([]int, len(remote))
		check.OK(t, c.Barrier(), mpi.Allgather(c, got, []int{me}))
		check.Equal(t, "Allgather", got, remote)
		check.OK(t, await(mpi.Ialltoall(c, got, choose([]int{10, 20}, []int{-me}))))
		check.Equal(t, "Alltoall", got, choose([]int{-1, -2}, []int{10 * me}))
		check.Equal(t, "Allreduce", []int{check.Must(mpi.AllreduceOne(c, me+1, mpi.Sum))}, choose([]int{5}, []int{1}))
		check.OK(t, mpi.Allreduce(c, nil, nil, mpi.NewOp(addInts, false)))
		part := choose([]int{0, 0}, []int{0})
		check.OK(t, mpi.ReduceScatter(c, part, []int{me + 1, 10 * (me + 1)}, mpi.Sum))
		check.Equal(t, "ReduceScatter", part, choose([]int{5, 50}, []int{[]int{0, 1, 10}[me]}))

		root, buf := []int{1, mpi.ProcNull, mpi.Root}[me], []int{me}
		check.OK(t, mpi.Bcast(c, buf, root))
		check.Equal(t, "Bcast", buf[0], []int{2, 1, 2}[me])
		check.OK(t, mpi.Reduce(c, buf, []int{40 + me}, mpi.Sum, root))
		check.Equal(t, "Reduce", buf[0], []int{2, 1, 40}[me])
		root = choose([]int{mpi.Root}, []int{0})[0]
		check.OK(t, mpi.Gather(c, got, []int{7 * me}, root), mpi.Scatterv(c, buf, got, mpi.Blocks{Counts: []int{1, 1}, Offsets: []int{1, 0}}, root))
		check.Equal(t, "Gather and Scatterv", buf[0], []int{2, 14, 7}[me])

		for _, err := range []error{
			mpi.Scan(c, buf, buf, mpi.Sum), check.Err(mpi.BcastValue(c, 0, 0)), check.Err(c.SplitShared()),
			check.Err(c.Cartesian([]int{0}, nil, false)), check.Err(mpi.OpenFile(c, "file", 0, nil)),
			check.Err(world.Merge(false)), check.Err(world.RemoteGroup()),
		} {
			check.Is(t, err, mpi.ErrInvalid, "inter-communicator")
		}
		check.Is(t, mpi.Allreduce(c, buf, buf, mpi.Sum), mpi.ErrInvalid, "overlap")
		check.Is(t, check.Err(mpi.Self().Intercomm(0, world, me, 0)), mpi.ErrInvalid, "in the local group")
		check.Is(t, check.Err(mpi.Self().Intercomm(0, nil, 0, 0)), mpi.ErrInvalid, "nil")
		check.Equal(t, "rank after Merge", check.Must(c.Merge(!pair)).Rank(), (me+2)%3)
	})
}

func TestSubsetsOfAnIntercommunicatorTakeAnyRoot(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank() // the even ranks face the odd ones
		c := check.Must(check.Must(world.Split(me%2, 0)).Intercomm(0, world, 1-me%2, 0))
		group := check.Must(check.Must(world.Group()).Include([][]int{{4, 2}, {3, 1}}[me%2]...))
		for _, c := range []*mpi.Comm{check.Must(c.Split(min(me, 1)-1, -me)), check.Must(c.Create(group))} {
			if me == 0 {
				check.Equal(t, "the size on the rank that is left out", c.Size(), 0)
				continue
			}
			for _, n := range []int{3, 0} {
				root, buf := []int{1: 1, 2: mpi.Root, 3: 1, 4: mpi.ProcNull}[me], check.Sequence[int](me, n*min(4-me, 1))
				check.OK(t, await(mpi.Ibcast(c, buf, root)))
				check.Equal(t, "Ibcast", buf, check.Sequence[int](2, len(buf)))
				check.OK(t, await(mpi.Ireduce(c, buf, check.Sequence[int](0, len(buf)), mpi.Sum, root)))
			}
			got := []int{0, 0}
			check.OK(t, await(mpi.Iallgather(c, got, []int{me})), c.Barrier())
			check.Equal(t, "the other group", got, [][]int{{3, 1}, {4, 2}}[me%2])
		}
	})
}
