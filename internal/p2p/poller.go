package p2p

import (
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

// MPI has no wake-up, so a poller polls it for parked waiters, for requests that nobody waits for, and while a window is
// open. The poller is not progress.Networks, because a turn may run one of the program's reductions, and the networks'
// peers would take that delay for silence.

// linger is how long the poller goes on with nothing to poll before it turns dormant. Waking it costs a system call.
const linger = 100 * time.Millisecond

// Guarded by mu:
var (
	poller  progress.Poller
	pace    = progress.Pace{Own: &poller}
	polling bool // the poller is running

	// serving is what drives MPI when there is no request to test.
	serving struct {
		windows  int
		comm     libmpi.Handle
		requests [2]libmpi.Handle // one for Go, and one for the standby thread
	}
)

// library is MPI as the poller sees it.
type library struct{}

// startPoller is called with mu held.
func startPoller() {
	polling = true
	poller.Add(library{})
}

func stopPoller() {
	mu.Lock()
	defer mu.Unlock()
	polling = false
	poller.Remove(library{})
	stopStandby()
}

// Turn implements progress.Polled.
func (library) Turn() (backoff time.Duration, woke bool) {
	mu.Lock()
	defer mu.Unlock()
	if !polling {
		return progress.Dormant, false
	}
	sweepIfDue()
	backoff, woke, err := turn()
	if err != nil { // no request is at fault, and none can be trusted to end
		job.Warn("polling MPI: %v", err)
		job.Abort(1)
	}
	switch {
	case pending() > 0 || serving.windows > 0:
		if standby.thread.Running() && pace.Idle() >= linger && !progress.Starved() { // a long wait needs only the poller
			stopStandby()
		}
		return backoff, woke
	case pace.Idle() < linger || agreeing():
		return pace.Rest(progress.MaxBackoff), woke
	}
	spares.Trim(maxSpares)
	stopStandby()
	if backoff = pace.Rest(progress.Dormant); len(retiring) > 0 {
		backoff = lookEvery
	}
	return backoff, woke
}

// turn drives the library and polls the requests. It returns the back-off that may follow, and whether anything completed.
// Driving comes first, because Open MPI's tests look at their requests before they make progress. mu is held.
func turn() (backoff time.Duration, moved bool, err error) {
	before, idle := completions, pace.Idle()
	step := func() (stop bool) {
		err = drive()
		return err != nil || completions != before || mu.Wanted()
	}
	requests := active.Values()
	switch {
	case pending() == 0 && serving.windows == 0:
	case slices.ContainsFunc(requests[max(len(requests)-progress.LongScan, 0):], (*operation).long):
		pace.Measure(progress.Transfer, step)
	case serving.windows > 0:
		pace.Measure(progress.Accesses, step)
	case idle < progress.Eager: // the poller is not backing off yet
	case collectives > 0 || progress.Leading(): // waiting for another thread that is in the library would look like work
		step()
	case len(requests) >= progress.LongScan:
		pace.Measure(progress.Retries, step)
	default:
		pace.Measure(progress.Backlog, step)
	}
	if err == nil {
		err = pollAfter(idle)
	}
	if moved = completions != before; moved && len(requests) >= progress.LongScan { // a backlog of sends is draining
		pace.Continue(&scans.active)
	}
	return pace.After(moved), moved, err
}

// long reports whether the library may move r's message in pieces.
func (r *operation) long() bool { return r.buf.Size > 16<<10 }

// drive lets the library make progress once, in a time that does not depend on how many requests there are. mu is held.
func drive() error {
	switch n := len(active.Values()); {
	case n > 0: // the newest request is the least likely to be complete, which would spare the library its progress
		return active.TestFrom(n-1, (*operation).ended)
	case serving.comm == 0:
		return nil
	}
	o, _ := libmpi.Test(serving.requests[0], false, 1)
	return o.Err
}

// startServing posts receives that nothing can match. Testing one is the one call that drives every library's windows,
// and unlike a probe it searches no queue. mu is held.
func startServing() error {
	comm, err := libmpi.CommDup(libmpi.Self)
	if err != nil {
		return err
	}
	serving.comm = comm
	for i := range serving.requests {
		var o libmpi.Outcome
		if serving.requests[i], o = libmpi.Irecv(comm, libmpi.BufferOf(nil, 0), 0, 0, nil, 0); o.Err != nil {
			return errors.Join(o.Err, stopServing())
		}
	}
	return nil
}

// Serve keeps MPI making progress for a window, until StopServing is called. The window's target may have to answer
// while the program is busy elsewhere.
func Serve() {
	mu.Lock()
	defer mu.Unlock()
	serving.windows++
	pace.Resume()
}

// StopServing undoes one Serve.
func StopServing() {
	mu.Lock()
	defer mu.Unlock()
	serving.windows--
}

// stopServing undoes startServing. mu is held.
func stopServing() error {
	if serving.comm == 0 {
		return nil
	}
	var err error
	for _, request := range serving.requests {
		if request != 0 {
			err = errors.Join(err, libmpi.Cancel(request))
			o, _ := libmpi.Test(request, false, LoneTries)
			err = errors.Join(err, o.Err)
		}
	}
	err = errors.Join(err, libmpi.CommFree(serving.comm))
	serving.comm, serving.windows, serving.requests = 0, 0, [2]libmpi.Handle{}
	return err
}
