package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/copier"
	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// maxWhole bounds a single record, so that the two sides' copies of a longer message overlap in time.
	maxWhole = 16 << 10

	// A sender that has this many messages in flight and little room holds off before it looks again. Each look takes a
	// cache line from the receiver, and with such a backlog no message is delayed.
	backlog     = 64
	backlogHold = 2 * time.Microsecond
)

var (
	errSenderClosed = fault.Closed("sender")
	errNotQuick     = errors.New("the message needs the general path") // not for the program
)

// Sender is the sending end of a channel.
type Sender struct {
	lock progress.Lock

	// Guarded by lock:
	ring     ring.Writer
	flags    *atomic.Uint32 // the pipe's, which spares Quick a chain of loads
	wholeMax int            // the longest message that goes in one record, or -1 once closed
	Waiter
	pipe     *pipe
	fullSize int    // what the ring may grow to
	scarce   bool   // it has been refused that, for speed alone
	outside  uint32 // the chunks that it has taken, modulo 2^32
	grants   []grant
	copier   copier.Copier
	recheck  recheck

	mesh *Mesh
	address
	blocked atomic.Bool // a Send is waiting for room, or a SendFunc for its callback
	ref     handle.Ref
}

// Quick sends the n bytes at msg if they are few, the end is free and room is known to be there. Otherwise it calls Send if
// wait is set, and fails if not. It is kept apart from Send, whose calls and spilled registers would cost more than its
// atomic instruction. It takes no slice, so that rma's Send is small enough to be inlined.
func (s *Sender) Quick(ctx context.Context, msg unsafe.Pointer, n int, wait bool) error {
	if ctx.Err() != nil || s == nil || device.Foreign(msg) || !s.lock.TryBrief() {
		return s.sendIf(ctx, msg, n, wait)
	}
	if n > s.wholeMax || !s.ring.Straight(n) || s.flags.Load()&refused != 0 {
		s.lock.ReleaseBrief()
		return s.sendIf(ctx, msg, n, wait)
	}
	payload := s.ring.Claim(n)
	s.meter.Add(n)
	ring.Move(payload, msg, n)
	if ring.Publish(payload, n); mayNeedWaking(s.flags.Load(), receiving) {
		s.pipe.fenceAndWake(receiving)
	}
	s.lock.ReleaseBrief()
	return nil
}

func (s *Sender) sendIf(ctx context.Context, msg unsafe.Pointer, n int, wait bool) error {
	if !wait {
		return errNotQuick
	}
	return s.Send(ctx, unsafe.Slice((*byte)(msg), n))
}

// Send sends msg, and waits for room if need be.
func (s *Sender) Send(ctx context.Context, msg []byte) error {
	if s == nil || s.mesh == nil {
		return fault.Wrap("Sender.Send", fault.None, fault.Invalid("the sender is nil"))
	}
	err := s.lock.Acquire(ctx)
	if err == nil {
		err = s.send(ctx, msg)
		s.lock.Release()
	}
	return s.wrap("Sender.Send", err)
}

func (s *Sender) wrap(op string, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Wrap(op, s.peer, fmt.Errorf("channel %d: %w", s.id, cause))
}

func (s *Sender) fitRing() {
	size := s.ring.Size()
	if size == defaultSize || size == crowdedSize {
		size -= headerSize // so messages of 8 KiB, or of 1 KiB, borrow from the pool, and more than three can be sent ahead
	}
	if s.wholeMax = min(size/4, maxWhole) &^ (ring.Word - 1); s.Remote {
		s.wholeMax = min(s.wholeMax, maxRemoteWhole)
	}
}

func (s *Sender) grow(need urgency) error {
	err := s.pipe.route.grow(s.pipe, s.fullSize, need)
	if err == nil {
		s.ring.JumpTo(s.pipe.full)
		s.fitRing()
	}
	return err
}

// prepare returns why nothing can be sent, or else grows the ring if a message of n bytes reaches the end of its first
// circle. If there is no memory for that, the channel goes on in that circle.
func (s *Sender) prepare(n int) error {
	if err := s.failure(); err != nil || s.ring.Size() >= s.fullSize {
		return err
	}
	size := s.inRing(n)
	switch s.ring.Look(); {
	case s.ring.Room() < 0: // an Abort has taken the room for the Jump
	case size > s.ring.Room():
		_ = s.grow(forRoom)
	case s.ring.Position()+size >= s.ring.Size() && !s.scarce:
		s.scarce = s.grow(forSpeed) != nil
	}
	return nil
}

// inRing returns the room that a message takes if all of it goes through the ring.
func (s *Sender) inRing(n int) int {
	if n <= s.wholeMax {
		return ring.Span(n)
	}
	return ring.Span(beginSize) + ring.Span(n) + n/s.wholeMax*ring.Word
}

func (s *Sender) put(kind ring.Kind, payload []byte) {
	s.ring.Write(kind, payload)
	s.pipe.wakeIfParked(receiving)
}

// sent counts a message whose last record has been written.
func (s *Sender) sent(bytes int) {
	s.meter.Add(bytes)
	s.ring.EndMessage()
}

