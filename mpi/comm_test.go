package mpi_test

import (
	"strings"
	"testing"
	"time"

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

func TestGroupAlgebraAndComparison(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		all := check.Must(world.Group())
		of := func(ranks ...int) mpi.Group { return check.Must(all.Include(ranks...)) }
		a, b := of(3, 1, 0), of(0, 2, 3)
		check.Equal(t, "union, intersection and difference",
			[][]int{a.Union(b).Translate(all), a.Intersection(b).Translate(all), a.Difference(b).Translate(all)},
			[][]int{{3, 1, 0, 2}, {3, 0}, {1}})
		check.Equal(t, "groups", []mpi.Likeness{a.Compare(b), a.Compare(all), a.Compare(of(0, 1, 3)), a.Compare(a.Union(a))},
			[]mpi.Likeness{mpi.Unequal, mpi.Unequal, mpi.Similar, mpi.Identical})
		for want, other := range []*mpi.Comm{mpi.Self(), check.Must(world.Split(0, -world.Rank())), check.Must(world.Dup()), world} {
			check.Equal(t, "communicators", check.Must(world.Compare(other)), mpi.Likeness(want))
		}
		check.Is(t, check.Err(world.Compare(nil)), mpi.ErrInvalid, "nil")

		crowd(t, world)
		if world.Rank() == 3 { // its waiting receives see the others' messages first
			time.Sleep(100 * time.Millisecond)
		}
		if world.Rank() != 2 { // which makes no call at all
			c := check.Must(world.CreateGroup(a, 5))
			check.Equal(t, "CreateGroup", []int{c.Rank(), check.Must(mpi.AllreduceOne(c, world.Rank(), mpi.Sum))}, []int{a.Rank(), 4})
		}
		check.Equal(t, "outside the group", check.Must(world.CreateGroup(of((world.Rank()+1)%4), 0)).Size(), 0)
		check.Is(t, check.Err(world.CreateGroup(all, mpi.AnyTag)), mpi.ErrInvalid, "tag -1")
	})
}

func TestNamesAndHints(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, peer := check.Must(world.Dup()), 1-world.Rank()
		check.OK(t, c.SetName("halos"))
		check.Equal(t, "names", []string{check.Must(world.Name()), check.Must(c.Name())}, []string{"MPI_COMM_WORLD", "halos"})
		check.Is(t, c.SetName(strings.Repeat("n", 64)), mpi.ErrInvalid, "63 bytes")
		check.Is(t, mpi.Self().Close(), mpi.ErrInvalid, "Finalize")

		check.Is(t, c.SetInfo(map[string]string{"key": strings.Repeat("v", 5000)}), mpi.ErrInvalid, `"key"`)
		check.OK(t, c.SetInfo(map[string]string{"mpi_assert_no_any_source": "true", "unknown": "to all"}))
		if about := check.Must(mpi.About()); check.Must(c.Info())["mpi_assert_no_any_source"] != "true" {
			check.Contains(t, about.Library, "Open MPI")
			t.Skip(about.Library, "ignores the hint")
		}
		check.Is(t, check.Err(mpi.Irecv(c, []int{}, mpi.AnySource, 0)), mpi.ErrInvalid, "wildcard")
		crowd(t, c)
		check.OK(t, mpi.SendValue(c, "kept", peer, 0))
		got, _, err := mpi.RecvValue[string](t.Context(), c, peer, mpi.AnyTag)
		check.Equal(t, "message", check.Must(got, err), "kept")
		check.OK(t, c.Close())
	})
}

func TestRawHandlesGoOutAndComeBack(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, peer := check.Must(world.Dup()), 1-world.Rank()
		same := check.Must(mpi.FromFortran(check.Must(mpi.ToFortran(c))))
		check.Equal(t, "likeness", check.Must(same.Compare(c)), mpi.Identical)
		narrow, errNarrow := mpi.ToC[int32](c)
		wide, err := mpi.ToC[uintptr](c)
		if err != nil {
			check.Is(t, err, mpi.ErrInvalid, "the type has 8 bytes")
			check.OK(t, errNarrow, check.Must(mpi.FromC(narrow)).Close())
			check.Is(t, check.Err(mpi.FromC(int32(5))), mpi.ErrInvalid, "not a communicator")
		} else {
			check.Is(t, check.Err(mpi.FromC(narrow)), mpi.ErrInvalid, "the type has 4 bytes")
			check.OK(t, check.Must(mpi.FromC(wide)).Close())
			check.Is(t, check.Err(mpi.FromC(uintptr(5))), mpi.ErrInvalid, "not a communicator")
		}
		check.Is(t, check.Err(mpi.FromFortran(12345)), mpi.ErrInvalid, "not a communicator")

		// The handle lasts as long as any Comm for it.
		check.OK(t, c.Close())
		check.Equal(t, "sum", check.Must(mpi.AllreduceOne(same, 1, mpi.Sum)), 2)
		check.OK(t, same.Close(), check.Must(mpi.FromFortran(check.Must(mpi.ToFortran(check.Must(world.Dup()))))).Close())

		crowded := check.Must(check.Must(mpi.FromFortran(check.Must(mpi.ToFortran(world)))).Dup()) // which is never direct
		for tag := range 100 {
			check.Must(mpi.Irecv(crowded, []int{}, peer, 2+tag))
		}
		check.OK(t, mpi.Send(crowded, []int{}, peer, 0), mpi.Send(crowded, []int{}, peer, 1))
		check.Must(mpi.Recv(t.Context(), crowded, []int{}, peer, 1))
		check.Is(t, check.Err(mpi.ToFortran(crowded)), mpi.ErrInvalid, "with tag 0 out of MPI's queue")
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
		crowd(t, c)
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

func TestMessageForAClosedCommunicatorIsDropped(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		for _, parent := range []*mpi.Comm{world, check.Must(mpi.Self().Intercomm(0, world, 1-me, 0))} {
			peer := (1 - me) * (1 - parent.RemoteSize())
			old := check.Must(parent.Dup())
			if me == 1 {
				check.OK(t, old.Close())
				for range 50 { // more than are ever kept for a while
					check.OK(t, check.Must(world.Dup()).Close())
				}
			} else {
				for range 50 {
					check.OK(t, check.Must(world.Dup()).Close())
				}
				check.OK(t, mpi.Ssend(old, []int32{1}, peer, 0), mpi.Send(old, make([]int32, rendezvous), peer, 0))
				check.OK(t, mpi.Send(old, []int32{2}, peer, 0), old.Close())
			}
			for round := range 50 {
				fresh, got := check.Must(parent.Dup()), []int{0}
				check.OK(t, check.Err(mpi.Sendrecv(t.Context(), fresh, []int{round}, peer, 0, got, peer, mpi.AnyTag)))
				check.Equal(t, "the message", got[0], round)
				check.OK(t, mpi.Send(fresh, []int{-1}, peer, 1), fresh.Close())
			}
		}
	})
}
