package window

import (
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file tells the deadlock detector which ranks a window's calls wait for. MPI does not say, so each rank answers from
// what it knows of its own epochs. The detector never waits for mu: a window whose lock is held is at work.

// The kinds of watch.Topic. The index is a rank of the window, or for a lock fault.None for all of them.
const (
	posts        = 1 + iota // how often this rank has exposed its memory to that one
	completions             // how often it has completed an epoch to it
	hasNoLock               // 1 unless it holds or wants any lock on it
	hasNoWriting            // 1 unless it holds or wants the exclusive one
)

// The forms of the waits that are not collective.
const (
	forOrigins = "origins" // Wait
	forTargets = "targets" // any other call
)

// joinMeeting makes w known to the detector, within the collective on c that makes it.
func (w *Window) joinMeeting(c *p2p.Comm) {
	if w.meeting = c.Meeting().Derive(); w.meeting != nil {
		w.needs = w.needsOf
		w.meeting.SetOwner((*watched)(w))
	}
}

// subject returns that of a call that may wait for a peer, or for several.
func (w *Window) subject(form string, peer int) watch.Subject {
	return watch.Subject{Peer: peer, Form: form, Needs: w.needs}
}

func (w *Window) needsOf(s watch.Subject) (needs []watch.Need) {
	if !w.mu.TryLock() {
		return nil
	}
	defer w.mu.Unlock()
	need := func(ranks []int, kind, index int, number uint32, unsure bool) {
		topic := watch.Topic{Meeting: w.meeting.ID, Kind: kind, Index: index}
		needs = append(needs, watch.Need{Ranks: w.meeting.World(ranks), Topic: topic, Number: uint64(number), Unsure: unsure})
	}
	if s.Form == forTargets && s.Peer == fault.None {
		for _, rank := range w.starting {
			need([]int{rank}, posts, w.rank, w.target(rank).starts+1, false)
		}
		// A library may put off taking a lock until a later call, so one that seems to be held may still be waited for.
		if w.lockingAll || w.epoch == lockedAll {
			need(nil, hasNoWriting, fault.None, 1, !w.lockingAll)
		}
	}
	for _, t := range w.targets {
		switch {
		case t == nil || s.Peer != fault.None && s.Peer != t.rank:
		case s.Form == forOrigins:
			need([]int{t.rank}, completions, w.rank, t.posts, false)
		case t.inGroup:
			need([]int{t.rank}, posts, w.rank, t.starts, false)
		case t.claimsWriting():
			need(nil, hasNoLock, t.rank, 1, t.holders > 0)
		case s.Peer == t.rank && w.epoch != fenceBusy && w.epoch != fenced: // a shared lock, if only that of an atomic operation
			need(nil, hasNoWriting, t.rank, 1, t.holders > 0 || w.epoch == lockedAll)
		}
	}
	return needs
}

func (t *target) claimsWriting() bool {
	return t != nil && (t.exclusive || t.holders == 0 && t.busy && t.wantsWriting)
}

// watched is a window as a watch.Owner.
type watched Window

func (w *watched) Count(kind, index int) (count uint64, known bool) {
	if index < fault.None || index >= w.size || !w.mu.TryLock() {
		return 0, false
	}
	defer w.mu.Unlock()
	t, claimed := new(target), false
	if index != fault.None && w.targets[index] != nil {
		t = w.targets[index]
	}
	switch {
	case kind == posts:
		return uint64(t.posts), true
	case kind == completions && t.inGroup && !w.busy: // if it is in Complete, it has done its part
		return uint64(t.starts - 1), true
	case kind == completions:
		return uint64(t.starts), true
	case kind == hasNoLock:
		claimed = t.holders > 0 || t.claimsWriting() || w.epoch == lockedAll || w.lockingAll
	case index == fault.None:
		claimed = slices.ContainsFunc(w.targets, (*target).claimsWriting)
	default:
		claimed = t.claimsWriting()
	}
	if claimed {
		return 0, true
	}
	return 1, true
}

func (w *watched) Moving() bool {
	if !w.mu.TryLock() {
		return true
	}
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.requests, func(r *p2p.Request) bool { return !r.Finished() })
}

// announce notes what a synchronisation call is about to wait for, and returns its subject.
func (w *Window) announce(kind libmpi.Sync, t *target, group []int) watch.Subject {
	if t != nil {
		t.wantsWriting = kind == libmpi.LockExclusive
		return w.subject(forTargets, t.rank)
	}
	if w.lockingAll = kind == libmpi.LockAll; kind == libmpi.Start {
		w.starting = append(w.starting[:0], group...)
	}
	if kind == libmpi.Fence {
		return w.meeting.Next("Fence")
	}
	return w.subject(forTargets, fault.None)
}

// retract undoes announce.
func (w *Window) retract(t *target) {
	if t != nil {
		t.wantsWriting = false
	} else {
		w.lockingAll, w.starting = false, w.starting[:0]
	}
}