// failure returns why nothing can be sent, if that is so.
func (s *Sender) failure() error {
	if s.ref.Closed() {
		return errSenderClosed
	}
	switch flags := s.flags.Load(); {
	case flags&wrongType != 0:
		return fault.New(fault.ErrType, "the receiver does not have %s", s.pipe.typeName())
	case flags&refused != 0:
		return cmp.Or(s.pipe.loss(), fault.ErrPeerClosed)
	}
	return nil
}

// until waits for cond to hold. size is that of the message.
func (s *Sender) until(ctx context.Context, size int, cond func() bool) error {
	if err := s.failure(); err != nil || cond() {
		return err
	}
	ready := func() bool {
		if s.ring.Look().Messages() >= backlog && !s.Remote && s.ring.Room() < s.ring.Size()/4 {
			progress.Pause(backlogHold)
			s.ring.Look()
		}
		return cond() || s.ref.Closed() || s.flags.Load()&refused != 0
	}
	if !ready() {
		s.blocked.Store(true)
		err := s.mesh.Await(ctx, &s.Waiter, size, ready, func(parked bool) { s.recheck.park(s.pipe, sending, parked, s.Signal) })
		if s.blocked.Store(false); err != nil {
			return err
		}
	}
	return s.failure()
}

func (s *Sender) send(ctx context.Context, msg []byte) error {
	if err := device.Refuse(msg, "a channel"); err != nil {
		return err
	}
	if err := s.prepare(len(msg)); err != nil {
		return err
	}
	if len(msg) > s.wholeMax {
		return s.sendPieces(ctx, msg)
	}
	err := s.until(ctx, len(msg), func() bool { return s.ring.Fits(len(msg)) })
	if err == nil {
		s.put(ring.Whole, msg)
		s.sent(len(msg))
	}
	return err
}

// sendPieces sends a long message: outside the ring while there is credit, and otherwise through it.
func (s *Sender) sendPieces(ctx context.Context, msg []byte) error {
	if err := s.until(ctx, len(msg), func() bool { return s.ring.Fits(beginSize + ring.Span(refSize)) }); err != nil {
		return err
	}
	s.putBegin(len(msg))
	rest, route := msg, s.pipe.route
	if lead := transport.Lead(msg); s.Remote && len(msg) > copyLimit && lead > 0 && ring.Span(lead)+ring.Span(refSize) <= s.ring.Room() {
		s.ring.Write(ring.Part, msg[:lead])
		rest = msg[lead:]
	}
	outside := s.goesOutside(len(msg))
	for len(rest) > 0 {
		var g grant
		err := fault.Ended(ctx)
		if err == nil {
			err = s.until(ctx, len(msg), func() bool {
				if outside && g.size == 0 && len(rest) > s.wholeMax && ring.Span(refSize) <= s.ring.Room() {
					g = route.reserve(s, len(rest), 1)
				}
				return g.size > 0 || ring.Span(min(len(rest), s.wholeMax/2)) <= s.ring.Room()
			})
		}
		switch {
		case err != nil:
			if g.size > 0 {
				route.cancel(s, g)
			}
			s.put(ring.Abort, nil)
			return err
		case g.size > 0:
			route.put(ctx, s, g, rest)
			rest = rest[g.size:]
		default:
			rest = s.putPart(rest)
		}
	}
	s.sent(len(msg))
	return nil
}

// goesOutside reports whether a message that is too long for one record should leave the ring. A short one does not, so
// that a channel which can still grow takes no chunk for it.
func (s *Sender) goesOutside(n int) bool {
	return s.inRing(n) > s.ring.Room() || s.ring.Size() >= s.fullSize
}

func (s *Sender) putBegin(size int) {
	if s.ring.Write(ring.Begin, beginRecord(size)); !s.Remote { // between hosts, it goes with the first piece
		s.pipe.wakeIfParked(receiving)
	}
}

// putPart sends the start of rest through the ring, and returns what is left.
func (s *Sender) putPart(rest []byte) []byte {
	n := min(len(rest), s.wholeMax, s.ring.Room()-ring.Word)
	s.put(ring.Part, rest[:n])
	return rest[n:]
}

// Close ends the calls in progress, and lets the receiver drain.
func (s *Sender) Close() {
	_ = s.CloseWithError(nil) // only an error can fail to be passed on
}

// close closes the sender, unless it is closed. report is its encoded error, or nil.
func (s *Sender) close(report []byte) (err error) {
	s.ref.CloseAndFree(func() {
		s.Signal.Wake()
		_ = s.lock.Acquire(context.Background()) // fails only when the context ends
		defer s.lock.Release()
		s.mesh.Locked(func() {
			delete(s.mesh.senders, s.address)
			s.pipe.sender.Store(nil)
			if report != nil {
				err = s.pipe.route.fail(s.pipe, report)
				s.flags.Or(senderFailed)
			}
			s.pipe.route.closeSender(s.pipe)
		})
		s.wholeMax, s.ring, s.flags, s.pipe = -1, ring.Writer{}, nil, nil
	})
	return err
}

// Stats returns its counts.
func (s *Sender) Stats() watch.Stats { return cmp.Or(s, new(Sender)).meter.Read() }
