package mpi_test

import (
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// The whole suite also runs with WEFT_DIRECT=on. These are the tests of what only that mode has.

// onOneHost runs body on a direct communicator of two ranks that share a host, even if the job alternates between two.
func onOneHost(t *testing.T, body func(*testing.T, *mpi.Comm), env ...string) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if pair := check.Must(world.Split(-(world.Rank() % 2), 0)); pair != nil {
			body(t, pair)
		}
	}, mpitest.Env("WEFT_DIRECT=on"), mpitest.Env(env...))
}

// throughMPI returns a communicator for the handle of c, which is not direct.
func throughMPI(c *mpi.Comm) *mpi.Comm {
	return check.Must(mpi.FromFortran(check.Must(mpi.ToFortran(c))))
}

func TestDirectMessagesBypassMPIAndThoseOfCDoNot(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		c := check.Must(pair.Dup())
		raw, self, got := throughMPI(c), c.Rank(), []int{0}
		overRing, overMPI := check.Must(mpi.Isend(c, []int{1}, self, 0)), check.Must(mpi.Isend(raw, []int{2}, self, 0))
		check.Must(mpi.Recv(t.Context(), raw, got, mpi.AnySource, mpi.AnyTag))
		check.Equal(t, "through MPI", got[0], 2)
		check.Must(mpi.Recv(t.Context(), c, got, mpi.AnySource, mpi.AnyTag))
		check.Equal(t, "over the ring", got[0], 1)
		check.OK(t, mpi.WaitAll(t.Context(), overRing, overMPI))
	})
}

func TestDirectRingsAdvanceWhileARankBlocksInMPI(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		const flood = 6000 // more bytes than a ring holds, and than a rank that waits for nothing takes
		raw, short, long := throughMPI(check.Must(pair.Dup())), make([]int32, 256), make([]int32, rendezvous)
		if pair.Rank() == 0 {
			for i := range flood {
				short[0] = int32(i)
				check.OK(t, mpi.Send(pair, short, 1, 0))
			}
			check.OK(t, mpi.Send(pair, check.Sequence[int32](0, rendezvous), 1, 1), raw.Barrier())
			return
		}
		r := check.Must(mpi.Irecv(pair, long, 0, 1))
		check.OK(t, raw.Barrier(), mpi.WaitAll(t.Context(), r))
		check.Equal(t, "the long message's end", long[rendezvous-1], rendezvous-1)
		for i := range flood {
			if check.Must(mpi.Recv(t.Context(), pair, short, 0, 0)); short[0] != int32(i) {
				t.Fatalf("message %d has come in place of %d", short[0], i)
			}
		}
	})
}

func TestDirectMessagesMayComeBeforeTheirCommunicatorIsMade(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		reading := check.Must(mpi.Irecv(pair, []int{}, mpi.AnySource, 0)) // keeps the rank reading its rings
		defer func() { check.OK(t, reading.Cancel()) }()
		for i := range 300 {
			c, got := check.Must(pair.Dup()), []int{-1}
			check.Must(mpi.Sendrecv(t.Context(), c, []int{i}, 1-c.Rank(), 0, got, 1-c.Rank(), 0))
			check.Equal(t, "message", got[0], i)
			check.OK(t, c.Close())
		}
	})
}

func TestDirectBroadcastIsNoBarrier(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		buf := []int{7 * (1 - pair.Rank())}
		check.OK(t, mpi.Bcast(pair, []int{0}, 0)) // in the first, the ranks meet
		if pair.Rank() == 0 {
			check.OK(t, mpi.Bcast(pair, buf, 0), mpi.Send(pair, []int{}, 1, 0))
			return
		}
		check.OK(t, check.Err(mpi.Recv(t.Context(), pair, []int{}, 0, 0)), mpi.Bcast(pair, buf, 0))
		check.Equal(t, "broadcast", buf[0], 7)
	}, "WEFT_CHECK=off") // which makes it one
}

func TestDirectCollectivesOnOneHostHoldNoThread(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		const each = 15
		blocks := mpi.Blocks{Counts: []int{1, 1}}
		calls := []func(c *mpi.Comm) error{
			(*mpi.Comm).Barrier,
			func(c *mpi.Comm) error { return mpi.Allgather(c, []int{0, 0}, []int{1}) },
			func(c *mpi.Comm) error { return mpi.Alltoallv(c, []int{0, 0}, blocks, []int{1, 1}, blocks) },
			func(c *mpi.Comm) error { return mpi.ReduceScatter(c, []int{0}, []int{1, 1}, mpi.Sum) },
		}
		comms := make([]*mpi.Comm, each*len(calls))
		for i := range comms {
			comms[i] = check.Must(pair.Dup())
		}
		all := func() (wait func()) {
			return check.Go(t, len(comms), func(i int) error { return calls[i/each](comms[i]) })
		}
		if pair.Rank() == 1 {
			check.OK(t, pair.Barrier())
			all()()
			return
		}
		before, wait := check.Threads(), all()
		ended := check.Blocks(t, func() error { wait(); return nil })
		if grown := check.Threads() - before; grown >= each {
			t.Errorf("%d waiting collectives have taken %d threads", len(comms), grown)
		}
		check.OK(t, pair.Barrier(), ended())
	})
}

func TestDirectCollectivesOfDifferentLengthsFail(t *testing.T) {
	onOneHost(t, func(t *testing.T, pair *mpi.Comm) {
		for _, n := range []int{1, 1000} {
			c, buf := check.Must(pair.Dup()), make([]int, n+pair.Rank())
			if err := mpi.Allreduce(c, buf, buf, mpi.Sum); err == nil {
				t.Errorf("an Allreduce of %d elements against %d has succeeded", n, n+1)
			}
		}
	})
}

// On two hosts, the first collective makes a communicator of their leaders, which must be freed only once.
func TestDirectMessagesMayComeDuringFinalize(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if check.OK(t, world.Barrier()); world.Rank() == 1 {
			time.Sleep(100 * time.Millisecond) // the others have closed the world by then
			check.OK(t, mpi.Send(world, []int{1}, 0, 0), mpi.Send(world, []int{1}, 2, 0))
		}
	}, mpitest.Env("WEFT_DIRECT=on"))
}
