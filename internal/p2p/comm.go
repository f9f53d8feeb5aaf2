package p2p

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/watch"
)

// Comm is a communicator.
type Comm struct {
	handle     libmpi.Handle
	rank, size int
	peers      int   // how many ranks it can address: the remote group of an inter-communicator
	inter      bool  // it is one
	predefined bool  // only Finalize closes it
	borrowed   bool  // other code frees the handle
	private    bool  // it belongs to a window or a mesh, which closes it
	outside    bool  // it holds processes of other jobs
	kin        bool  // then, all of its ranks are known to run Weft
	original   *Comm // an older Comm with the same handle, which this one keeps in use

	direct     *directComm    // nil unless it is direct
	loneDirect bool           // it has one rank, which needs no rings, and passes direct mode on to what is made from it
	rings      []*direct.Peer // then, by rank, the way to each on this host

	id       int64 // the same on all of its ranks and on no other communicator, if it is named
	named    bool
	audit    *audit.Context // nil outside check mode, and if it is private or has no name
	meeting  *watch.Meeting // nil outside check mode, and if it has no name
	calls    uint64         // counts its collectives, while they are observed
	privates uint64         // counts the private communicators that have been made from it

	interrupt context.Context // if set, its end fails the exchanges
	lists     [2][]int32      // for the blocking collective in progress
	busy      bool            // other operations were in progress when that began

	// Guarded by mu:
	ref      handle.Ref // counts the operations in progress, of which the last frees a closed communicator
	released bool       // its last use has ended
	sharers  int        // not 0 while other code may receive on it
	order    *Order     // shared with the original
	members  [2][]int
	topology *Topology
	codec    any
	copying  *Request // MPI's part of an Idup that later collectives must wait for
	tally    *tally   // if its ranks agree on when it can be freed

	unreceived int64 // the messages that this rank has sent on it, less those that it has received

	matcher               match.Matcher[*operation, message] // holds the deferred receives and the unexpected messages
	posted                int                                // how many receives MPI is matching
	matchingAt            int                                // 1 more than its index in matching, or 0
	noAnySource, noAnyTag bool                               // the communicator's hints forbid that wildcard
}

var (
	errNilComm    = fault.Invalid("the communicator is nil, as it is on a rank that Split, Create or Cartesian left out, and until an Idup has completed")
	errCommClosed = fault.Closed("communicator")
	errInter      = fault.Invalid("an inter-communicator cannot do this; Merge it first")
	errIntra      = fault.Invalid("the communicator is not an inter-communicator")
)

// adopt wraps a handle. mu is held.
func adopt(h libmpi.Handle) (*Comm, error) {
	c := new(Comm)
	if err := c.adopt(h); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Comm) adopt(h libmpi.Handle) error {
	rank, size, remote, err := libmpi.CommShape(h)
	if err != nil {
		return err
	}
	c.handle, c.rank, c.size, c.peers, c.inter, c.order = h, rank, size, size, remote > 0, new(Order)
	if c.inter {
		c.peers = remote
	}
	handle.Add(c)
	return nil
}

func adoptPredefined(h libmpi.Handle) (*Comm, error) {
	c, err := adopt(h)
	if err != nil {
		return nil, err
	}
	if c.predefined, c.borrowed = true, true; job.Guest() {
		c.sharers++
	}
	return c, nil
}

// Rank returns this process's rank, or -1 for a nil communicator.
func (c *Comm) Rank() int {
	if c == nil || c.handle == 0 {
		return fault.None
	}
	return c.rank
}

// Size returns the number of ranks, or 0 for a nil communicator.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return c.size
}

// RemoteSize returns the number of ranks in the remote group, or 0 if there is none.
func (c *Comm) RemoteSize() int {
	if c == nil || !c.inter {
		return 0
	}
	return c.peers
}

// AllWeft reports whether every rank of c is known to run Weft. All of them get the same answer.
func (c *Comm) AllWeft() bool {
	if c.outside {
		return c.kin
	}
	return allWeft || c.size == 1 && !c.inter
}

// CheckIntra fails for an inter-communicator.
func (c *Comm) CheckIntra() error {
	if c.inter {
		return errInter
	}
	return nil
}

// Handle returns MPI's handle, which is valid while the caller keeps c from being freed.
func (c *Comm) Handle() libmpi.Handle { return c.handle }

