package p2p

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

const (
	// LoneTries is how many times a waiter that has the process to itself tests its request in one cgo call,
	// which takes a few microseconds. A long message gets up to eight times as many.
	LoneTries = 64
)

var mu = &libmpi.Mutex

// Guarded by mu:
var (
	active      libmpi.Set[*operation]
	probes      []*operation
	holding     int    // requests in the held stage
	collectives int    // blocking collectives in progress
	completions uint64 // counts everything that polling achieves
	scans       struct{ matching, active, probes progress.Scan }
)

func pending() int {
	return len(active.Values()) + len(probes) + len(matching) + rings.receives + rings.link.Unfinished() + checks.auditor.Pending()
}

// tries returns how many times in a row to test a request for size bytes, when the given number of requests
// are held. mu is held.
func tries(held, size int) int {
	if holding == held && pending() == 0 && progress.Alone() {
		return LoneTries + min(size>>8, 7*LoneTries)
	}
	return 1
}

// poll advances the requests that nobody tests one by one. mu is held.
func poll() error {
	if pending() == 0 {
		return nil
	}
	return pollAfter(0)
}

// pollAfter is poll when nothing has happened for some time. A long list is not scanned in every call. The library is
// driven in between, since one call moves only a few messages of a backlog, however many requests it tests.
func pollAfter(idle time.Duration) (err error) {
	notePoll()
	if rings.link != nil {
		if err := advanceRings(false); err != nil {
			return err
		}
	}
	if checks.auditor.Pending() > 0 {
		advanceAgreements()
	}
	if len(active.Values())+len(probes)+len(matching) == 0 && rings.link != nil {
		return nil
	}
	if len(matching) > 0 {
		scans.matching.Run(len(matching), idle, func() {
			for i := len(matching) - 1; i >= 0 && err == nil; i = min(i, len(matching)) - 1 { // any may leave meanwhile
				err = matching[i].pull()
			}
		})
	}
	if err == nil && !scans.active.Run(len(active.Values()), idle, func() { err = active.Test((*operation).ended) }) && idle < progress.Eager {
		err = drive()
	}
	if err != nil || len(probes) == 0 {
		return err
	}
	if err := job.CheckThread(); err != nil {
		return err
	}
	scans.probes.Run(len(probes), idle, func() {
		probes = slices.DeleteFunc(probes, func(r *operation) bool {
			done, err := r.probe(1)
			if done || err != nil {
				r.finish(err)
			}
			return done || err != nil
		})
	})
	return nil
}

// pollUntil does the poller's work until done returns true. mu is held, and is released between the turns.
func pollUntil(done func() bool) error {
	mu.Unlock()
	defer mu.Lock()
	return standIn(context.Background(), nil, done)
}

// standIn does the poller's work until c is ready, ctx ends, or done, which runs with mu held, returns true.
func standIn(ctx context.Context, c <-chan struct{}, done func() bool) error {
	var failure error
	err := progress.Poll(ctx, c, func() (_, busy bool) {
		mu.Lock()
		defer mu.Unlock()
		if done() {
			return true, false
		}
		backoff, moved, err := turn()
		if failure = err; err == nil {
			sweepIfDue()
		}
		return err != nil, moved || backoff == 0
	})
	return cmp.Or(failure, err)
}
