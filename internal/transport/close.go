package transport

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
)

// Closing waits for nobody, and costs no message between ranks that have not met. So a closed link lingers,
// to finish what it has begun and to tell newcomers, until all have closed:
//
//	Close ── leave, to each peer ──> its leave has come ── last ──> its last has come
//	                                                                   │ of every peer
//	the wire closes <── barrier <── and of newcomers <──── barrier <───┘
//
// A rank enters the first barrier only once its peers know it, so after that no stranger can be on its way.
// After the second, nothing is.
type closing struct {
	closed  bool
	barrier func() (bool, error)
	passed  int   // barriers
	over    bool  // the wire has closed
	doomed  error // why it never will
}

// unfinished holds the links that linger, and for good those that are doomed, whose buffers stay pinned.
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

// Doom says that the link can never close.
func (l *Link) Doom(cause error) {
	if l.doomed == nil {
		l.doomed = cause
		l.enlist()
	}
}

// Close tells the peers, after all that the owner has to send. The owner still gets their records, and must
// take their bodies, but what it writes is dropped.
func (l *Link) Close() {
	l.owner.Gather(true)
	l.closed = true
	l.enlist()
	for _, p := range l.peers {
		p.say(leave)
	}
	l.Hold()
}

// settle takes the next steps in closing.
func (l *Link) settle() {
	quiet := true
	for _, p := range l.peers {
		if p.heard&leave != 0 {
			p.say(last)
		}
		quiet = quiet && p.heard&last != 0
	}
	if !quiet || l.busy+len(l.bodies) > 0 || l.over || l.doomed != nil {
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

// FinishAll is Finish for every link that lingers. It fails if any link has ever lost a peer, since the ranks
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
		var bell progress.Bell // for naps that are shorter than a timer's
		for nap := progress.MinNap; !step(); nap = min(nap+nap/8, progress.MaxNap) {
			bell.Arm()
			bell.Sleep(nap)
		}
	}
	return err
}
