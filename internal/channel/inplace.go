package channel

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/ring"
)

// This file is the messages that a program writes and reads in place. A short one is an ordinary Whole record. A long one
// is a Begin and a single Ref, whose block holds all of it. So either end may use the copying calls instead.
//
// A callback runs with its end's lock held. Closing the end or the mesh takes that lock, so the memory stays mapped.

// padFrom is the length from which a message is worth a Pad, which keeps its receiver from the quick path.
const padFrom = 256

// spare is the memory for a message that cannot lie in one piece. Its capacity is a power of two.
type spare []byte

// spares has them by the logarithm of that. So an idle end keeps none, and the collector frees those of a size that is no
// longer in use.
var spares [bits.UintSize]sync.Pool

func spareClass(n int) int { return bits.Len(uint(max(n, 64) - 1)) }

// takeSpare returns one of n bytes.
func takeSpare(n int) *spare {
	b, ok := spares[spareClass(n)].Get().(*spare)
	if !ok {
		b = new(spare)
		*b = layout.Bytes(make([]uint64, 1<<spareClass(n)/8))
	}
	*b = (*b)[:n]
	return b
}

// free gives b back, unless it is nil.
func (b *spare) free() {
	if b != nil {
		spares[spareClass(cap(*b))].Put(b)
	}
}

// SendFunc sends a message of n bytes, which fill writes to memory that is aligned to align bytes, at most 8. It returns
// an error of fill's as it is.
func (s *Sender) SendFunc(ctx context.Context, n, align int, fill func([]byte) error) error {
	const op = "Sender.SendFunc"
	if s == nil || s.mesh == nil {
		return fault.Wrap(op, fault.None, fault.Invalid("the sender is nil"))
	}
	if err := s.lock.Acquire(ctx); err != nil {
		return s.wrap(op, err)
	}
	defer s.lock.Release()
	d, err := s.draft(ctx, n, align)
	if err != nil {
		return s.wrap(op, err)
	}
	defer s.discard(&d)
	s.blocked.Store(true)
	if err := fill(d.msg[:n:n]); err != nil {
		return err
	}
	s.blocked.Store(false)
	return s.wrap(op, s.commit(ctx, &d))
}

// draft is a message that is being filled: in a block, in a spare buffer, or else in the ring.
type draft struct {
	msg   []byte
	block grant
	spare *spare
}

// draft finds the memory for a message.
func (s *Sender) draft(ctx context.Context, n, align int) (d draft, err error) {
	switch err = s.prepare(n); {
	case err != nil:
	case n <= s.wholeMax:
		d.msg, err = s.roomInRing(ctx, n, align)
	case s.goesOutside(n):
		err = s.until(ctx, n, func() bool {
			later := true
			if d.msg == nil && s.ring.Fits(beginSize+ring.Span(refSize)) {
				d.block, d.msg, later = s.pipe.route.reserveBlock(s, n)
			}
			return d.msg != nil || !later
		})
	}
	if err != nil {
		s.discard(&d)
	} else if d.msg == nil {
		d.spare = takeSpare(n)
		d.msg = *d.spare
	}
	return d, err
}

// roomInRing waits until a Whole record fits, and returns its payload, or nil if that would wrap around or be misaligned.
func (s *Sender) roomInRing(ctx context.Context, n, align int) ([]byte, error) {
	pad := 0
	if n >= padFrom && !s.ring.Aligned(align) {
		pad = ring.Span(0)
	}
	if err := s.until(ctx, n, func() bool { return s.ring.Fits(pad + n) }); err != nil {
		return nil, err
	}
	if pad > 0 {
		s.ring.Write(ring.Pad, nil)
	}
	return s.ring.InPlace(n, align), nil
}

// commit sends a draft that has been filled.
func (s *Sender) commit(ctx context.Context, d *draft) error {
	n := len(d.msg)
	switch err := s.failure(); {
	case err != nil:
		return err
	case d.spare != nil:
		if err = s.send(ctx, d.msg); err != nil {
			d.spare = nil // the network may still be reading it
		}
		return err
	case d.block.size > 0:
		s.ring.WritePair(ring.Begin, beginRecord(n), ring.Ref, d.block.record())
		s.sent(n)
		d.block = grant{}
	default:
		s.ring.Claim(n)
		s.meter.Add(n)
		ring.Publish(unsafe.Pointer(unsafe.SliceData(d.msg)), n)
	}
	s.pipe.fenceAndWake(receiving)
	return nil
}

// discard gives back what a draft still has.
func (s *Sender) discard(d *draft) {
	if d.block.size > 0 {
		s.pipe.route.cancel(s, d.block)
	}
	if d.spare.free(); s.blocked.Load() {
		s.blocked.Store(false)
	}
}

// held is the message of a RecvFunc. If that is read in place, its last record is still in the ring.
type held struct {
	reader *reader // nil unless it is read in place
	record int     // the length of that record's payload
	block  grant   // if that is a Ref
	spare  *spare  // if it is copied
}

// RecvFunc calls use with the next message, aligned to align bytes, and the rank that sent it. It returns an error of
// use's as it is.
func (r *Receiver) RecvFunc(ctx context.Context, align int, use func(msg []byte, from int) error) error {
	const method = "RecvFunc"
	if r == nil || r.mesh == nil {
		return fault.Wrap(method, fault.None, errNilReceiver)
	}
	if err := r.lock.Acquire(ctx); err != nil {
		return r.wrap(method, r.peer, err)
	}
	defer r.release()
	defer r.letGo()
	msg, from, err := r.recv(ctx, nil, align)
	if err != nil {
		if errors.Is(err, fault.ErrPeerLost) {
			r.held.spare = nil // the network may still write to it
		}
		return r.wrap(method, from, err)
	}
	r.meter.Add(len(msg))
	return use(msg[:len(msg):len(msg)], from)
}

// hold returns the message that a reader's next record begins, if it lies in one aligned piece. Otherwise it returns an
// empty buffer with the capacity for it, if there is a message.
func (r *Receiver) hold(rd *reader, kind ring.Kind, n, align int) (msg, buf []byte) {
	r.letGo() // of the buffer for a message that has stalled, or was withdrawn
	switch kind {
	case ring.Whole:
		if msg = rd.ring.InPlace(n, align); msg != nil {
			r.held = held{reader: rd, record: n}
			return msg, nil
		}
	case ring.Begin:
		next := rd.ring.Cursor
		next.Skip(n)
		n = sizeAt(&rd.ring.Cursor)
		if kind, _ = next.Peek(); kind != ring.Ref {
			break
		}
		if g := grantAt(&next); g.size == n {
			msg = rd.route.inPlace(g)
		}
		if msg != nil {
			rd.takeBegin()
			r.held = held{reader: rd, record: refSize, block: grantAt(&next)}
			return msg, nil
		}
	default:
		return nil, nil
	}
	r.held.spare = takeSpare(n)
	return nil, (*r.held.spare)[:0]
}

// letGo consumes the message that is held, if there is one.
func (r *Receiver) letGo() {
	h := r.held
	if r.held = (held{}); h.reader == nil {
		h.spare.free()
		return
	}
	if h.block.size > 0 {
		h.reader.route.giveBack(h.reader.pipe, h.block)
	}
	h.reader.advance(h.record, true)
}
