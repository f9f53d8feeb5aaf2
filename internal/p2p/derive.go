package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file makes communicators from others. Each call returns nil on a rank that is left out.

// derive makes a communicator from c, as one collective.
func (c *Comm) derive(shape *audit.Call, create func() (libmpi.Handle, error)) (*Comm, error) {
	var made *Comm
	err := c.collective(shape.Name, shape, func() (err error) {
		if err := c.awaitReduceScatters(); err != nil {
			return err
		}
		makeRoom()
		if made, err = c.child(create()); err != nil {
			return err
		}
		return made.newTally(c.direct != nil || c.loneDirect)
	})
	if err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

// child wraps a handle that was made from c.
func (c *Comm) child(h libmpi.Handle, err error) (*Comm, error) {
	if h == 0 {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	made, err := adopt(h)
	if err != nil {
		return nil, err
	}
	return made, made.inherit(c)
}

// inherit gives a new communicator what it takes from the one that it was made from. mu is held.
func (c *Comm) inherit(from *Comm) (err error) {
	if c.codec, c.kin = from.codec, from.kin; from.outside || c.inter {
		err = c.findOutsiders()
	}
	if c.inter && !from.inter { // nothing is known of the other group
		c.kin = false
	}
	if from.noWildcards() { // libraries differ on whether hints are inherited
		err = errors.Join(err, c.readAsserts())
	}
	return err
}

// Dup duplicates c.
func (c *Comm) Dup() (*Comm, error) {
	return c.derive(shapeOf("Comm.Dup", ""), func() (libmpi.Handle, error) { return libmpi.CommDup(c.handle) })
}

// Split splits c by color. A negative color leaves the rank out.
func (c *Comm) Split(color, key int) (*Comm, error) {
	return c.derive(shapeOf("Comm.Split", ""), func() (libmpi.Handle, error) {
		if color > math.MaxInt32 || key != int(int32(key)) {
			return 0, fault.Invalid("color %d and key %d must fit in 32 bits", color, key)
		}
		if c.splitsByMerging() {
			return c.splitMerged(max(color, -1), key)
		}
		return libmpi.CommSplit(c.handle, max(color, -1), key)
	})
}

// SplitShared splits c into the sets of ranks that can share memory.
func (c *Comm) SplitShared() (*Comm, error) {
	return c.derive(shapeOf("Comm.SplitShared", ""), func() (libmpi.Handle, error) {
		if c.inter {
			return 0, errInter
		}
		return libmpi.CommSplitHost(c.handle)
	})
}

// Create makes a communicator of the processes that have these world ranks.
func (c *Comm) Create(worldRanks []int) (*Comm, error) {
	return c.derive(shapeOf("Comm.Create", ""), func() (libmpi.Handle, error) { return c.create(worldRanks, libmpi.Any) })
}

// CreateGroup is Create, in which only those processes take part.
func (c *Comm) CreateGroup(worldRanks []int, tag int) (made *Comm, err error) {
	err = c.whileShared(tag, c.meetsForGroup(), func() (err error) {
		if c.inter {
			return errInter
		}
		makeRoom()
		if made, err = c.child(c.create(worldRanks, tag)); err != nil {
			return err
		}
		return made.newTally(c.direct != nil || c.loneDirect)
	})
	return made, fault.Wrap("Comm.CreateGroup", fault.None, err)
}

func (c *Comm) create(worldRanks []int, tag int) (libmpi.Handle, error) {
	mu.Lock()
	members, err := c.group(false)
	mu.Unlock()
	if err != nil {
		return 0, err
	}
	rankOf := make(map[int]int, len(members))
	for rank, member := range members {
		rankOf[member] = rank
	}
	ranks, included := make([]int, len(worldRanks)), false
	for i, member := range worldRanks {
		var found bool
		if ranks[i], found = rankOf[member]; !found {
			if member >= worldSize {
				return 0, fault.Invalid("rank %d of the group is a process of another job, which is not in the communicator", i)
			}
			return 0, fault.Invalid("the group holds world rank %d, which is not in the communicator", member)
		}
		included = included || ranks[i] == c.rank
	}
	if tag != libmpi.Any && !included {
		return 0, nil
	}
	if tag != libmpi.Any && watch.On() { // only the group's ranks make the call
		meeting := c.meeting.Named(ranks, -2, int64(tag), int64(ranks[0]), int64(len(ranks)))
		defer meeting.Close()
		defer watch.Begin(context.Background(), meeting.Next("")).End()
	}
	if tag != libmpi.Any && c.meetsForGroup() {
		if err := c.awaitSharers(ranks, tag); err != nil {
			return 0, err
		}
	}
	if c.splitsByMerging() {
		key := slices.Index(ranks, c.rank)
		return c.splitMerged(min(key, 0), key)
	}
	everyone, err := libmpi.CommGroup(c.handle)
	if err != nil {
		return 0, err
	}
	group, err := libmpi.GroupInclude(everyone, ranks)
	if err := errors.Join(err, libmpi.GroupFree(everyone)); err != nil {
		return 0, err
	}
	h, err := libmpi.CommCreate(c.handle, group, tag)
	return h, errors.Join(err, libmpi.GroupFree(group))
}

// Intercomm joins c's group to another, whose leader has the given rank in bridge.
func (c *Comm) Intercomm(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	return c.derive(shapeOf("Comm.Intercomm", fmt.Sprint("leader ", leader)), func() (h libmpi.Handle, err error) {
		if err := cmp.Or(c.CheckIntra(), fault.CheckRank(leader, c.size), checkTag(tag)); err != nil {
			return 0, err
		}
		if c.rank != leader {
			return libmpi.IntercommCreate(c.handle, leader, 0, 0, tag)
		}
		err = bridge.whileShared(tag, false, func() (err error) {
			if err = c.checkRemote(bridge, remoteLeader); err == nil {
				h, err = libmpi.IntercommCreate(c.handle, leader, bridge.handle, remoteLeader, tag)
			}
			return err
		})
		return h, err
	})
}

// checkRemote checks that a rank of bridge is not in c.
func (c *Comm) checkRemote(bridge *Comm, rank int) error {
	if err := fault.CheckRank(rank, bridge.peers); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	ours, errOurs := c.group(false)
	theirs, errTheirs := bridge.group(bridge.inter)
	for i := 0; errOurs == nil && errTheirs == nil && i < len(ours); i++ { // else MPI has to judge
		if ours[i] == theirs[rank] {
			return fault.Invalid("the remote leader, rank %d of the bridge, is in the local group", rank)
		}
	}
	return nil
}

// Merge makes one group of an inter-communicator's two.
func (c *Comm) Merge(high bool) (*Comm, error) {
	return c.derive(shapeOf("Comm.Merge", ""), func() (libmpi.Handle, error) {
		if !c.inter {
			return 0, errIntra
		}
		return libmpi.IntercommMerge(c.handle, high)
	})
}

// Private makes a communicator that Finalize leaves to its owner: a copy of c, or of its ranks on this
// host. It must be called within c.Collective.
func (c *Comm) Private(hostOnly bool) (*Comm, error) {
	if c.inter {
		return nil, errInter
	}
	create := libmpi.CommDup
	if hostOnly {
		create = libmpi.CommSplitHost
	}
	makeRoom()
	made, err := c.privateChild(create(c.handle))
	mu.Lock()
	defer mu.Unlock()
	c.namePrivate(made)
	return made, err
}

func (c *Comm) privateChild(h libmpi.Handle, err error) (*Comm, error) {
	made, err := c.child(h, err)
	if made != nil {
		mu.Lock()
		made.private = true
		mu.Unlock()
	}
	return made, err
}

// Alone calls f with a communicator of this process alone, on which no other goroutine makes calls.
func Alone(f func(libmpi.Handle) error) error {
	mu.Lock()
	h, err := libmpi.CommDup(libmpi.Self)
	mu.Unlock()
	if err != nil {
		return err
	}
	return errors.Join(f(h), libmpi.CommFree(h))
}
