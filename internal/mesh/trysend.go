package mesh

import (
	"context"
	"runtime"

	"github.com/weft-hpc/weft/internal/fault"
)

// TrySend sends msg if that needs no wait, and reports whether it did.
func (s *Sender) TrySend(msg []byte) (bool, error) {
	if s == nil || s.mesh == nil {
		return false, fault.Wrap("Sender.TrySend", fault.None, fault.Invalid("the sender is nil"))
	}
	if s.Quick(msg) {
		return true, nil
	}
	for !s.lock.Try() { // its holder is about to let go, unless it waits for room
		if s.blocked.Load() && !s.closed.Load() {
			return false, nil
		}
		runtime.Gosched()
	}
	defer s.lock.Release()
	sent, err := s.trySend(msg)
	if !sent && err == nil && s.ring.mirror != nil { // credit may have come
		s.mesh.locked(s.mesh.listen)
		sent, err = s.trySend(msg)
	}
	return sent, s.wrap("Sender.TrySend", err)
}

// inline returns the room that a message takes when it is sent in parts.
func (s *Sender) inline(size int) int {
	return span(beginSize) + span(size) + size/s.wholeMax*wordSize
}

func (s *Sender) trySend(msg []byte) (bool, error) {
	if err := s.failure(); err != nil {
		return false, err
	}
	if len(msg) <= s.wholeMax {
		if !s.fits(len(msg)) {
			if s.look(); !s.fits(len(msg)) {
				return false, nil
			}
		}
		s.put(whole, msg)
		s.sent(len(msg))
		return true, nil
	}

	mr, most, size := s.ring.mirror, maxBorrowed, len(msg)
	if mr == nil {
		most = min(most, s.pool.size)
	}
	if s.inline(len(msg)) > len(s.ring.data)-reserve && len(msg) > most {
		return false, fault.Invalid("%d bytes can never fit at once; use Send, or a larger Buffer", len(msg))
	}
	s.look()
	borrows := s.inline(len(msg)) > s.room
	if s.credit == 0 || borrows && !s.borrowAll(len(msg)) {
		return false, nil
	}
	if s.putBegin(len(msg)); borrows && mr != nil {
		s.putBody(context.Background(), msg, false)
		msg = nil
	}
	for _, offset := range s.tryChunks {
		msg = msg[s.putPiece(msg, offset):]
	}
	for s.tryChunks = s.tryChunks[:0]; len(msg) > 0; {
		msg = msg[s.putPiece(msg, 0):]
	}
	s.sent(size)
	return true, nil
}

// borrowAll borrows for a whole message, or not at all. Chunks go into tryChunks.
func (s *Sender) borrowAll(size int) bool {
	if mr := s.ring.mirror; mr != nil {
		return span(beginSize)+span(chunkRef) <= s.room && s.mesh.lend(mr, size, size) > 0
	}
	need := (size + chunkSize - 1) / chunkSize
	if !s.mayBorrow(need) || span(beginSize)+need*span(chunkRef) > s.room {
		return false
	}
	for len(s.tryChunks) < need {
		offset := s.pool.borrow()
		if offset == 0 {
			for _, offset := range s.tryChunks {
				s.pool.giveBack(offset)
			}
			s.tryChunks = s.tryChunks[:0]
			return false
		}
		s.tryChunks = append(s.tryChunks, offset)
	}
	return true
}
