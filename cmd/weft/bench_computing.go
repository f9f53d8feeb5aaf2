package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// crunch computes for a few microseconds, without touching memory or entering the runtime.
func crunch() {
	x := uint64(1)
	for range 2000 {
		x = x*x + 3
	}
	if x == 0 { // It is odd, but the compiler does not know that, and so keeps the loop.
		panic("unreachable")
	}
}

// computeFor computes for a time, and returns how many calls of crunch that was.
func computeFor(d time.Duration) (calls int) {
	for start := time.Now(); time.Since(start) < d; calls++ {
		crunch()
	}
	return calls
}

// keepComputing starts goroutines that compute until stop is called.
func keepComputing(goroutines int) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Add(goroutines)
	for range goroutines {
		go func() {
			defer running.Done()
			for !stopped.Load() {
				crunch()
			}
		}()
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

// A delayCase times single operations, on idle ranks and on ranks whose processors all compute.
type delayCase struct {
	name string
	ints int
	call func(b *bench, in, out []int32) error
}

var delayCases = []delayCase{
	{"SendrecvDelay", 1 << 10, func(b *bench, in, out []int32) error {
		_, err := mpi.Sendrecv(b.ctx, b.world, out, b.peer, 0, in, b.peer, 0)
		return err
	}},
	{"IallreduceDelay", 2, func(b *bench, in, out []int32) error {
		r, err := mpi.Iallreduce(b.world, in, out, mpi.Sum)
		if err == nil {
			_, err = r.Wait(b.ctx)
		}
		return err
	}},
}

// runDelays runs the chosen delayCases, which need the ranks to share a clock.
func (b *bench) runDelays(out *report) error {
	for _, c := range delayCases {
		for _, load := range []string{"idle", "computing"} {
			d := delay{name: c.name, bytes: 4 * c.ints, load: load}
			if !b.pattern.MatchString(d.fullName()) {
				continue
			}
			oneHost, err := b.sharesClock()
			if err == nil && oneHost {
				err = b.measureDelay(&d, c)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", d.fullName(), err)
			}
			if oneHost {
				out.delay(d)
			}
		}
	}
	return nil
}

// measureDelay lines the ranks up with a barrier before each try. A busy rank may still leave that late, so a try
// lasts from when the later rank starts the operation until the later rank ends it.
func (b *bench) measureDelay(d *delay, c delayCase) error {
	in, out := payload(c.ints), payload(c.ints)
	if d.load == "computing" {
		defer keepComputing(mpi.Workers())()
	}
	var times []time.Duration
	for began := time.Now().UnixNano(); ; {
		time.Sleep(time.Millisecond) // Without a pause, many tries would fit into one of this goroutine's time slices.
		if err := b.world.Barrier(); err != nil {
			return err
		}
		start := time.Now().UnixNano()
		if err := c.call(b, in, out); err != nil {
			return err
		}
		end := time.Now().UnixNano()
		latest := []int64{start, end, end - began}
		if err := mpi.Allreduce(b.world, latest, latest, mpi.Max); err != nil {
			return err
		}
		if times = append(times, time.Duration(latest[1]-latest[0])); time.Duration(latest[2]) >= 5*b.duration {
			break
		}
	}
	slices.Sort(times)
	d.tries, d.median, d.p90 = len(times), times[len(times)/2], times[len(times)*9/10]
	return nil
}

// measureProgress finds how often a rank's receive and send are both complete at their first Test, after the goroutine
// that started them has computed, beside one on each other processor. That Test may itself move the data, so the time that is left is measured too.
func (b *bench) measureProgress(p *haloProgress) error {
	in, out := payload(p.bytes/4), payload(p.bytes/4)
	var left []time.Duration
	complete := 0
	for range max(3, 5*b.duration/(2*p.work)) {
		if err := b.world.Barrier(); err != nil {
			return err
		}
		receive, recvErr := mpi.Irecv(b.world, in, b.peer, 0)
		send, sendErr := mpi.Isend(b.world, out, b.peer, 0)
		if err := errors.Join(recvErr, sendErr); err != nil {
			return err
		}
		stop := keepComputing(mpi.Workers() - 1)
		computeFor(p.work)
		start := time.Now()
		_, received, recvErr := receive.Test()
		_, sent, sendErr := send.Test()
		stop()
		if err := errors.Join(recvErr, sendErr, mpi.WaitAll(b.ctx, receive, send)); err != nil {
			return err
		}
		if left = append(left, time.Since(start)); received && sent {
			complete++
		}
	}
	slices.Sort(left)
	complete, sumErr := mpi.AllreduceOne(b.world, complete, mpi.Sum)
	median, maxErr := mpi.AllreduceOne(b.world, left[len(left)/2], mpi.Max)
	p.tries, p.left, p.complete = len(left), median, float64(complete)/float64(2*len(left))
	return errors.Join(sumErr, maxErr)
}
