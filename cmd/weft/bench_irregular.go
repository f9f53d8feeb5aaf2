package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
	"github.com/weft-hpc/weft/rma/mailbox"
)

// irregularCases have no size. A round is a task, or an update from each rank.
var irregularCases = []trafficCase{
	{"PoolEmpty", together, func(b *bench, _, _ int) (lane, error) {
		return lane{run: func(rounds int) error {
			return b.runTasks(rounds, func(_ context.Context, i int) (int, error) { return i, nil })
		}}, nil
	}},
	{"PoolUneven", together, (*bench).poolUneven},
	{"MailboxHistogram", together, (*bench).histogram},
}

// runTasks maps f, which must return its input, over the numbers up to n.
func (b *bench) runTasks(n int, f func(context.Context, int) (int, error)) error {
	inputs := func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ { //nolint:revive // the loop is all of it
		}
	}
	for r, err := range pool.Map(b.ctx, b.world, inputs, f) {
		if err != nil {
			return err
		}
		if r.Out != r.Index {
			return errPayload
		}
	}
	return nil
}

// poolUneven's round is one map of tasks that keep their goroutines busy for 1 to 100 ms, at random. They are drawn in pairs that
// add up to 101 ms, and then shuffled. Each worker has a pair for every 5 ms of -time, so by default the ideal
// time is 4.04 s.
func (b *bench) poolUneven(_, _ int) (lane, error) {
	workers, err := mpi.AllreduceOne(b.world, mpi.Workers(), mpi.Sum)
	random, lengths := rand.New(rand.NewPCG(1, 2)), []time.Duration{}
	for range max(int(b.duration/(5*time.Millisecond)), 1) * workers {
		ms := time.Duration(1 + random.IntN(100))
		lengths = append(lengths, ms*time.Millisecond, (101-ms)*time.Millisecond)
	}
	random.Shuffle(len(lengths), func(i, j int) { lengths[i], lengths[j] = lengths[j], lengths[i] })
	return lane{run: func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			err = b.runTasks(len(lengths), func(_ context.Context, i int) (int, error) {
				for start := time.Now(); time.Since(start) < lengths[i]; { //nolint:revive // the loop is the work
				}
				return i, nil
			})
		}
		return err
	}}, err
}

// histogramBins is how many each rank has, as in the baseline histogram.c.
const histogramBins = 1 << 16

func (b *bench) histogram(id, _ int) (lane, error) {
	bins, posted := make([]int64, histogramBins), int64(0)
	box, err := mailbox.New(b.mesh, id, func(_ *mailbox.Outbox[uint64], _ int, bin uint64) { bins[bin]++ })
	state, ranks := uint64(1+b.world.Rank()), uint64(b.world.Size())
	return lane{func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			state = state*6364136223846793005 + 1442695040888963407
			err = box.Post(b.ctx, int(state>>32*ranks>>32), state>>16%histogramBins)
		}
		if posted += int64(rounds); err == nil {
			err = box.Quiesce(b.ctx)
		}
		missing := posted
		for i := 0; i < len(bins) && err == nil; i++ {
			missing -= bins[i]
		}
		if err == nil {
			missing, err = mpi.AllreduceOne(b.world, missing, mpi.Sum)
		}
		if err == nil && missing != 0 {
			return errPayload
		}
		return err
	}, []closer{box}}, err
}
