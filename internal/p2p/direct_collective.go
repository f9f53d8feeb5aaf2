package p2p

import (
	"slices"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file chooses how a direct communicator runs a blocking collective. All ranks choose alike.
//
// On one host:
//   - a Barrier or a short Allreduce of a few ranks, and the v, w and neighbour forms, are messages over the rings;
//   - Barrier, Bcast, Reduce, Allreduce, Gather, Scatter, Allgather and Alltoall are otherwise a team's;
//   - the rest, and all between two groups, take MPI's non-blocking form.
//
// On several hosts, Barrier, Bcast and an Allreduce that commutes use a team on each host, and MPI between their leaders.
// The rest are MPI's.

// OpenTeams makes the Teams of a host. It is collective over the host's ranks. Package collective provides it.
type OpenTeams func(host bootstrap.Group) (Teams, error)

// Teams makes the teams of one host.
type Teams interface {
	// New returns this rank's part in a team of some of the host's ranks. All of them give the same id.
	New(id int, members []int) (Team, error)
	Close() error
}

// Team runs collectives among ranks of one host.
type Team interface {
	// Run takes arguments that have been checked. If busy is set, it calls Poll while it waits.
	Run(kind libmpi.Kind, dst, src []byte, l *layout.Layout, r Reducer, root int, busy bool) error
	Close()
}

// MaxTeamElement is the size of the largest element that every Team can reduce.
const MaxTeamElement = 1 << 10

// Poll advances this rank's requests, unless another goroutine is at that.
func Poll() {
	mu.Step(func() bool { return poll() != nil }) // if polling fails, it fails again for the poller
}

// hierarchy is made by a direct communicator's first collective that needs it.
type hierarchy struct {
	made    bool
	flat    bool  // no two ranks share a host
	locals  []int // the ranks on this host, of which the first is its leader
	firsts  []int // those of all hosts
	team    Team  // of locals, unless this rank is alone
	leaders *Comm // of firsts, if there are several and this is one
}

func (h *hierarchy) free() {
	if h.team != nil {
		go h.team.Close() // it takes locks that come before mu
	}
	if h.leaders != nil {
		h.leaders.close()
	}
}

// makeHierarchy is called within a collective.
func (c *Comm) makeHierarchy() (err error) {
	h, members := hierarchy{made: true}, c.members[0]
	var onHost []int
	seen := map[int32]bool{}
	for rank, member := range members {
		if host := rings.hosts[member]; !seen[host] {
			seen[host], h.firsts = true, append(h.firsts, rank)
		}
		if rank == c.rank || c.ringTo(rank) != nil {
			h.locals = append(h.locals, rank)
		}
	}
	if h.flat = len(h.firsts) == c.size; !h.flat && !c.direct.oneHost {
		color := -1
		if h.locals[0] == c.rank {
			color = 0
		}
		makeRoom()
		if h.leaders, err = c.privateChild(libmpi.CommSplit(c.handle, color, c.rank)); err != nil {
			return err
		}
	}
	if len(h.locals) > 1 {
		hostRanks := rings.link.Ranks()
		for _, rank := range h.locals {
			place, _ := slices.BinarySearch(hostRanks, members[rank])
			onHost = append(onHost, place)
		}
		// Communicators that one rank makes in a row get ids in a row, which a mesh remembers as one range.
		context := int(c.direct.context)
		h.team, err = rings.teams.New(context%worldSize<<36+context/worldSize, onHost)
	}
	mu.Lock()
	defer mu.Unlock()
	c.direct.hierarchy = h
	return err
}

// runTeam runs a collective that teams have, whose arguments are right, unless it is left to MPI.
func (c *Comm) runTeam(k *Call) (done bool, err error) {
	d := c.direct
	if d.oneHost && !c.inter && c.isShort(k) {
		return true, c.reduceShort(k)
	}
	_, commutes := k.Reducer.Func()
	if c.inter || !d.oneHost && k.Kind != libmpi.Barrier && k.Kind != libmpi.Bcast && (k.Kind != libmpi.Allreduce || !commutes) {
		return false, nil
	}
	if !d.made {
		if err := c.makeHierarchy(); err != nil {
			return true, err
		}
	}
	switch {
	case d.oneHost:
		return true, d.team.Run(k.Kind, k.Dst, k.Src, k.Layout, k.Reducer, k.Root, c.busy)
	case d.flat:
		return false, nil
	}
	if err = c.runAcross(k); err != nil && d.team != nil {
		d.team.Close() // so that the ranks which wait for this one fail too
	}
	return true, err
}

// runAcross brings the data to the leaders, has MPI run the collective among them, and spreads the result.
func (c *Comm) runAcross(k *Call) (err error) {
	d, between := c.direct, *k
	within := func(kind libmpi.Kind, dst, src []byte, root int) {
		if err == nil && d.team != nil {
			err = d.team.Run(kind, dst, src, k.Layout, k.Reducer, root, c.busy)
		}
	}
	root, rootHere := slices.BinarySearch(d.locals, k.Root)
	switch k.Kind {
	case libmpi.Barrier:
		within(libmpi.Gather, nil, nil, 0)
	case libmpi.Allreduce:
		if within(libmpi.Reduce, k.Dst, k.Src, 0); d.team != nil {
			between.Src = k.Dst
		}
	case libmpi.Bcast:
		if rootHere {
			within(libmpi.Bcast, k.Dst, nil, root)
		}
		if d.leaders != nil {
			host := rings.hosts[c.members[0][k.Root]]
			between.Root = slices.IndexFunc(d.firsts, func(rank int) bool { return rings.hosts[c.members[0][rank]] == host })
		}
	}
	if err == nil && d.leaders != nil {
		_, err = d.leaders.run(&between) // runDirect has seen to it that no reduction panics here
	}
	if k.Kind != libmpi.Bcast || !rootHere {
		within(libmpi.Bcast, k.Dst, nil, 0)
	}
	return err
}

// runDirect is run on a direct communicator. It does nothing if the call is left to MPI.
func (c *Comm) runDirect(k *Call) (done bool, panicked any, err error) {
	var dst, src side
	var inPlace bool
	if err = k.Err; err == nil && k.Kind != libmpi.Barrier {
		inPlace, err = c.checkCall(k, &dst, &src, &c.lists)
	}
	t := kinds[k.Kind]
	if err == nil && t.reduces {
		err = k.Reducer.check()
	}
	switch {
	case err != nil:
		return true, nil, err
	case c.inter || t.reduces && (k.Kind != libmpi.Reduce && k.Kind != libmpi.Allreduce || k.Layout.Size > MaxTeamElement):
	case t.dst == varied || t.src == varied || t.flow == amongNeighbors:
		if c.direct.oneHost {
			return true, nil, c.exchangeSides(k, &dst, &src, inPlace)
		}
	case k.Kind == libmpi.BcastView:
		done, err = c.bcastPacked(k, dst.parts[0])
		return done, nil, err
	default:
		call := *k
		call.Dst, call.Src, call.Reducer = dst.mem, src.mem, k.Reducer.recovering(&c.direct.panicked)
		if done, err = c.runTeam(&call); done {
			panicked, c.direct.panicked = c.direct.panicked, nil
			return true, panicked, err
		}
	}
	return false, nil, nil
}
