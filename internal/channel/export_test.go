package channel

import "github.com/weft-hpc/weft/internal/ring"

// Unfenced reports whether the channel's ends publish without a fence.
func (s *Sender) Unfenced() bool { return s.flags.Load()&unfenced != 0 }

// Parked reports whether either end of the channel has parked.
func (s *Sender) Parked() bool { return s.flags.Load()&(receiverParked|senderParked) != 0 }

// SendUnnoticed plays a sender whose load of the flags has passed its store: it sends, and wakes nobody.
func (s *Sender) SendUnnoticed(msg []byte) {
	s.ring.Look()
	s.ring.Write(ring.Whole, msg)
	s.sent(len(msg))
}

// SkipUnnoticed plays such a receiver: it consumes a message, and wakes nobody.
func (r *Receiver) SkipUnnoticed() {
	_, n := r.current.ring.Peek()
	r.current.ring.Advance(n, true)
}