// usable reports why c cannot be used. mu is held.
func (c *Comm) usable() error {
	switch {
	case c == nil || c.handle == 0:
		return errNilComm
	case c.ref.Closed():
		return errCommClosed
	}
	return nil
}

// Local calls f, which must not block, with libmpi.Mutex held and c open.
func Local[T any](c *Comm, op string, f func(libmpi.Handle) (T, error)) (result T, err error) {
	mu.Lock()
	defer mu.Unlock()
	if err = c.usable(); err == nil {
		result, err = f(c.handle)
	}
	return result, fault.Wrap(op, fault.None, err)
}

// release ends one use. mu is held.
func (c *Comm) release() {
	if !c.ref.Release() || c.released { // the world is used again, for the messages that Finalize drops
		return
	}
	c.released = true
	c.freeKept()
	if c.direct != nil {
		c.direct.free()
	}
	if c.meeting.Close(); c.audit != nil {
		c.audit.Close()
	}
	switch {
	case c.original != nil:
		c.original.release()
	case !c.borrowed:
		late = errors.Join(late, fault.Wrap("Comm.Close", fault.None, libmpi.CommFree(c.handle)))
	}
}

// Close ends the receives that have not matched. c is freed once its other operations have completed, and it has retired.
func (c *Comm) Close() error {
	mu.Lock()
	defer mu.Unlock()
	if c.usable() != nil {
		return nil // closing twice is harmless
	}
	if c.predefined {
		return fault.Wrap("Comm.Close", fault.None, fault.Invalid("the world and Self are closed by Finalize"))
	}
	if err := job.CheckThread(); err != nil {
		return fault.Wrap("Comm.Close", fault.None, err)
	}
	c.close()
	return nil
}

func (c *Comm) close() {
	c.ref.Close()
	handle.Remove(c)
	for _, r := range active.Values() {
		if r.comm == c {
			r.cancel(errCommClosed)
		}
	}
	for _, r := range c.matcher.Receives() {
		r.cancel(errCommClosed)
	}
	c.discard()
	c.retire()
	c.release()
}

// Members returns the world rank of each rank of the local or the remote group. A process of another job has a
// number from the size of the world up, which only this process knows it by. The caller must not change the list.
func (c *Comm) Members(op string, remote bool) ([]int, error) {
	return Local(c, op, func(libmpi.Handle) ([]int, error) { return c.group(remote) })
}

// group is Members with mu held.
func (c *Comm) group(remote bool) ([]int, error) {
	kept, size := &c.members[0], c.size
	if remote {
		kept, size = &c.members[1], c.peers
	}
	if remote && !c.inter {
		return nil, errIntra
	}
	if *kept == nil {
		members, err := libmpi.CommMembers(c.handle, remote, size)
		if err != nil {
			return nil, err
		}
		*kept = members
	}
	return *kept, nil
}

// Compare returns how much two communicators have in common.
func (c *Comm) Compare(other *Comm) (libmpi.Likeness, error) {
	return Local(c, "Comm.Compare", func(h libmpi.Handle) (libmpi.Likeness, error) {
		if err := other.usable(); err != nil {
			return 0, err
		}
		return libmpi.CommCompare(h, other.handle)
	})
}

// Codec returns what SetCodec was last given, on c or before c was made from another, or nil.
func (c *Comm) Codec() any {
	if c == nil {
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	return c.codec
}

// SetCodec keeps a value for package mpi.
func (c *Comm) SetCodec(codec any) error {
	_, err := Local(c, "Comm.SetCodec", func(libmpi.Handle) (_ struct{}, _ error) {
		c.codec = codec
		return
	})
	return err
}

// SetInfo adds to c's hints, as one collective.
func (c *Comm) SetInfo(hints libmpi.Hints) error {
	return c.Collective("Comm.SetInfo", func() error {
		if err := libmpi.CommSetInfo(c.handle, hints); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		return c.readAsserts()
	})
}

// readAsserts finds out which wildcards the library has been promised never to see. mu is held.
func (c *Comm) readAsserts() error {
	hints, err := libmpi.CommInfo(c.handle)
	c.noAnySource, c.noAnyTag = hints["mpi_assert_no_any_source"] == "true", hints["mpi_assert_no_any_tag"] == "true"
	return err
}
