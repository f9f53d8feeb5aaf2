package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// A receiver that catches up with a stream holds off before it looks again. Otherwise it would take, for every
	// message, the cache line that the sender is writing. A lone message or a ping-pong makes no such run, and a shallow
	// channel would only stall its sender.
	streamRun  = 4
	streamHold = 1500 * time.Nanosecond

	// An inbox makes a channel idle after about this many looks at empty channels, and at least minMisses at that one.
	// Waking it again costs its sender a system call, which is worth a few hundred looks.
	maxLooks  = 8192
	minMisses = 8
)

var (
	errReceiverClosed = fault.Closed("receiver")
	errNilReceiver    = fault.Invalid("the receiver is nil")
)

// Receiver is the receiving end of one channel, or as an inbox of several.
type Receiver struct {
	lock progress.Lock

	// Guarded by lock:
	current *reader // the one whose turn it is, or nil
	Waiter
	active    []*reader // the readers that are not idle
	next      int       // where current is among them
	idle      int       // how many others there are
	streaming bool      // a reader has just caught up with a stream
	lately    int       // the length of the last message, if that came in pieces from another host
	remaining int       // the senders that have not ended
	failure   error     // for good, of a receiver that is not an inbox
	held      held      // the message of the RecvFunc in progress
	recheck   recheck

	news    atomic.Bool // woken, admitted or notices has grown
	wokenMu sync.Mutex  // guards woken; no other lock is taken while it is held
	woken   []*reader   // that were idle

	selection selection

	// Guarded by the mesh's mu:
	pipes    []*pipe // all that it has been given, and has not finished
	admitted []*pipe // those of them that are to get a reader
	notices  []notice
	served   map[int]bool // the ranks that have opened a channel, in an inbox for any ranks; otherwise nil
	timer    *time.Timer

	mesh    *Mesh
	address       // its peer is anyPeer in an inbox
	ranks   []int // the senders', if it names them
	layout  *layout.Layout
	ref     handle.Ref
}

// notice is an error that a Recv has yet to return.
type notice struct {
	from int
	ends bool // it stands for one of the senders
	err  error
}

func (r *Receiver) inbox() bool { return r.peer == anyPeer }

func (r *Receiver) report(n notice) {
	r.notices = append(r.notices, n)
	r.news.Store(true)
	r.Wake()
}

func (r *Receiver) admitLater(p *pipe) {
	r.admitted = append(r.admitted, p)
	r.news.Store(true)
	r.Wake()
}

// Quick appends a short message to buf if the end is free, the message is there and buf has the capacity. It returns the
// message's length, or -1. It is kept apart as Sender.Quick is, and is not for an inbox.
func (r *Receiver) Quick(buf []byte) int {
	if r == nil || device.Foreign(unsafe.Pointer(unsafe.SliceData(buf))) || !r.lock.TryBrief() {
		return -1
	}
	if rd := r.current; rd != nil {
		word := atomic.LoadUint32(rd.ring.Word())
		if word == 0 {
			word = rd.linger()
		}
		if kind, n := ring.Decode(word); kind == ring.Whole && n != 0 && n <= cap(buf)-len(buf) && rd.ring.Straight(n) {
			r.meter.Add(n)
			ring.Move(unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), len(buf)), rd.ring.Take(n), n)
			if rd.ring.Release(); mayNeedWaking(rd.parked.Load(), sending) {
				rd.fenceAndWake(sending)
			}
			r.lock.ReleaseBrief()
			return n
		}
	}
	r.lock.ReleaseBrief()
	return -1
}

// Recv appends a message to buf, and says which rank sent it. With an error it returns buf as it was.
func (r *Receiver) Recv(ctx context.Context, buf []byte) (msg []byte, from int, err error) {
	if r == nil || r.mesh == nil {
		return buf, fault.None, fault.Wrap("Recv", fault.None, errNilReceiver)
	}
	if from, err = r.peer, r.lock.Acquire(ctx); err == nil {
		if msg, from, err = r.recv(ctx, buf, 0); err == nil {
			r.meter.Add(len(msg) - len(buf))
		}
		r.release()
	}
	if err != nil {
		return buf, from, r.wrap("Recv", from, err)
	}
	return msg, from, nil
}

func (r *Receiver) wrap(method string, from int, cause error) error {
	kind := "Receiver."
	switch {
	case cause == io.EOF: //nolint:errorlint // the cause of a context may be io.EOF too
		return cause
	case r.inbox():
		kind = "Inbox."
	}
	return fault.Wrap(kind+method, from, fmt.Errorf("channel %d: %w", r.id, cause))
}

