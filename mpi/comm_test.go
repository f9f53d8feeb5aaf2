package mpi_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestSplitAndCreateOrderTheirRanks(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		rank, everyone := world.Rank(), check.Must(world.Group())
		members := func(c *mpi.Comm) []int { return check.Must(c.Group()).Translate(everyone) }

		parity := check.Must(world.Split(rank%2, -rank))
		check.Equal(t, "Split", members(parity), []int{rank%2 + 2, rank % 2})
		check.Equal(t, "rank after Split", parity.Rank(), 1-rank/2)

		most := check.Must(world.Split([]int{mpi.Undefined, 0, 0, 0}[rank], 0))
		check.Equal(t, "shape", []int{most.Rank(), most.Size()}, [][]int{{mpi.Undefined, 0}, {0, 3}, {1, 3}, {2, 3}}[rank])

		group := check.Must(check.Must(everyone.Include(3, 1, 0)).Exclude(1))
		check.Equal(t, "Translate", everyone.Translate(group), []int{1, mpi.Undefined, mpi.Undefined, 0})
		ends := check.Must(world.Create(group))
		check.Equal(t, "rank after Create", ends.Rank(), group.Rank())
		if ends != nil {
			total := []int{rank}
			check.OK(t, mpi.Allreduce(ends, total, total, mpi.Sum))
			check.Equal(t, "sum", total[0], 3)
		}
		check.Equal(t, "size of an empty group's", check.Must(world.Create(mpi.Group{})).Size(), 0)

		check.Is(t, check.Err(parity.Create(everyone)), mpi.ErrInvalid, "not in the communicator")
		check.Is(t, check.Err(everyone.Include(1, 1)), mpi.ErrInvalid, "twice")
		check.Is(t, check.Err(everyone.Exclude(4)), mpi.ErrInvalid, "rank 4")
		check.Is(t, check.Err(world.Split(1<<40, 0)), mpi.ErrInvalid, "32 bits")
		check.OK(t, parity.Close(), most.Close(), ends.Close())
	})
}

func TestCloseEndsReceivesAndLetsSendsFinish(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, buf := check.Must(world.Dup()), check.Sequence[int32](world.Rank(), rendezvous)
		if world.Rank() == 1 {
			check.OK(t, world.Barrier(), check.Err(mpi.Recv(t.Context(), c, buf, 0, 0)), c.Close())
			check.Equal(t, "payload", buf[rendezvous-1], rendezvous-1)
			return
		}
		receive := func() error { return check.Err(mpi.Recv(t.Context(), c, []int{0}, 1, 0)) }
		posted := check.Blocks(t, receive)
		crowd(c)
		deferred := check.Blocks(t, receive)
		sent := check.Must(mpi.Isend(c, buf, 1, 0))
		check.OK(t, c.Close(), c.Close(), world.Barrier(), check.Err(sent.Wait(t.Context())))
		for _, err := range []error{posted(), deferred(), receive(), mpi.Send(c, buf, 1, 0), c.Barrier(), check.Err(c.Group())} {
			check.Is(t, err, mpi.ErrClosed)
		}
		check.Is(t, world.Close(), mpi.ErrInvalid, "Finalize")
	})
}

func TestCommunicatorsAreFreedAndRunOutTogether(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for range 5000 {
			check.OK(t, check.Must(world.Dup()).Close())
		}
		var open []*mpi.Comm
		for len(open) < 3000 { // beyond MPICH's limit
			c, err := world.Dup()
			if err != nil {
				check.Is(t, err, nil, "Comm.Dup", "Too many communicators")
				break
			}
			open = append(open, c)
		}
		counts := []int{len(open), -len(open)}
		check.OK(t, mpi.Allreduce(world, counts, counts, mpi.Max))
		check.Equal(t, "the most and the fewest that a rank made", counts[0], -counts[1])
		for _, c := range open {
			check.OK(t, c.Close())
		}
		check.OK(t, check.Must(world.Dup()).Barrier())
	})
}
