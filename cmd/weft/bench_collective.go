package main

import (
	"context"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma/coll"
)

// collective returns the case that repeats a call. out and in each hold a block of n ints for each rank.
func collective(name string, call func(c *mpi.Comm, in, out []int32, n, root int) error) trafficCase {
	return trafficCase{name, together, func(b *bench, _, n int) (lane, error) {
		in, out := payload(b.world.Size()*n), payload(b.world.Size()*n)
		return lane{run: func(rounds int) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = call(b.world, in, out, n, round%2)
			}
			return err
		}}, nil
	}}
}

var collectiveCases = []trafficCase{
	collective("Barrier", func(c *mpi.Comm, _, _ []int32, _, _ int) error { return c.Barrier() }),
	collective("Bcast", func(c *mpi.Comm, in, _ []int32, n, root int) error { return mpi.Bcast(c, in[:n], root) }),
	collective("Allreduce", func(c *mpi.Comm, in, out []int32, n, _ int) error { return mpi.Allreduce(c, in[:n], out[:n], mpi.Sum) }),
	collective("Allgather", func(c *mpi.Comm, in, out []int32, n, _ int) error { return mpi.Allgather(c, in, out[:n]) }),
	collective("Alltoall", func(c *mpi.Comm, in, out []int32, _, _ int) error { return mpi.Alltoall(c, in, out) }),
}

// inTeam is collective for package coll, with one block of float32s.
func inTeam(name string, call func(ctx context.Context, t *coll.Team, in, out []float32, root int) error) trafficCase {
	return trafficCase{name, together, func(b *bench, _, n int) (lane, error) {
		t, err := coll.NewTeam(b.mesh, 0, nil)
		in, out := slices.Repeat([]float32{1}, n), slices.Repeat([]float32{1}, n)
		return lane{func(rounds int) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = call(b.ctx, t, in, out, round%2)
			}
			return err
		}, []closer{t}}, err
	}}
}

var teamCases = []trafficCase{
	inTeam("TeamBarrier", func(ctx context.Context, t *coll.Team, _, _ []float32, _ int) error { return t.Barrier(ctx) }),
	inTeam("TeamBcast", func(ctx context.Context, t *coll.Team, in, _ []float32, root int) error {
		return coll.Bcast(ctx, t, in, root)
	}),
	inTeam("TeamAllreduce", func(ctx context.Context, t *coll.Team, in, out []float32, _ int) error {
		if err := coll.Allreduce(ctx, t, in, out, mpi.Sum); err != nil || in[len(in)-1] == float32(t.Size()) {
			return err
		}
		return errPayload
	}),
}

// measureOverlap finds how much of a non-blocking all-reduce hides behind other work that lasts as long as the
// all-reduce does alone. The work is first a sleep, as for a disk or a GPU, which leaves the rank's core free. Then it
// is computing, of a fixed amount, so that any time which the all-reduce takes from it counts as exposed.
func (b *bench) measureOverlap(o *overlap) (err error) {
	in, out := payload(o.bytes/4), payload(o.bytes/4)
	o.alone, o.sleeping, err = b.hiddenShare(in, out, func(d time.Duration) func() {
		return func() { time.Sleep(d) }
	})
	if err != nil {
		return err
	}
	_, o.computing, err = b.hiddenShare(in, out, func(d time.Duration) func() {
		calls := computeFor(d)
		return func() {
			for range calls {
				crunch()
			}
		}
	})
	return err
}

// hiddenShare returns the medians of the time alone and of the share that is hidden. lasting makes the work for a time.
func (b *bench) hiddenShare(in, out []int32, lasting func(time.Duration) func()) (time.Duration, float64, error) {
	// beside returns the time that the slower rank takes for the all-reduce and the work.
	beside := func(work func()) (time.Duration, error) {
		if err := b.world.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		r, err := mpi.Iallreduce(b.world, in, out, mpi.Sum)
		if err != nil {
			return 0, err
		}
		work()
		if _, err := r.Wait(b.ctx); err != nil {
			return 0, err
		}
		return mpi.AllreduceOne(b.world, time.Since(start), mpi.Max)
	}
	var times []time.Duration
	var shares []float64
	for start, more := time.Now(), true; more; {
		alone, err := beside(func() {})
		if err != nil {
			return 0, 0, err
		}
		both, err := beside(lasting(alone))
		if err != nil {
			return 0, 0, err
		}
		exposed := max(both-alone, 0)
		times, shares = append(times, alone), append(shares, max(1-float64(exposed)/float64(alone), 0))
		if more, err = mpi.AllreduceOne(b.world, time.Since(start) < 5*b.duration, mpi.Or); err != nil {
			return 0, 0, err
		}
	}
	slices.Sort(times)
	slices.Sort(shares)
	return times[len(times)/2], shares[len(shares)/2], nil
}
