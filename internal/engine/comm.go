package engine

import (
	"errors"
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/native"
)

// Comm is a communicator.
type Comm struct {
	handle     native.Handle
	rank, size int
	lent       bool // other code uses it too, so Go must not take messages out of its queue
	private    bool // it belongs to a window or a mesh, which closes it

	// Guarded by mu:
	closed     bool
	users      int    // operations in progress; the last frees a closed communicator
	collective string // the one in progress
	broken     error  // set once two collectives have collided
	members    []int
	matcher
}

// comms holds the communicators that are open. Guarded by mu.
var comms = map[*Comm]struct{}{}

var (
	errNilComm    = fault.Invalid("the communicator is nil, as it is on a rank that Split or Create left out")
	errCommClosed = fault.Closed("communicator")
)

// adopt wraps a handle. mu is held.
func adopt(h native.Handle) (*Comm, error) {
	rank, size, err := native.CommShape(h)
	if err != nil {
		return nil, err
	}
	c := &Comm{handle: h, rank: rank, size: size}
	comms[c] = struct{}{}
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

// Handle returns MPI's handle, which is valid while the caller keeps c from being freed.
func (c *Comm) Handle() native.Handle { return c.handle }

// usable reports why c cannot be used. mu is held.
func (c *Comm) usable() error {
	switch {
	case c == nil || c.handle == 0:
		return errNilComm
	case c.closed:
		return errCommClosed
	}
	return nil
}

// release ends one use. mu is held.
func (c *Comm) release() {
	if c.users--; c.users == 0 && c.closed && c.handle != native.World {
		late = errors.Join(late, fault.Wrap("Comm.Close", fault.None, native.CommFree(c.handle)))
	}
}

// Close ends the receives that have not matched, and frees c once its other operations have completed.
func (c *Comm) Close() error {
	mu.lock()
	defer mu.Unlock()
	if c.usable() != nil {
		return nil // closing twice is harmless
	}
	if c.handle == native.World {
		return fault.Wrap("Comm.Close", fault.None, fault.Invalid("the world is closed by Finalize"))
	}
	if err := CheckThread(); err != nil {
		return fault.Wrap("Comm.Close", fault.None, err)
	}
	c.close()
	return nil
}

func (c *Comm) close() {
	c.users++
	c.closed = true
	delete(comms, c)
	for _, r := range active.Values() {
		if r.comm == c {
			r.cancel(errCommClosed)
		}
	}
	c.cancelDeferred()
	c.discard()
	c.release()
}

// Members returns the world rank of each rank.
func (c *Comm) Members() ([]int, error) {
	mu.lock()
	defer mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	if c.members == nil {
		members, err := native.CommMembers(c.handle, c.size)
		if err != nil {
			return nil, err
		}
		c.members = members
	}
	return slices.Clone(c.members), nil
}

// derive makes a communicator from c, as one collective. It returns nil on a rank that is left out.
func (c *Comm) derive(op string, create func() (native.Handle, error)) (*Comm, error) {
	var made *Comm
	err := c.Collective(op, func() (err error) {
		made, err = adoptNew(create())
		return err
	})
	if err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

func adoptNew(h native.Handle, err error) (*Comm, error) {
	if h == 0 {
		return nil, err
	}
	mu.lock()
	defer mu.Unlock()
	return adopt(h)
}

// Dup duplicates c.
func (c *Comm) Dup() (*Comm, error) {
	return c.derive("Comm.Dup", func() (native.Handle, error) { return native.CommDup(c.handle) })
}

// Split splits c by color. A negative color leaves the rank out.
func (c *Comm) Split(color, key int) (*Comm, error) {
	return c.derive("Comm.Split", func() (native.Handle, error) {
		if color > math.MaxInt32 || key != int(int32(key)) {
			return 0, fault.Invalid("color %d and key %d must fit in 32 bits", color, key)
		}
		return native.CommSplit(c.handle, max(color, -1), key)
	})
}

// Create makes a communicator of the processes that have these world ranks.
func (c *Comm) Create(worldRanks []int) (*Comm, error) {
	return c.derive("Comm.Create", func() (native.Handle, error) {
		members, err := c.Members()
		if err != nil {
			return 0, err
		}
		rankOf := make(map[int]int, len(members))
		for rank, member := range members {
			rankOf[member] = rank
		}
		ranks := make([]int, len(worldRanks))
		for i, member := range worldRanks {
			var found bool
			if ranks[i], found = rankOf[member]; !found {
				return 0, fault.Invalid("the group holds world rank %d, which is not in the communicator", member)
			}
		}
		everyone, err := native.CommGroup(c.handle)
		if err != nil {
			return 0, err
		}
		group, err := native.GroupInclude(everyone, ranks)
		if err := errors.Join(err, native.GroupFree(everyone)); err != nil {
			return 0, err
		}
		h, err := native.CommCreate(c.handle, group)
		return h, errors.Join(err, native.GroupFree(group))
	})
}

// Private makes a communicator that Finalize leaves to its owner: a copy of c, or of its ranks on this
// host. It must be called within c.Collective.
func (c *Comm) Private(hostOnly bool) (*Comm, error) {
	create := native.CommDup
	if hostOnly {
		create = native.CommSplitHost
	}
	made, err := adoptNew(create(c.handle))
	if err == nil {
		mu.lock()
		made.private = true
		mu.Unlock()
	}
	return made, err
}
