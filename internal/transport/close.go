package transport

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// closing is the state of the closing handshake. Close waits for nobody, and sends nothing to ranks that this one has
// not met. So a closed link stays open underneath until all ranks have closed, to finish its transfers and to answer
// ranks that contact it for the first time:
//
//	Close ── leave, to each peer ──> its leave has come ── last ──> its last has come
//	                                                                   │ of every peer
//	the wire closes <── barrier <── and of newcomers <──── barrier <───┘
//
// A rank enters the first barrier only once its peers have heard from it, so after that barrier no first frame can
// be on its way. It enters each only once its pings have been answered, so after the second nothing is on its way.
type closing struct {
	closed  bool
	barrier func() (bool, error)
	passed  int   // how many barriers have completed
	over    bool  // the wire has closed
	sticky  error // the sticky error that keeps it from ever closing
}

// A link is on the list of open handles while it is in the handshake. One that has a sticky error stays there for ever,
// since its buffers must stay pinned.
func init() { handle.AtFinalize(handle.Links, finishAll) }

// SetSticky sets the sticky error, after which the link can never finish closing.
func (l *Link) SetSticky(cause error) {
	if l.sticky == nil {
		l.sticky = cause
		handle.Add(l)
	}
}

// Close sends what the owner has batched, and then tells the peers that it has left. The owner still gets their records
// and must receive their payloads, but what it writes from now on is dropped.
func (l *Link) Close() {
	l.owner.Gather(true)
	l.closed = true
	handle.Add(l)
	for _, p := range l.peers {
		p.say(leave)
	}
	l.Hold()
}

// settle advances the handshake.
func (l *Link) settle() {
	quiet := true
	for _, p := range l.peers {
		if p.heard&leave != 0 {
			p.say(last)
		}
		quiet = quiet && p.heard&last != 0 && !p.pinged
	}
	if !quiet || l.busy+len(l.payloads) > 0 || l.over || l.sticky != nil {
		return
	}
	if err := l.pass(); err != nil {
		l.SetSticky(err)
	}
}

// pass tests a barrier, and closes the wire after the second.
func (l *Link) pass() (err error) {
	if l.barrier == nil {
		if l.barrier, err = l.group.Barrier(); err != nil {
			return err
		}
	}
	if done, err := l.barrier(); !done || err != nil {
		return err
	}
	if l.barrier, l.passed = nil, l.passed+1; l.passed < 2 {
		return nil
	}
	l.broken = fault.Closed("link")
	l.stopWatching()
	if err := errors.Join(l.wire.Close(), l.group.Close()); err != nil {
		return err
	}
	l.inbound.Pin.Unpin()
	l.over, l.inbound.Buf, l.spares = true, nil, nil
	progress.Networks.Remove(l)
	handle.Remove(l)
	return nil
}

// Finish waits, without the lock, until every rank has closed the link.
func (l *Link) Finish() error { return finish([]*Link{l}) }

// finishAll is Finish for every closed link. It fails if any link has ever lost a peer, since the ranks
// could then not finalize together.
func finishAll(links []*Link) error {
	if watch.On() {
		defer watch.Begin(context.Background(), watch.Finishing).End()
	}
	err := finish(slices.Clone(links))
	for _, l := range links { // MPI may be about to end under them
		l.mu.Lock()
		l.broken, l.sticky = cmp.Or(l.broken, err), cmp.Or(l.sticky, err)
		l.mu.Unlock()
		progress.Networks.Remove(l)
	}
	return err
}

func finish(links []*Link) (err error) {
	doomed := false
	step := func() bool {
		links = slices.DeleteFunc(links, func(l *Link) bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.Poll()
			l.settle()
			err = errors.Join(err, l.sticky)
			doomed = doomed || l.sticky != nil && !errors.Is(l.sticky, fault.ErrDied) // or else the survivors close the other links
			return l.over || l.sticky != nil
		})
		return len(links) == 0 || doomed
	}
	if !progress.Spin(progress.Network, step) {
		progress.Until(step)
	}
	return err
}