// recv waits for a message, and appends it to buf. If align is not 0, it may instead hold the message where it lies, if
// that is aligned to so many bytes.
func (r *Receiver) recv(ctx context.Context, buf []byte, align int) ([]byte, int, error) {
	if err := device.Refuse(buf, "a channel"); err != nil {
		return nil, r.peer, err
	}
	for {
		if r.ref.Closed() {
			return nil, r.peer, errReceiverClosed
		}
		if r.idle > 0 {
			r.mesh.pollHost() // a busy sender may keep this goroutine from ever waiting
		}
		if r.news.Load() && r.admit() {
			n := r.takeNotice()
			return nil, n.from, n.err
		}
		if r.failure != nil {
			return nil, r.peer, r.failure
		}
		if msg, from, err := r.scan(ctx, buf, align); from != fault.None {
			return msg, from, err
		}
		if r.remaining == 0 {
			return nil, r.peer, io.EOF
		}
		if err := fault.Ended(ctx); err != nil {
			return nil, r.peer, err
		}
		if r.streaming {
			progress.Pause(streamHold)
		} else if err := r.mesh.Await(ctx, &r.Waiter, r.lately, r.ready, r.park); err != nil {
			return nil, r.peer, err
		}
	}
}

// admit takes in the news, and reports whether there is a notice.
func (r *Receiver) admit() bool {
	r.news.Store(false)
	r.wokenMu.Lock()
	r.active, r.idle = append(r.active, r.woken...), r.idle-len(r.woken)
	r.woken = slices.Delete(r.woken, 0, len(r.woken))
	r.wokenMu.Unlock()

	r.mesh.mu.Lock()
	defer r.mesh.mu.Unlock()
	for _, p := range r.admitted {
		rd := &reader{ring: ring.NewReader(p.first, &p.head), parked: &p.flags, pipe: p, owner: r}
		p.taken, r.active = true, append(r.active, rd)
		p.reader.Store(rd)
	}
	r.admitted = nil
	if r.turnTo(r.next); len(r.notices) == 0 {
		return false
	}
	r.news.Store(true)
	return true
}

func (r *Receiver) takeNotice() (n notice) {
	r.mesh.Locked(func() { n, r.notices = r.notices[0], r.notices[1:] })
	if n.ends {
		r.end(n.err)
	}
	return n
}

// end counts a sender as ended, with an error or without.
func (r *Receiver) end(err error) {
	if r.remaining--; !r.inbox() {
		r.failure = err
	}
}

func (r *Receiver) turnTo(next int) {
	if r.next, r.current = next, nil; next >= len(r.active) {
		r.next = 0
	}
	if len(r.active) > 0 {
		r.current = r.active[r.next]
	}
}

// remove takes the current reader out of the active ones, of which the last takes its turn.
func (r *Receiver) remove() {
	last := len(r.active) - 1
	r.active[r.next], r.active[last] = r.active[last], nil
	r.active = r.active[:last]
	r.turnTo(r.next)
}

// peek, in place of an alignment, has scan stop at a message that needs no wait, and leave it for the next scan.
const peek = -1

// scan gives each active reader its turn, and returns the first message or error, and its rank, or else fault.None.
func (r *Receiver) scan(ctx context.Context, buf []byte, align int) ([]byte, int, error) {
	r.streaming = false
	for turns := len(r.active); turns > 0 && r.current != nil; turns-- {
		var msg []byte
		var err error
		rd, done := r.current, false
		kind, n := rd.ring.Peek()
		if align > 0 {
			msg, buf = r.hold(rd, kind, n, align)
		}
		switch {
		case msg != nil:
			r.lately, done = 0, true
		case align == peek && (kind == ring.Whole || kind == ring.Begin || rd.partial != nil):
			if done, err = rd.gather(); done {
				return nil, rd.peer, nil
			}
		case kind == ring.Whole:
			r.lately, rd.misses = 0, 0
			r.turnTo(r.next + 1)
			return rd.takeWhole(layout.Grow(buf, n), n), rd.peer, nil
		case rd.partial != nil:
			msg, done, err = r.resume(rd, buf)
		case kind == ring.Begin:
			msg, done, err = r.long(ctx, rd, buf)
		case kind == ring.Jump:
			if err = rd.follow(); err == nil {
				turns++
				continue
			}
		case kind == ring.Pad:
			rd.advance(n, false)
			turns++
			continue
		case kind != 0:
			err = transport.ErrGarbled
		case rd.ended() && rd.ring.Empty():
			err = cmp.Or(rd.outcome(), io.EOF)
		}
		switch {
		case done:
			rd.misses = 0
			r.turnTo(r.next + 1)
			return msg, rd.peer, nil
		case err == nil || errors.Is(err, errAborted):
			r.miss(rd)
		default:
			r.remove()
			r.mesh.Locked(func() { r.mesh.retire(r, rd.pipe) })
			if errors.Is(err, io.EOF) && !errors.Is(err, fault.ErrPeerLost) {
				r.end(nil)
				continue
			}
			r.end(err)
			return nil, rd.peer, err
		}
	}
	return nil, fault.None, nil
}

