package transport

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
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
	doomed  error // the sticky error that keeps it from ever closing
}

// unfinished holds the links that are in the handshake. It keeps those that have a sticky error for ever, since their
// buffers must stay pinned.
var unfinished struct {
	sync.Mutex
	links []*Link
}

func (l *Link) enlist() {
	unfinished.Lock()
	defer unfinished.Unlock()
	if !slices.Contains(unfinished.links, l) {
		unfinished.links = append(unfinished.links, l)
	}
}

// Doom sets the sticky error, after which the link can never finish closing.
func (l *Link) Doom(cause error) {
	if l.doomed == nil {
		l.doomed = cause
		l.enlist()
	}
}

// Close sends what the owner has batched, and then tells the peers that it has left. The owner still gets their records
// and must receive their payloads, but what it writes from now on is dropped.
func (l *Link) Close() {
	l.owner.Gather(true)
	l.closed = true
	l.enlist()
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
	if !quiet || l.busy+len(l.payloads) > 0 || l.over || l.doomed != nil {
		return
	}
	if err := l.pass(); err != nil {
		l.Doom(err)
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
	if err := errors.Join(l.wire.Close(), l.group.Close()); err != nil {
		return err
	}
	l.inbound.Pin.Unpin()
	l.over, l.inbound.Buf, l.spares = true, nil, nil
	progress.Networks.Remove(l)
	unfinished.Lock()
	defer unfinished.Unlock()
	unfinished.links = slices.DeleteFunc(unfinished.links, func(other *Link) bool { return other == l })
	return nil
}

// Finish waits, without the lock, until every rank has closed the link.
func (l *Link) Finish() error { return finish([]*Link{l}) }

// FinishAll is Finish for every closed link. It fails if any link has ever lost a peer, since the ranks
// could then not finalize together.
func FinishAll() error {
	unfinished.Lock()
	links := slices.Clone(unfinished.links)
	unfinished.Unlock()
	err := finish(slices.Clone(links))
	for _, l := range links { // MPI may be about to end under them
		l.mu.Lock()
		l.broken, l.doomed = cmp.Or(l.broken, err), cmp.Or(l.doomed, err)
		l.mu.Unlock()
		progress.Networks.Remove(l)
	}
	return err
}

func finish(links []*Link) (err error) {
	step := func() bool {
		links = slices.DeleteFunc(links, func(l *Link) bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.Poll()
			l.settle()
			err = errors.Join(err, l.doomed)
			return l.over
		})
		return len(links) == 0 || err != nil
	}
	if !progress.Spin(progress.Network, step) {
		var bell progress.Bell // it can sleep for less time than a timer
		for nap := progress.MinNap; !step(); nap = min(nap+nap/8, progress.MaxNap) {
			bell.Arm()
			bell.Sleep(nap)
		}
	}
	return err
}
