package mpitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/job"
)

const (
	tick     = 50 * time.Millisecond // how often a rank looks for a failure
	straggle = time.Second           // how long a job that can get no further has for its reports
	patience = 5 * time.Second       // how long a job that has failed may work without printing
)

// The files to which all ranks append.
const (
	failuresFile = "failures" // the number of each rank that fails
	pulseFile    = "pulse"    // after a failure, a byte whenever a rank is seen at work
)

// A referee writes a rank's verdict, and ends a job that has failed or hung.
//
// Package testing has no hook for a failure in a subtest, so the referee polls. It does that from a timer, because a
// sleeping goroutine would keep check mode from being certain of a deadlock. Until a rank fails it allocates nothing,
// because tests count allocations.
type referee struct {
	t               *testing.T // the test that called Run, to which failures at any depth pass
	dir             string
	rank, ranks     int
	failures, pulse *os.File
	stopProfiles    func()

	mu           sync.Mutex // held for good by whatever ends the job
	timer        *time.Timer
	deadline     time.Time
	timeout      time.Duration
	retired      bool
	failed       bool
	probe        probe
	work, output growth
}

// A growth knows when a size last changed.
type growth struct {
	size int64
	at   time.Time
}

// still returns for how long the files have not grown.
func (g *growth) still(paths ...string) time.Duration {
	var size int64
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	if size != g.size || g.at.IsZero() {
		g.size, g.at = size, time.Now()
	}
	return time.Since(g.at)
}

func newReferee(t *testing.T, dir string, rank, ranks int, timeout time.Duration) (*referee, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_APPEND
	failures, err1 := os.OpenFile(filepath.Join(dir, failuresFile), flags, 0o600)
	pulse, err2 := os.OpenFile(filepath.Join(dir, pulseFile), flags, 0o600)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	r := &referee{
		t: t, dir: dir, rank: rank, ranks: ranks, failures: failures, pulse: pulse,
		stopProfiles: startProfiles(dir, rank), timeout: timeout, deadline: time.Now().Add(timeout),
		probe: probe{buffer: make([]byte, 256<<10)},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(tick, r.poll)
	return r, nil
}

func (r *referee) poll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.retired && (r.t.Failed() || r.probe.stuckInPanic()) {
		r.noteFailure()
	}
	var first [1]byte
	late := time.Now().After(r.deadline)
	if n, _ := r.failures.ReadAt(first[:], 0); n > 0 || r.failed {
		r.afterFailure(late)
	} else if late {
		fmt.Printf("still running after %v:\n\n%s", r.timeout, stacks())
		r.end(hung)
	}
	r.timer.Reset(tick)
}

func (r *referee) noteFailure() {
	if !r.failed {
		r.failed = true
		_, _ = fmt.Fprintln(r.failures, r.rank) // the verdict stands without it
	}
}

// afterFailure lets the job go on only while it may have more to report. The ranks that have failed decide that.
func (r *referee) afterFailure(late bool) {
	if r.probe.atWork() {
		_, _ = r.pulse.WriteString(".") // at worst the job ends sooner
	}
	if !r.failed {
		if time.Since(r.deadline) > 2*straggle { // the failed rank should have ended the job
			job.Abort(1)
		}
		return
	}
	idle, silent := r.work.still(r.pulse.Name()), r.output.still(r.files("log")...)
	var reason string
	switch {
	case min(idle, silent) >= straggle:
		reason = "every rank was waiting"
	case silent >= patience:
		reason = fmt.Sprint("no rank had printed anything for ", patience)
	case late:
		reason = fmt.Sprint("it was still running after ", r.timeout)
	case flagValue("failfast") == "true" && silent >= straggle:
		reason = "-failfast is set"
	default:
		return
	}
	if stack := heldPanic([]byte(stacks())); stack != nil {
		fmt.Printf("a panic is held up by a deferred call or a clean-up:\n%s\n", stack)
	}
	fmt.Println("mpitest ended the job after this failure, because", reason)
	r.record(failed)
	job.Abort(1)
}

// files returns the path of one kind of file for every rank.
func (r *referee) files(kind string) (paths []string) {
	for rank := range r.ranks {
		paths = append(paths, rankFile(r.dir, rank, kind))
	}
	return paths
}

// conclude records the verdict on a body that has ended. It does not return from a failure.
func (r *referee) conclude(verdict string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if verdict == failed {
		r.noteFailure()
		r.end(failed)
	}
	r.record(verdict)
}

// retire stops the referee from using the test, which is about to end. The timeout still holds.
func (r *referee) retire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retired = true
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
	missing := func(path string) bool { return readLog(path) == "" }
	for start := time.Now(); time.Since(start) < straggle; time.Sleep(tick) {
		if verdict == failed && !slices.ContainsFunc(r.files("verdict"), missing) {
			break
		}
	}
	job.Abort(1)
}
