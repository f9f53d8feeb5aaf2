package p2p

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file adds up a number over the ranks of a communicator that they have closed, in rounds, until the sum is 0 or
// less. The numbers go up a binary tree, and each round's verdict comes down. They travel on a communicator of Weft's
// own. A collective on the closed one could be matched with a call of a rank that is still using it.

// uncounted outweighs every count. It is for a rank that does not see all messages, or cannot drop them.
const uncounted = -1 << 40

// tallies is guarded by mu.
var tallies struct {
	comm libmpi.Handle    // a copy of the world, if all ranks run Weft
	byID map[int64]*tally // those for which a message has come, or that are open
	open int              // those that this rank has added to, and that are not done
	made int64            // counts communicators
}

// tally is one rank's state for one communicator.
type tally struct {
	id       int64 // the same on all ranks, and on no other communicator
	parent   int   // a rank of the world, or -1
	children []int

	open, added, done bool // added: to this round
	sum               int64
	heard             int // from this many children, in this round
}

type tallyMessage struct {
	id, sum int64
	verdict bool // it comes from the parent, with the sum of all
}

// startTallies is collective over the world.
func startTallies() (err error) {
	mu.Lock()
	defer mu.Unlock()
	tallies.byID = map[int64]*tally{}
	tallies.comm, err = libmpi.CommDup(libmpi.World)
	return err
}

// newTally gives a new communicator its tally, if it can have one, and makes it direct if all of its ranks have made it
// from a direct one. It is collective over c.
func (c *Comm) newTally(fromDirect bool) error {
	if c == nil || !allWeft || tolerant || c.outside {
		return nil
	}
	if c.size == 1 && !c.inter {
		mu.Lock()
		defer mu.Unlock()
		c.loneDirect = fromDirect
		c.name(newID())
		return nil
	}
	mu.Lock()
	ids := []int64{newID(), 1, 0, 0, 0, 0} // in pairs: an id, and 1 against direct mode
	if fromDirect {
		ids[1] = 0
	}
	rings.deriving++
	defer endDeriving()
	ours, errOurs := c.group(false)
	theirs, errTheirs := c.group(c.inter)
	mu.Unlock()
	if err := cmp.Or(errOurs, errTheirs); err != nil {
		return err
	}
	// On an inter-communicator, the first call gives the other group's greatest, and the second this group's.
	for i := 0; i == 0 || i == 1 && c.inter; i++ {
		if err := c.greatest(ids[2*i+2:][:2], ids[2*i:][:2]); err != nil {
			return err
		}
	}
	mu.Lock()
	defer mu.Unlock()
	id := max(ids[2], ids[4])
	if ids[3]+ids[5] == 0 {
		c.makeDirect(id, ours, theirs)
	}
	c.name(id)
	ours, _ = c.everyone() // both groups are known
	t, place := tallyOf(id), slices.Index(ours, fault.Rank())
	t.children = slices.Clone(ours[min(2*place+1, len(ours)):min(2*place+3, len(ours))])
	if c.tally, t.parent = t, -1; place > 0 {
		t.parent = ours[(place-1)/2]
	}
	return nil
}

// newID returns an id that no communicator has, here or on another rank. mu is held.
func newID() int64 {
	tallies.made++
	return tallies.made*int64(worldSize) + int64(fault.Rank())
}

// greatest is an Allreduce within a collective. It takes the non-blocking form, since Intel MPI gives a communicator shared
// memory at its first blocking collective, and aborts after some 1,000 of those.
func (c *Comm) greatest(dst, src []int64) error {
	l, err := layout.Of[int64]()
	if err != nil {
		return err
	}
	r, err := c.beginParts("Comm.Dup", &Call{Kind: libmpi.Allreduce, Layout: l, Dst: layout.Bytes(dst), Src: layout.Bytes(src), Reducer: Reducer{op: libmpi.Max}}, new(call))
	if err == nil {
		_, err = r.Wait(context.Background())
	}
	return err
}

func tallyOf(id int64) *tally {
	if tallies.byID[id] == nil {
		tallies.byID[id] = &tally{id: id}
	}
	return tallies.byID[id]
}

// add gives this rank's number for the round, unless it has done so. mu is held, here and below.
func (t *tally) add(n int64) {
	if t == nil || t.added || t.done {
		return
	}
	if !t.open {
		t.open = true
		tallies.open++
		pace.Resume()
	}
	t.added, t.sum = true, t.sum+n
	t.passUp()
}

func (t *tally) passUp() {
	switch {
	case !t.added || t.heard < len(t.children):
	case t.parent < 0:
		t.passDown(t.sum)
	default:
		sendTally(t.parent, tallyMessage{id: t.id, sum: t.sum})
	}
}

func (t *tally) passDown(sum int64) {
	for _, child := range t.children {
		sendTally(child, tallyMessage{t.id, sum, true})
	}
	if t.added, t.sum, t.heard, t.done = false, 0, 0, sum <= 0; t.done {
		delete(tallies.byID, t.id)
		tallies.open--
	}
}

func sendTally(to int, m tallyMessage) {
	r := newRequest("Comm.Close", to)
	if r.started(libmpi.Isend(tallies.comm, receiveBuffer(layout.One(&m)), to, 0, false, &r.pin, 1)); r.stage == held {
		r.enlist()
	}
	late = errors.Join(late, r.err)
}

// receiveTallies acts on the messages that have come.
func receiveTallies() {
	for tallies.open > 0 {
		m := new(tallyMessage)
		_, _, found, err := libmpi.Take(tallies.comm, libmpi.Any, 0, layout.One(m))
		if !found {
			return
		}
		switch t := tallyOf(m.id); {
		case err != nil:
			late = errors.Join(late, fault.Wrap("Comm.Close", fault.None, err))
		case m.verdict:
			t.passDown(m.sum)
		default:
			t.sum, t.heard = t.sum+m.sum, t.heard+1
			t.passUp()
		}
	}
}
