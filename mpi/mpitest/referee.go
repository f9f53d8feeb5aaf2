package mpitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/job"
)

const (
	tick     = 50 * time.Millisecond // how often a rank looks whether it has failed
	straggle = time.Second           // how long a job waits for the next report after a failure or a hang
	patience = 5 * time.Second       // how long a rank that has failed may go on printing
)

// failuresFile lists the ranks that have failed, in the order in which they did.
const failuresFile = "failures"

// A referee writes a rank's verdict, and ends the job if the rank has failed or hung.
//
// Package testing has no hook for a failure in a subtest, so the referee polls. It does that from a timer, because a
// sleeping goroutine would keep check mode from being certain of a deadlock. Until the rank fails it allocates nothing,
// because tests count allocations.
type referee struct {
	dir          string
	rank, ranks  int
	timeout      time.Duration
	stopProfiles func()

	mu        sync.Mutex // held for good by whatever ends the job
	t         *testing.T // the test that called Run, to which failures at any depth pass; nil once the body has ended
	timer     *time.Timer
	start     time.Time
	failedAt  time.Time
	printed   int64     // the size of the log after a failure
	printedAt time.Time // when that last changed
}

func newReferee(t *testing.T, dir string, rank, ranks int, timeout time.Duration) *referee {
	r := &referee{t: t, dir: dir, rank: rank, ranks: ranks, timeout: timeout, stopProfiles: startProfiles(dir, rank), start: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(tick, r.poll)
	return r
}

func (r *referee) poll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.t != nil && r.t.Failed():
		r.noteFailure()
		if size := r.logSize(); size != r.printed {
			r.printed, r.printedAt = size, time.Now()
		}
		if time.Since(r.printedAt) >= straggle || time.Since(r.failedAt) >= patience {
			fmt.Println("mpitest ended the job after this failure")
			r.record(failed)
			job.Abort(1)
		}
	case time.Since(r.start) >= r.timeout:
		fmt.Printf("still running after %v:\n\n", r.timeout)
		_ = pprof.Lookup("goroutine").WriteTo(os.Stdout, 2) // the verdict stands without it
		r.end(hung)
	}
	r.timer.Reset(tick)
}

// logSize returns how much the rank has printed, which includes a line for each subtest that it has begun.
func (r *referee) logSize() int64 {
	info, err := os.Stat(rankFile(r.dir, r.rank, "log"))
	if err != nil {
		return 0 // so the job ends sooner
	}
	return info.Size()
}

func (r *referee) noteFailure() {
	if !r.failedAt.IsZero() {
		return
	}
	r.failedAt, r.printedAt = time.Now(), time.Now()
	f, err := os.OpenFile(filepath.Join(r.dir, failuresFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(f, r.rank)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		fmt.Println(err)
	}
}

// conclude records the verdict on a body that has ended. It does not return from a failure. The timeout still holds.
func (r *referee) conclude(verdict string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.t = nil
	if verdict == failed {
		r.noteFailure()
		r.end(failed)
	}
	r.record(verdict)
}

func (r *referee) record(verdict string) {
	r.stopProfiles()
	if err := os.WriteFile(rankFile(r.dir, r.rank, "verdict"), []byte(verdict), 0o600); err != nil {
		fmt.Println(err)
		job.Abort(1)
	}
}

// end records a bad verdict, gives the other ranks a moment to record theirs, and ends the job.
func (r *referee) end(verdict string) {
	r.record(verdict)
	deadline := time.Now().Add(straggle)
	for rank := 0; rank < r.ranks && time.Now().Before(deadline); {
		// A rank that has passed may yet hang in Finalize.
		if v := readLog(rankFile(r.dir, rank, "verdict")); v == verdict || v != "" && verdict == failed {
			rank++
		} else {
			time.Sleep(tick)
		}
	}
	job.Abort(1)
}
