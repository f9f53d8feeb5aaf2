package p2p

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/deadlock"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

const (
	// grace is how long requests that nobody waited for have to complete.
	grace = time.Second
	// lull stands in for a barrier that does not call MPI, where the launcher has none.
	lull = 20 * time.Millisecond
	// maxLineUp is the size of job up to which every rank may connect to every other at the end.
	maxLineUp = 1024
)

// Guarded by mu:
var (
	ending bool  // Finalize has begun
	met    bool  // every rank of the world has taken part in one of Weft's own exchanges, and none is a guest
	late   error // failures that had no caller to go to
)

// ErrNotRunning is the cause when a call needs Weft to be running.
var ErrNotRunning = fmt.Errorf("%w: Init has not been called, or Finalize has", fault.ErrClosed)

// Finalize closes everything, and ends MPI if Init started it. While sessions are open, it leaves that to the last.
func Finalize() error {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return fault.Wrap("Finalize", fault.None, ErrNotRunning)
	}
	if len(sessions.open) > 0 {
		session.unasked, sessions.finalized = true, true
		return nil
	}
	job.WriteProfiles() // before the wait for the other ranks, one of which may yet abort the job
	return fault.Wrap("Finalize", fault.None, stop(true))
}

// hostFinalizing runs at the start of MPI_Finalize, and stops Weft if other code has made that call.
func hostFinalizing() {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return
	}
	// MPICH has switched its locks off by now, so from here on one call is made at a time.
	stopPoller()
	if err := errors.Join(job.AdoptLevel(libmpi.Serialized), stop(false)); err != nil {
		job.Warn("the host program called MPI_Finalize: %v", err)
	}
}

// stop closes everything. With endMPI, it then calls MPI_Finalize, unless Weft is a guest.
func stop(endMPI bool) (err error) {
	defer func() {
		if session.world == nil && (err == nil || job.Guest()) {
			job.Dismiss()
		}
	}()
	if _, _, err := libmpi.Phase(); err != nil { // fails on a thread that may not call MPI
		return err
	}
	endErrands()
	if err := closeComms(); err != nil {
		return err
	}
	deadlock.Returned()
	world := session.world
	session.world = nil
	var call trace.Call
	if trace.On() {
		call = trace.Enter()
	}
	errs := []error{forgive(handle.CloseAll())}
	together := false
	if err := errors.Join(errs...); err == nil && !job.Guest() {
		together, err = gather(world)
		errs = append(errs, err)
	}
	call.LeaveCollective(trace.Collective{Ranks: world.size}) // the world's other collectives count from 1
	errs = append(errs, stopTrace(world, together), settle(world, together), stopDirect(), endSessions())
	if job.Level() < libmpi.Serialized {
		runtime.UnlockOSThread()
	}
	if err := errors.Join(errs...); err != nil || job.Guest() {
		return err // MPI is never finalized after a failure: the other ranks might wait in it for ever
	}

	if together && world.size > 1 && libmpi.Has(libmpi.FinalizeHangs) {
		if err := lineUp(world); err != nil {
			return err
		}
	}
	if !endMPI {
		return nil
	}
	if tolerant && together {
		return endAfterDeaths(world)
	}
	return job.End(together)
}

// lineUp keeps MPICH 4.0 from hanging over TCP. In MPI_Finalize, it flushes each connection on which it has sent,
// waits for the answers, and then stops answering. So every rank must have sent to every other, and none may
// make progress, and answer a flush, before it has sent its own.
func lineUp(world *Comm) error {
	if !allWeft || job.Roll().Barrier == nil || world.size > maxLineUp {
		time.Sleep(lull)
		return nil
	}
	blocks := make([][]byte, 2*world.size)
	for i := range blocks {
		blocks[i] = []byte{0}
	}
	if err := libmpi.Exchange(world.handle, blocks[:world.size], blocks[world.size:]); err != nil {
		return err
	}
	return job.Roll().Barrier()
}

// closeComms closes the program's communicators, unless one is inside a call that cannot be interrupted.
func closeComms() error {
	mu.Lock()
	defer mu.Unlock()
	comms := handle.All[Comm]()
	for _, c := range comms {
		if !c.private && c.order.current != "" {
			return fmt.Errorf("another goroutine is still in %s", c.order.current)
		}
	}
	ending = true
	for _, c := range comms {
		if !c.private {
			c.close()
		}
	}
	return nil
}

// gather waits for all ranks to reach Finalize, and reports whether it could. A rank that runs another
// program would never join the barrier, so it is used only where all are known to be Weft's.
func gather(world *Comm) (bool, error) {
	mu.Lock()
	known, broken := allWeft || met, world.order.broken != nil
	mu.Unlock()
	if !known && world.size > 1 {
		return false, nil
	}
	if broken {
		return false, world.order.broken
	}
	if tolerant {
		return true, gatherSurvivors(world)
	}
	if checks.auditor != nil {
		return true, gatherChecks(world)
	}
	return true, world.polled("Finalize", libmpi.Barrier, nil, nil, 0)
}

// settle stops the poller, and ends every request. together says that all ranks have closed their communicators.
func settle(world *Comm, together bool) error {
	stopPoller()
	mu.Lock()
	defer mu.Unlock()
	world.discard() // what has come since it closed
	if rings.link != nil {
		late = errors.Join(late, advanceRings(true))
	}
	if together || !allWeft {
		awaitRetiring(grace)
	}
	err := stopServing()
	if start := time.Now(); err == nil {
		err = pollUntil(func() bool { return holding+pending() == 0 || time.Since(start) >= patience() })
	}
	for _, r := range active.Values() {
		r.abandon()
	}
	active = libmpi.Set[*operation]{}
	stopChecks()
	parents.comm = nil
	for len(probes) > 0 {
		probes[0].cancel(errOutlived)
	}
	if err, late = forgive(errors.Join(err, late)), nil; err != nil {
		return err
	}
	if tallies.comm != 0 && !agreeing() {
		err = libmpi.CommFree(tallies.comm)
	}
	return errors.Join(err, libmpi.FreeKept(), libmpi.ForgetOutsiders())
}

// patience returns how long the requests that are left get to complete. mu is held.
func patience() time.Duration {
	if slices.ContainsFunc(active.Values(), func(r *operation) bool { return r.plan != nil }) {
		return job.Deadline()
	}
	return grace
}
