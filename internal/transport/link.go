package transport

import (
	"cmp"
	"errors"
	"fmt"
	"hash/adler32"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
)

// MinFrame is the room that Reserve can always give.
const MinFrame = 8<<10 + 64

// Owner is what uses a link. Its methods are called with the lock held.
type Owner interface {
	// Deliver takes the records of one frame, which are aligned to 8 bytes. An error loses the peer.
	Deliver(from *Peer, records []byte) error
	// Gather writes the records that the owner has batched. With idle it also writes those that can wait, such as
	// small credits.
	Gather(idle bool)
	// Gone reports that a peer has closed, with fault.ErrPeerClosed, or has been lost. It may be lost after closing.
	Gone(p *Peer, cause error)
}

// Link is one rank's connection to the others of a group. Its owner's lock guards it, and the caller of every method
// holds that lock unless the method says otherwise.
type Link struct {
	mu      *progress.Mutex
	owner   Owner
	group   bootstrap.Group
	wire    Wire
	watcher Watcher // the wire, if it is one
	timeout time.Duration
	counted bool // its traffic is, for the deadlock detector

	peers    map[int]*Peer      // only those that this rank has sent to, heard from or asked for
	unsent   []*Peer            // those that have a frame to flush
	spares   handle.Spares[*Op] // free frames
	size     int                // of a frame
	inbound  Op                 // the receive for the next frame
	looped   []*Op              // frames that this rank has sent to itself
	ended    []*Op              // scratch space for poll
	busy     int                // frames and pings that are being sent
	payloads map[*Op]struct{}
	moving   int   // bytes in the pending payloads
	broken   error // the sticky error of the wire

	pace         progress.Pace
	asked        atomic.Bool                    // an early poll was requested
	backoff      time.Duration                  // what Turn last returned; only the poller uses it
	skipped      int                            // turns in a row that found the lock taken; only the poller uses it
	tick         time.Duration                  // when silence was last counted
	waiters      []progress.Signal              // of the goroutines that are parked in Await
	signals      handle.Spares[progress.Signal] // spare ones
	stopWatching func()                         // for the ranks that die
	closing
}

// Open makes a link, together with the group's other ranks. The lock is not held. Once it has succeeded, the
// owner calls Start, and the link closes the group in the end.
func Open(g bootstrap.Group, t Transport, mu *progress.Mutex, owner Owner) (*Link, error) {
	timeout, err := setting.PeerTimeout.Get()
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	own := adler32.Checksum(fmt.Appendf(nil, "%T", t))
	choices, err := bootstrap.Allgather(g, own)
	if other := slices.IndexFunc(choices, func(theirs uint32) bool { return theirs != own }); err == nil && other >= 0 {
		err = fault.Invalid("ranks %d and %d have chosen different transports", g.Rank(), other)
	}
	if err != nil {
		return nil, err
	}
	l := &Link{
		mu: mu, owner: owner, group: g, timeout: timeout, peers: map[int]*Peer{}, payloads: map[*Op]struct{}{}, tick: progress.Now(),
		counted: finding.On(),
	}
	if l.wire, err = t.Open(g, timeout); err != nil {
		return nil, err
	}
	l.watcher, _ = l.wire.(Watcher)
	l.size = min(max(l.wire.FrameSize()&^7, MinFrame+headerSize), maxFrame)
	l.inbound.Buf = make([]byte, maxFrame)
	return l, nil
}

// Start hands the link to the poller, so the owner may be called from now on. idle, unless it is 0, is how long the
// poller may stay away while the program is polling by itself.
func (l *Link) Start(idle time.Duration) {
	l.pace.IdleInterval = idle
	progress.Networks.Add(l)
	l.stopWatching = l.group.OnDeath(func(rank int, cause error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.over {
			l.Drain(false) // what it has sent is still delivered
			l.Peer(rank).lose(cause)
		}
	})
}

// Poll advances everything on behalf of a waiter, and reports whether anything came of it.
func (l *Link) Poll() bool {
	l.pace.Polls++
	return l.poll(false)
}

func (l *Link) poll(idle bool) (moved bool) {
	if l.broken != nil {
		return false
	}
	l.owner.Gather(idle)
	l.Flush()
	ended := l.ended[:0]
	ended = append(ended, l.looped...)
	l.looped = l.looped[:0]
	var err error
	// The receive is posted here, and not as soon as it ends, to keep that out of a message's latency.
	if l.inbound.pending || !l.receive() {
		ended, err = l.wire.Poll(ended)
	} else {
		ended = append(ended, &l.inbound)
	}
	for _, op := range ended {
		l.end(op)
	}
	clear(ended)
	if l.ended = ended; err != nil {
		l.fail(err)
	}
	if len(ended) > 0 {
		l.Flush()
		l.Wake()
	}
	return len(ended) > 0
}

func (l *Link) receive() (ended bool) {
	in := &l.inbound
	in.Peer, in.Receive, in.Err, in.pending = AnyPeer, true, nil, true
	return l.wire.Start(in)
}

// end dispatches an operation that has completed.
func (l *Link) end(op *Op) {
	op.Pin.Unpin()
	switch {
	case op.Tag == PingTag:
		l.endPing(op)
	case op.Tag != 0:
		l.endPayload(op)
	case !op.Receive:
		l.endFrame(op)
	case op.Peer != AnyPeer:
		op.pending = false
		l.Peer(op.Peer).arrived(op.Buf[:op.Len], op.Err)
	case op.Err != nil:
		l.fail(op.Err)
	default:
		op.pending = false
	}
}

// fail makes an error of the wire sticky, and loses every present and future peer.
func (l *Link) fail(cause error) {
	l.broken = cmp.Or(l.broken, LostFor(cause))
	l.SetSticky(l.broken)
	for _, p := range l.peers {
		p.lose(l.broken)
	}
}

// LostFor returns a cause as fault.ErrPeerLost.
func LostFor(cause error) error {
	if errors.Is(cause, fault.ErrPeerLost) {
		return cause
	}
	return fmt.Errorf("%w: %w", fault.ErrPeerLost, cause)
}

// Turn implements progress.Polled. It takes the lock itself.
func (l *Link) Turn() (backoff time.Duration, woke bool) {
	// The holder of the lock is most likely polling, and waiting for the lock would make it yield.
	if !l.mu.TryLock() {
		if l.skipped++; l.skipped < 8 && !l.asked.Load() {
			return l.backoff, false
		}
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	l.asked.Store(false)
	moved := l.Drain(true)
	if len(l.payloads) > 0 && !moved {
		// A library reports nothing while it copies the pieces of a payload, but a second poll in a row is then slow.
		const slow = 4 * time.Microsecond
		before := progress.Now()
		moved = l.poll(true) || progress.Now()-before > slow
	}
	l.countSilence()
	if l.closed && l.group.Threaded() {
		l.settle()
	}
	l.backoff, l.skipped = l.pace.After(moved), 0
	return l.backoff, moved
}

// Drain polls until nothing more has come, within reason, and reports whether anything had.
func (l *Link) Drain(idle bool) (moved bool) {
	for range 16 {
		if !l.poll(idle) {
			break
		}
		if moved = true; l.mu.Wanted() {
			break
		}
	}
	return moved
}
