package p2p

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file works around the libraries' faults with inter-communicators.

// mendBetweenGroups changes the call of a non-blocking collective on an inter-communicator, if it needs that.
func (p *plan) mendBetweenGroups(c *Comm) error {
	k := &p.first
	if k.Kind == libmpi.Bcast && libmpi.Has(libmpi.WrongBroadcastRoot) {
		if c.AllWeft() {
			scatterInstead(k, c.peers)
		} else if k.Root > 0 && c.size > 1 {
			return fault.New(errors.ErrUnsupported, "%s broadcasts junk between groups unless the root is rank 0; use Bcast", libmpi.Version())
		}
	}
	// A rank that passes ProcNull cannot know whether the others have any elements, so it takes them to. If all run
	// Weft, that is made true.
	skipped := (k.Kind == libmpi.Bcast || k.Kind == libmpi.Reduce) && k.Dst.Count == 0 && libmpi.Has(libmpi.SkipsEmptyCollectives)
	if skipped && (k.Root == libmpi.ProcNull || c.AllWeft()) {
		mem, typ := make([]byte, 2), libmpi.TypeOf(reflect.Uint8)
		k.Dst, k.Src = libmpi.Side{Mem: mem[:1], Count: 1, Type: typ}, libmpi.Side{Mem: mem[1:], Count: 1, Type: typ}
		k.Op = libmpi.BitOr.Handle()
	}
	return nil
}

// scatterInstead turns a broadcast into a scatter that gives each of the receivers all of the buffer.
func scatterInstead(k *libmpi.Collective, receivers int) {
	if k.Kind = libmpi.Scatterv; k.Root == libmpi.Root {
		k.Src, k.Dst = k.Dst, libmpi.Side{Type: k.Dst.Type}
		k.Src.List = sameBlock(k.Src.Count, receivers)
	}
}

// awaitReduceScatters works around libmpi.ReduceScatterTakesTags. All ranks have started those that are open.
func (c *Comm) awaitReduceScatters() error {
	if !c.inter || !libmpi.Has(libmpi.ReduceScatterTakesTags) {
		return nil
	}
	open := func(r *operation) bool {
		return r.comm == c && r.plan != nil && (r.plan.first.Kind == libmpi.ReduceScatter || r.plan.first.Kind == libmpi.ReduceScatterv)
	}
	return errors.Unwrap(Await(context.Background(), "Comm", func(int) (bool, error) { // the caller names the operation
		return !slices.ContainsFunc(active.Values(), open), nil
	}))
}

// splitsByMerging reports whether c needs splitMerged, because of libmpi.BadIntercommSubsets.
func (c *Comm) splitsByMerging() bool {
	return c.inter && c.AllWeft() && libmpi.Has(libmpi.BadIntercommSubsets)
}

// splitMerged is MPI_Comm_split of an inter-communicator, made of calls that every library gets right.
func (c *Comm) splitMerged(color, key int) (h libmpi.Handle, err error) {
	type choice struct {
		color, key int
		high       bool
	}
	merged, err := c.privateChild(libmpi.IntercommMerge(c.handle, false))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, merged.Close()) }()
	mine := choice{color, key, merged.rank != c.rank}
	all, err := Allgather(merged, mine)
	if err != nil {
		return 0, err
	}
	part, remoteLeader := -1, -1
	for rank, other := range all {
		switch {
		case color < 0 || other.color != color:
		case other.high == mine.high:
			part = rank
		case remoteLeader < 0 || other.key < all[remoteLeader].key:
			remoteLeader = rank
		}
	}
	if remoteLeader < 0 { // a color that only one group has makes no communicator
		part = -1
	}
	local, err := libmpi.CommSplit(merged.handle, part, key)
	if local == 0 {
		return 0, err
	}
	h, err = libmpi.IntercommCreate(local, 0, merged.handle, remoteLeader, 0)
	return h, errors.Join(err, libmpi.CommFree(local))
}
