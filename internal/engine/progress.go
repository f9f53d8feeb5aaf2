package engine

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

const (
	// LoneTries is how many times a waiter that has the process to itself tests its request in one cgo call,
	// which takes a few microseconds. A long message gets up to eight times as many.
	LoneTries = 64
	// manyPending is the number of requests from which a poll is too slow to repeat back to back.
	manyPending = 128
)

var mu = &libmpi.Mutex

// Guarded by mu:
var (
	active      libmpi.Set[*Request]
	probes      []*Request
	holding     int    // requests in the held stage
	watched     int    // unfinished requests on which somebody may be parked
	completions uint64 // counts everything that polling achieves
	nextPoll    time.Duration
)

func pending() int { return len(active.Values()) + len(probes) + len(matching) }

// tries returns how many times in a row to test a request for size bytes, when the given number of requests
// are held. mu is held.
func tries(held, size int) int {
	if holding == held && pending() == 0 && progress.Alone() {
		return LoneTries + min(size>>8, 7*LoneTries)
	}
	return 1
}

// poll advances every listed request once, and reports whether anything came of it. mu is held.
func poll() (bool, error) {
	n := pending()
	if n == 0 {
		return false, nil
	}
	if n >= manyPending {
		start := progress.Now()
		if start < nextPoll {
			return false, nil
		}
		defer func() { nextPoll = 2*progress.Now() - start }()
	}
	before := completions
	for c := range matching {
		if err := c.pull(); err != nil {
			return false, err
		}
	}
	if err := active.Test((*Request).ended); err != nil {
		return false, err
	}
	if len(probes) > 0 {
		if err := checkThread(); err != nil {
			return false, err
		}
		probes = slices.DeleteFunc(probes, func(r *Request) bool {
			done, err := r.probe(1)
			if done || err != nil {
				r.finish(err)
			}
			return done || err != nil
		})
	}
	return completions != before, nil
}
