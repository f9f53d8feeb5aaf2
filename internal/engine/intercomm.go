package engine

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/native"
)

// This file works around the libraries' faults with inter-communicators.

// mendBetweenGroups changes the call of a non-blocking collective on an inter-communicator, if it needs that.
func (p *plan) mendBetweenGroups(c *Comm) error {
	k := &p.first
	if k.Kind == native.Bcast && native.Has(native.WrongBroadcastRoot) {
		if allWeft {
			scatterInstead(k, c.peers)
		} else if k.Root > 0 && c.size > 1 {
			return fault.New(errors.ErrUnsupported, "%s broadcasts junk between groups unless the root is rank 0; use Bcast", native.Version())
		}
	}
	// A rank that passes ProcNull cannot know whether the others have any elements, so it takes them to. If all run
	// Weft, that is made true.
	skipped := (k.Kind == native.Bcast || k.Kind == native.Reduce) && k.Dst.Count == 0 && native.Has(native.SkipsEmptyCollectives)
	if skipped && (k.Root == native.ProcNull || allWeft) {
		mem, typ := make([]byte, 2), native.TypeOf(reflect.Uint8)
		k.Dst, k.Src = native.Side{Mem: mem[:1], Count: 1, Type: typ}, native.Side{Mem: mem[1:], Count: 1, Type: typ}
		k.Op = native.BitOr.Handle()
	}
	return nil
}

// scatterInstead turns a broadcast into a scatter that gives each of the receivers all of the buffer.
func scatterInstead(k *native.Collective, receivers int) {
	if k.Kind = native.Scatterv; k.Root == native.Root {
		k.Src, k.Dst = k.Dst, native.Side{Type: k.Dst.Type}
		k.Src.List = append(slices.Repeat([]int32{int32(k.Src.Count)}, receivers), make([]int32, receivers)...)
	}
}

// awaitReduceScatters works around native.ReduceScatterTakesTags. All ranks have started those that are open.
func (c *Comm) awaitReduceScatters() error {
	if !c.inter || !native.Has(native.ReduceScatterTakesTags) {
		return nil
	}
	open := func(r *Request) bool {
		return r.comm == c && r.plan != nil && (r.plan.first.Kind == native.ReduceScatter || r.plan.first.Kind == native.ReduceScatterv)
	}
	return errors.Unwrap(Await(context.Background(), "Comm", func(int) (bool, error) { // the caller names the operation
		return !slices.ContainsFunc(active.Values(), open), nil
	}))
}

// splitsByMerging reports whether c needs splitMerged, because of native.BadIntercommSubsets.
func (c *Comm) splitsByMerging() bool {
	return c.inter && allWeft && native.Has(native.BadIntercommSubsets)
}

// splitMerged is MPI_Comm_split of an inter-communicator, made of calls that every library gets right.
func (c *Comm) splitMerged(color, key int) (h native.Handle, err error) {
	mu.Lock()
	ours, errOurs := c.group(false)
	theirs, errTheirs := c.group(true)
	mu.Unlock()
	if errOurs != nil || errTheirs != nil { // there are ranks from outside this job's world
		return native.CommSplit(c.handle, color, key)
	}
	type choice struct {
		color, key int
		high       bool
	}
	mine := choice{color, key, ours[0] > theirs[0]}
	merged, err := c.privateChild(native.IntercommMerge(c.handle, mine.high))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, merged.Close()) }()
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
	local, err := native.CommSplit(merged.handle, part, key)
	if local == 0 {
		return 0, err
	}
	h, err = native.IntercommCreate(local, 0, merged.handle, remoteLeader, 0)
	return h, errors.Join(err, native.CommFree(local))
}
