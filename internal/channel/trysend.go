package channel

import (
	"context"
	"runtime"
	"unsafe"

	"github.com/weft-hpc/weft/internal/device"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/ring"
)

// TrySend sends msg if that needs no wait, and reports whether it did.
func (s *Sender) TrySend(msg []byte) (bool, error) {
	if s == nil || s.mesh == nil {
		return false, fault.Wrap("Sender.TrySend", fault.None, fault.Invalid("the sender is nil"))
	}
	if s.Quick(context.Background(), unsafe.Pointer(unsafe.SliceData(msg)), len(msg), false) == nil {
		return true, nil
	}
	if err := device.Refuse(msg, "a channel"); err != nil {
		return false, s.wrap("Sender.TrySend", err)
	}
	for !s.lock.Try() { // its holder is about to let go, unless it is blocked
		if s.blocked.Load() && !s.ref.Closed() {
			return false, nil
		}
		runtime.Gosched()
	}
	defer s.lock.Release()
	sent, err := s.trySend(msg)
	if !sent && err == nil && s.Remote { // credit may have come
		s.mesh.Locked(s.mesh.Listen)
		sent, err = s.trySend(msg)
	}
	return sent, s.wrap("Sender.TrySend", err)
}

func (s *Sender) trySend(msg []byte) (bool, error) {
	if err := s.prepare(len(msg)); err != nil {
		return false, err
	}
	if len(msg) <= s.wholeMax {
		if !s.ring.Fits(len(msg)) {
			if s.ring.Look(); !s.ring.Fits(len(msg)) {
				return false, nil
			}
		}
		s.put(ring.Whole, msg)
		s.sent(len(msg))
		return true, nil
	}
	route, size := s.pipe.route, s.inRing(len(msg))
	if most, _ := route.capacity(); len(msg) > most && size > s.ring.Size()-ring.Reserve && (s.ring.Size() >= s.fullSize || len(msg) > s.fullSize) {
		return false, fault.Invalid("%d bytes can never fit at once; use Send, or a larger Buffer", len(msg))
	}
	s.ring.Look()
	if !s.ring.Fits(beginSize) || size > s.ring.Room() && !s.reserveAll(len(msg)) {
		return false, nil
	}
	s.putBegin(len(msg))
	rest := msg
	for _, g := range s.grants {
		route.put(nil, s, g, rest) //nolint:staticcheck // with no context, it does not wait
		rest = rest[g.size:]
	}
	for s.grants = s.grants[:0]; len(rest) > 0; {
		rest = s.putPart(rest)
	}
	s.sent(len(msg))
	return true, nil
}

// reserveAll fills grants for a whole message of n bytes, or leaves it empty.
func (s *Sender) reserveAll(n int) bool {
	route := s.pipe.route
	_, piece := route.capacity()
	if ring.Span(beginSize)+(n+piece-1)/piece*ring.Span(refSize) > s.ring.Room() {
		return false
	}
	for n > 0 {
		g := route.reserve(s, min(n, piece), min(n, piece))
		if g.size == 0 {
			for _, g := range s.grants {
				route.cancel(s, g)
			}
			s.grants = s.grants[:0]
			return false
		}
		s.grants, n = append(s.grants, g), n-g.size
	}
	return true
}