// miss passes the turn on from a reader that has no message, and makes it idle if it has long had none.
func (r *Receiver) miss(rd *reader) {
	run := rd.ring.Consumed() - rd.caughtUp
	r.streaming = r.streaming || run.Messages() >= streamRun && rd.depth >= backlog && rd.proxy == nil
	rd.caughtUp = rd.ring.Consumed()
	if rd.misses++; rd.misses < minMisses || rd.misses*len(r.active) < maxLooks || len(r.active) == 1 {
		r.turnTo(r.next + 1)
		return
	}
	r.remove()
	r.idle, rd.misses = r.idle+1, 0
	rd.idle.Store(true)
	if rd.flags.Or(receiverParked); rd.ready() {
		rd.wake()
	}
}

// long receives a message that comes in pieces, and reports whether it is complete. If its sender stalls, it puts the
// message aside: in an inbox after a brief spin, and otherwise when ctx ends.
func (r *Receiver) long(ctx context.Context, rd *reader, buf []byte) (msg []byte, done bool, err error) {
	size := rd.takeBegin()
	if rd.proxy != nil {
		r.lately = size
	}
	msg = layout.Grow(buf, size)[:len(buf)+size]
	// A library cannot give back a buffer that it has begun to fill, so it gets the program's only if nothing hurries.
	_, deadline := ctx.Deadline()
	alone, how := r.remaining == 1, copied
	if alone && !deadline {
		how = direct
	}
	ready := func() bool { return rd.ready() || r.ref.Closed() }
	for stalled := false; !stalled; {
		if done, err = rd.takePieces(msg[len(buf):], how); done || err != nil {
			return msg, done, err
		}
		if alone {
			stalled = r.mesh.Await(ctx, &r.Waiter, size, ready, r.park) != nil
		} else {
			stalled = !r.mesh.spin(&r.Waiter, size, ready)
		}
		stalled = stalled || r.ref.Closed()
	}
	if rd.partial = msg[len(buf):]; size <= cap(buf)-len(buf) { // that memory is the program's
		rd.partial = layout.Grow(nil, size)[:size]
		copy(rd.partial, msg[len(buf):][:rd.filled])
	}
	return nil, false, nil
}

// resume goes on with a message that long has put aside, without waiting.
func (r *Receiver) resume(rd *reader, buf []byte) (msg []byte, done bool, err error) {
	before := rd.filled
	if done, err = rd.takePieces(rd.partial, copied); !done && err == nil {
		if rd.filled > before {
			rd.misses = 0
		}
		return nil, false, nil
	}
	if msg, rd.partial = rd.partial, nil; done && (len(buf) > 0 || cap(buf) >= len(msg)) {
		msg = append(layout.Grow(buf, len(msg)), msg...)
	}
	return msg, done, err
}

func (r *Receiver) ready() bool {
	for _, rd := range r.active {
		if rd.ready() {
			return true
		}
	}
	return r.news.Load() || r.ref.Closed()
}

func (r *Receiver) park(parked bool) {
	for _, rd := range r.active {
		r.recheck.park(rd.pipe, receiving, parked, r)
	}
}

// Close ends the calls in progress, drops what has not been read, and makes the senders fail.
func (r *Receiver) Close() {
	if r == nil || r.mesh == nil {
		return
	}
	r.ref.CloseAndFree(func() {
		r.Signal.Wake()
		r.lookForSelects()
		_ = r.lock.Acquire(context.Background()) // fails only when the context ends
		defer r.lock.Release()
		r.recheck.stop()
		r.mesh.Locked(func() {
			r.mesh.unbind(r)
			r.active, r.current, r.admitted = nil, nil, nil
		})
	})
}

// Stats returns its counts.
func (r *Receiver) Stats() watch.Stats { return cmp.Or(r, new(Receiver)).meter.Read() }
