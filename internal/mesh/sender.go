package mesh

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/copier"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/watch"
)

const (
	// reserve is the room that every record leaves: for the zero word, and for an abort record.
	reserve = 2 * wordSize
	// maxWhole bounds a single record, so that the two sides' copies of a longer message overlap in time.
	maxWhole = 16 << 10
	// A sender that has this many messages in flight and little room holds off before it looks again. Each
	// look takes a cache line from the receiver, and with such a backlog no message is delayed.
	backlog     = 64
	backlogHold = 2 * time.Microsecond
)

var errSenderClosed = fault.Closed("sender")

// Sender is the sending end of a channel.
type Sender struct {
	lock progress.Lock
	// Guarded by lock:
	ring      *ring
	quick     shortcuts
	wholeMax  int // the longest message that goes in one record, or -1 once closed
	position  int
	room      int    // bytes known to be free, less the reserve
	credit    uint32 // messages known to fit the depth
	tail      count  // of all that has been written
	borrowed  uint32 // chunks, modulo 2^32
	tryChunks []uint64
	copier    copier.Copier
	waiter

	mesh *Mesh
	address
	pool      *pool
	blocked   atomic.Bool // a Send is waiting for room
	closed    atomic.Bool
	closeOnce sync.Once
}

// Quick sends a short message if the end is free and room is known to be there, and reports whether it did.
// It is put for a record that does not wrap, written out and kept apart from Send: calls, bounds checks and
// spilled registers would cost more than its two atomic instructions.
func (s *Sender) Quick(msg []byte) bool {
	if s == nil || !s.lock.TryBrief() {
		return false
	}
	n, at := len(msg), s.position
	size := span(n)
	if n > s.wholeMax || s.credit == 0 || size > s.room || at+size >= s.quick.size || s.quick.flags.Load()&refused != 0 {
		s.lock.ReleaseBrief()
		return false
	}
	record := unsafe.Add(s.quick.base, at)
	s.position, s.room, s.credit, s.tail = at+size, s.room-size, s.credit-1, s.tail+oneMessage+count(size)
	s.meter.Add(n)
	move(unsafe.Add(record, wordSize), unsafe.Pointer(unsafe.SliceData(msg)), n)
	*(*uint32)(unsafe.Add(record, size)) = 0
	progress.StoreRelease32((*uint32)(record), uint32(n)<<kindBits|whole) // an exchange would let the receiver take the line first
	progress.Fence()
	if s.quick.flags.Load()&receiverParked != 0 {
		s.mesh.wakeParked(s.ring, receiving)
	}
	s.lock.ReleaseBrief()
	return true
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

// fits reports whether a message can begin with a record of n bytes.
func (s *Sender) fits(n int) bool { return s.credit > 0 && span(n) <= s.room }

func (s *Sender) put(kind uint32, payload []byte) {
	s.write(kind, payload)
	s.mesh.wakeIfParked(s.ring, receiving)
}

// write is put that wakes nobody.
func (s *Sender) write(kind uint32, payload []byte) {
	s.position = s.ring.write(s.position, kind, payload)
	s.room -= span(len(payload))
	s.tail += count(span(len(payload)))
}

// sent counts a message whose last record has been written.
func (s *Sender) sent(bytes int) {
	s.meter.Add(bytes)
	s.tail += oneMessage
	s.credit--
}

// look learns how far the receiver has come, and returns how many messages are in flight.
func (s *Sender) look() uint32 {
	flying := s.tail - count(s.ring.head.Load())
	s.room, s.credit = len(s.ring.data)-reserve-flying.bytes(), s.ring.depth-flying.messages()
	return flying.messages()
}

// failure returns why nothing can be sent, if that is so.
func (s *Sender) failure() error {
	if s.closed.Load() {
		return errSenderClosed
	}
	switch flags := s.ring.flags.Load(); {
	case flags&wrongType != 0:
		return fault.New(fault.ErrType, "the receiver does not have %s", s.ring.typeName())
	case flags&refused != 0:
		return cmp.Or(s.ring.loss(), fault.ErrPeerClosed)
	}
	return nil
}

// until waits for cond to hold. size is that of the message.
func (s *Sender) until(ctx context.Context, size int, cond func() bool) error {
	if err := s.failure(); err != nil || cond() {
		return err
	}
	ready := func() bool {
		if s.look() >= backlog && s.ring.mirror == nil && s.room < len(s.ring.data)/4 {
			progress.Pause(backlogHold)
			s.look()
		}
		return cond() || s.closed.Load() || s.ring.flags.Load()&refused != 0
	}
	if !ready() {
		park := func(parked bool) { s.ring.setParked(sending, parked) }
		s.blocked.Store(true)
		err := s.mesh.await(ctx, &s.waiter, s.ring.mirror != nil, size, ready, park)
		if s.blocked.Store(false); err != nil {
			return err
		}
	}
	return s.failure()
}

func (s *Sender) send(ctx context.Context, msg []byte) error {
	if len(msg) <= s.wholeMax {
		if err := s.until(ctx, len(msg), func() bool { return s.fits(len(msg)) }); err != nil {
			return err
		}
		s.put(whole, msg)
		s.sent(len(msg))
		return nil
	}

	if err := s.until(ctx, len(msg), func() bool { return s.fits(beginSize + span(chunkRef)) }); err != nil {
		return err
	}
	s.putBegin(len(msg))
	rest := msg
	if lead := transport.Lead(msg); s.ring.mirror != nil && len(msg) > copyLimit && lead > 0 && span(lead)+span(chunkRef) <= s.room {
		s.write(part, msg[:lead])
		rest = msg[lead:]
	}
	for len(rest) > 0 {
		var loan uint64
		err := fault.Ended(ctx)
		if err == nil {
			err = s.until(ctx, len(msg), func() bool {
				if loan == 0 && len(rest) > s.wholeMax && span(chunkRef) <= s.room {
					loan = s.borrow(len(rest))
				}
				return loan != 0 || span(min(len(rest), s.wholeMax/2)) <= s.room
			})
		}
		switch {
		case err != nil:
			s.giveBack(loan)
			s.put(abort, nil)
			return err
		case loan != 0 && s.ring.mirror != nil:
			s.putBody(ctx, rest[:loan], true)
			rest = rest[loan:]
		default:
			rest = rest[s.putPiece(rest, loan):]
		}
	}
	s.sent(len(msg))
	return nil
}

// borrow returns a loan for the start of n bytes, or 0. It is a chunk's offset or, between hosts, a body's length.
func (s *Sender) borrow(n int) uint64 {
	switch {
	case s.ring.mirror != nil:
		if n > copyLimit {
			n -= wordSize // a body cannot be withdrawn, so the message ends only after that has left
		}
		return uint64(s.mesh.lend(s.ring.mirror, n, 1))
	case s.mayBorrow(1):
		return s.pool.borrow()
	}
	return 0
}

func (s *Sender) giveBack(loan uint64) {
	switch {
	case loan == 0:
	case s.ring.mirror != nil:
		s.mesh.unlend(s.ring.mirror, int(loan))
	default:
		s.pool.giveBack(loan)
	}
}

func (s *Sender) mayBorrow(chunks int) bool {
	return int(s.borrowed-s.ring.chunksDone.Load())+chunks <= maxBorrowed/chunkSize
}

func (s *Sender) putBegin(size int) {
	var payload [beginSize]byte
	binary.LittleEndian.PutUint64(payload[:], uint64(size))
	if s.write(begin, payload[:]); s.ring.mirror == nil { // between hosts, it goes with the first piece
		s.mesh.wakeIfParked(s.ring, receiving)
	}
}

// putPiece sends the start of rest, in the chunk at offset or else in the ring, and returns how much.
func (s *Sender) putPiece(rest []byte, offset uint64) int {
	if offset == 0 {
		n := min(len(rest), s.wholeMax, s.room-wordSize)
		s.put(part, rest[:n])
		return n
	}
	n := s.copier.Copy(s.pool.mem[offset:offset+chunkSize], rest)
	s.borrowed++
	s.put(chunk, chunkRecord(offset, n))
	return n
}

// Close ends the calls in progress, and lets the receiver drain.
func (s *Sender) Close() {
	if s == nil || s.mesh == nil {
		return
	}
	s.closeOnce.Do(func() {
		s.closed.Store(true)
		s.wake.Wake()
		_ = s.lock.Acquire(context.Background()) // fails only when the context ends
		defer s.lock.Release()
		s.wholeMax = -1

		m := s.mesh
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.senders, s.address)
		if s.ring.mirror != nil {
			m.shut(s.ring.mirror)
			return
		}
		s.ring.flags.Or(senderClosed)
		m.wakeIfParked(s.ring, receiving)
		delete(m.rings, s.ring.offset)
		m.unref(s.ring)
	})
}

// Stats returns its counts.
func (s *Sender) Stats() watch.Stats { return cmp.Or(s, new(Sender)).meter.Read() }
