package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/progress"
)

// This file is for a job that outlives a rank, which ULFM calls fault tolerant. MPI fails its own operations then. What Weft
// does beside MPI would wait for a dead rank for ever, so such a job has no direct mode, no check mode and no tallies, and
// meshes are told of each death.

// tolerant says that this job is one. It is fixed once Init has returned.
var tolerant bool

// deathsEvery is how often MPI is asked for the ranks that have died.
const deathsEvery = 20 * time.Millisecond

// death is the cause when an operation has failed because of these ranks of its communicator.
type death struct {
	ranks []int
	error // the library's
}

func (d death) Unwrap() error { return d.error }

func (d death) Error() string {
	if len(d.ranks) == 1 {
		return fmt.Sprintf("%v: rank %d has died", fault.ErrPeerLost, d.ranks[0])
	}
	return fmt.Sprintf("%v: ranks %v have died", fault.ErrPeerLost, d.ranks)
}

// newsTakes is how long a rank whose collective has failed for no stated reason listens for a death or a revocation.
const newsTakes = 200 * time.Millisecond

// nameDead returns the peer and the cause for the error of an operation on c, with the rank whose death has caused it.
// mu is held.
func (c *Comm) nameDead(peer int, cause error) (int, error) {
	if c != nil && peer < 0 && errors.Is(cause, libmpi.ErrLibrary) { // see libmpi.HidesDeaths
		news := c.disruption()
		for end := progress.Now() + newsTakes; news == nil && progress.Now() < end; news = c.disruption() {
			time.Sleep(progress.MinBackoff)
		}
		cause = cmp.Or(news, cause)
	}
	if c == nil || !errors.Is(cause, fault.ErrDied) {
		return peer, cause
	}
	dead := []int{peer}
	if peer < 0 {
		dead, _ = libmpi.CommFailed(c.handle, false) // without them, the cause still says what has happened
	}
	if len(dead) == 0 {
		return peer, cause
	}
	return dead[0], death{dead, cause}
}

// disruption returns why no collective on c can be trusted, or nil. It needs no lock.
func (c *Comm) disruption() error {
	o, _ := libmpi.Iprobe(c.handle, libmpi.Any, maxTag) // which also lets the news come
	if libmpi.Disrupted(o.Err) {
		return o.Err
	}
	if c.anyDead() {
		return fault.ErrDied
	}
	return nil
}

// vouch returns the result of one of MPI's collectives on c. See libmpi.HidesDeaths.
func (c *Comm) vouch(err error) error {
	if err == nil && tolerant {
		return c.disruption()
	}
	return err
}

// anyDead reports whether a rank that c addresses is known to have died.
func (c *Comm) anyDead() bool {
	dead, _ := libmpi.CommFailed(c.handle, false) // if that fails, so does the next probe
	return len(dead) > 0
}

// disrupt ends the deferred receives of a pattern, for which a probe has failed. mu is held.
func (c *Comm) disrupt(p match.Pattern, cause error) {
	for _, r := range c.matcher.Receives() {
		if pattern(r.peer, r.tag) == p {
			r.cancel(cause)
		}
	}
}

// Failed returns the ranks that have died, and acknowledges that.
func (c *Comm) Failed() ([]int, error) {
	return Local(c, "Comm.Failed", func(h libmpi.Handle) ([]int, error) {
		if !tolerant {
			return nil, nil
		}
		if err := drive(); err != nil { // the news comes with MPI's progress
			return nil, err
		}
		return libmpi.CommFailed(h, true)
	})
}

// Revoke ends all operations on c, on every rank.
func (c *Comm) Revoke() error {
	_, err := Local(c, "Comm.Revoke", func(h libmpi.Handle) (_ struct{}, err error) {
		if err = libmpi.FaultTolerance.Check(); err == nil {
			err = libmpi.CommRevoke(h)
		}
		return
	})
	return err
}

// Shrink makes a communicator of the survivors.
func (c *Comm) Shrink() (*Comm, error) {
	create := libmpi.CommDup
	if tolerant {
		create = libmpi.CommShrink
	}
	return c.derive(shapeOf("Comm.Shrink", ""), func() (libmpi.Handle, error) { return create(c.handle) })
}

// Agree reports whether every survivor has passed true.
func (c *Comm) Agree(ok bool) (all bool, err error) {
	err = c.Collective("Comm.Agree", func() (err error) {
		if tolerant {
			all, err = c.agreeAmongSurvivors(ok)
			return err
		}
		objections := []int64{1, 0}
		if ok {
			objections[0] = 0
		}
		err = c.greatest(objections[1:], objections[:1])
		all = err == nil && objections[1] == 0
		return err
	})
	return all, err
}

func (c *Comm) agreeAmongSurvivors(ok bool) (bool, error) {
	flags := new(int32)
	if ok {
		*flags = 1
	}
	mu.Lock()
	r := borrow("Comm.Agree", fault.None)
	r.started(libmpi.CommAgree(c.handle, flags, &r.pin))
	_, err := r.await(context.Background())
	return *flags == 1, errors.Unwrap(err) // the caller names the operation
}

// gatherSurvivors is Finalize's barrier.
func gatherSurvivors(world *Comm) error {
	_, err := world.agreeAmongSurvivors(true)
	return forgive(err)
}

// endAfterDeaths is job.End, which gives up soon if a rank has died. See libmpi.FinalizeHangsAfterDeath.
func endAfterDeaths(world *Comm) error {
	mu.Lock()
	deaths := world.anyDead()
	mu.Unlock()
	if !deaths {
		return job.End(true)
	}
	ended := make(chan error, 1)
	go func() { ended <- job.End(true) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(3 * time.Second): // all survivors have come this far, so none needs this one any more
		return nil
	}
}

// forgive drops the errors that come from lost ranks, in a job that outlives them. err may be several that are joined.
func forgive(err error) error {
	if !tolerant || !errors.Is(err, fault.ErrPeerLost) && !errors.Is(err, fault.ErrRevoked) {
		return err
	}
	var rest []error
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Unwrap(err) == nil {
		for _, part := range joined.Unwrap() {
			rest = append(rest, forgive(part))
		}
	}
	return errors.Join(rest...)
}

// OnDeath implements bootstrap.Group. It acknowledges the deaths on a private communicator.
func (g group) OnDeath(died func(rank int, cause error)) (stop func()) {
	if !tolerant {
		return func() {}
	}
	mu.Lock()
	defer mu.Unlock()
	g.ref.Acquire()
	stopped := false // guarded by mu
	go func() {
		for told := []int(nil); ; time.Sleep(deathsEvery) {
			mu.Lock()
			if stopped || !polling {
				mu.Unlock()
				return
			}
			_ = drive()                                       // if that fails, it fails again for the poller
			dead, _ := libmpi.CommFailed(g.handle, g.private) // likewise
			mu.Unlock()
			for _, rank := range dead {
				if _, known := slices.BinarySearch(told, rank); !known {
					died(rank, death{[]int{rank}, fault.ErrDied})
				}
			}
			told = dead
		}
	}()
	return sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		g.release()
	})
}
