package channel

import (
	"context"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// Between hosts, a Ref record names a rendezvous payload of the link's, by its tag. A long one moves from the sender's
// own buffer straight into the receiver's. If no Recv claims it in time, it spills onto the heap, so a Send waits for
// the receiver's rank but not for the receiver. Credit, which counts bytes here, bounds what spills.
const (
	maxPayload = 1 << 20
	// maxPending is two payloads, so that a stream does not stop for credit.
	maxPending = 2 * maxPayload
	// copyLimit is the length up to which a payload is copied, to spare its Send the wait.
	copyLimit  = 64 << 10
	spillAfter = 50 * time.Microsecond
)

// payload is a piece of a message on its way. The mesh's mu guards it.
type payload struct {
	op      transport.Op
	of      *proxy
	tag     int
	size    int
	arrived time.Duration
	started bool
	copied  []byte // if it is not in the program's buffer
	dropped bool   // nobody wants it any more
	ended   atomic.Bool
}

// payloads is the network route's state for them.
type payloads struct {
	outside   int        // the credit that all channels have taken
	unclaimed []*payload // by a Recv
	spares    handle.Spares[*payload]
	buffers   [21]handle.Spares[[]byte] // by the logarithm of their size
	kept      int                       // the bytes in those
}

// charge is the credit that a payload of n bytes takes.
func charge(n int) uint32 { return uint32(max(n, shm.ChunkSize)) }

func class(n int) int { return bits.Len32(charge(n) - 1) }

func (r *networkRoute) newPayload(of *proxy) *payload {
	if b, ok := r.spares.Take(); ok {
		b.of = of
		return b
	}
	b := &payload{of: of}
	b.op.Ended = func() {
		if b.ended.Store(true); b.dropped {
			r.recycle(b)
		} else {
			b.of.signal(1 - b.of.plays)
		}
	}
	return b
}

func (r *networkRoute) recycle(b *payload) {
	if b.op.Err != nil { // the network may yet touch it
		return
	}
	if size := cap(b.copied); size > 0 && r.kept+size <= shm.MaxPool {
		r.kept += size
		r.buffers[class(size)].Put(b.copied)
	}
	b.of, b.started, b.copied, b.dropped = nil, false, nil, false
	b.ended.Store(false)
	r.spares.Put(b)
}

// drop lets a payload go, once it has ended.
func (r *networkRoute) drop(b *payload) {
	if b.dropped = true; b.ended.Load() {
		r.recycle(b)
	}
}

func (r *networkRoute) buffer(n int) []byte {
	buf, ok := r.buffers[class(n)].Take()
	if !ok {
		return make([]byte, n, 1<<class(n))
	}
	r.kept -= cap(buf)
	return buf[:n]
}

func (*networkRoute) capacity() (all, piece int) { return maxPayload, maxPayload }

// The two ends share no memory, so no piece is in a block.
func (*networkRoute) reserveBlock(*Sender, int) (grant, []byte, bool) { return grant{}, nil, false }
func (*networkRoute) inPlace(grant) []byte                            { return nil }
func (*networkRoute) giveBack(*pipe, grant)                           {}

func (r *networkRoute) reserve(s *Sender, n, least int) grant {
	r.mu.Lock()
	defer r.mu.Unlock()
	x := s.pipe.proxy
	if n > copyLimit && least < n {
		n -= ring.Word // a payload cannot be withdrawn, so the message ends only after that has left
	}
	if r.creditLeft(x) < min(n, maxPayload) { // a sender that never has to wait may not have polled for a while
		r.link.Drain(false)
	}
	left := r.creditLeft(x)
	if left < int(charge(least)) || x.flags.Load()&refused != 0 {
		return grant{}
	}
	n = min(n, left)
	x.outside += charge(n)
	r.outside += int(charge(n))
	return grant{size: n}
}

// creditLeft returns the length of the longest payload that a channel may send now.
func (r *networkRoute) creditLeft(x *proxy) int {
	return min(maxPending-int(x.outside-x.returned.Load()), shm.MaxPool-r.outside, maxPayload)
}

func (r *networkRoute) cancel(s *Sender, g grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if x := s.pipe.proxy; x.flags.Load()&refused == 0 {
		x.outside -= charge(g.size)
		r.outside -= int(charge(g.size))
	}
}

// credited notes how much of a channel's credit has come back.
func (r *networkRoute) credited(x *proxy, returned uint32) {
	r.outside -= int(returned - x.returned.Swap(returned))
	if x.ended && returned == x.outside {
		delete(x.to.out, x.number)
	}
}

func (r *networkRoute) put(ctx context.Context, s *Sender, g grant, rest []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x, piece := s.pipe.proxy, rest[:g.size]
	b, tag := r.newPayload(x), x.to.NextTag()
	s.ring.Write(ring.Ref, grant{uint64(tag), g.size}.record())
	r.list(x)
	r.catchUp(x.to, false)
	if ctx == nil || len(piece) <= copyLimit {
		b.copied = r.buffer(len(piece))
		copy(b.copied, piece)
		piece = b.copied
	}
	if x.to.Offer(&b.op, tag, piece); b.copied == nil && !b.ended.Load() {
		r.mu.Unlock()
		s.blocked.Store(true)
		// If ctx ends, the next piece finds that out.
		_ = r.Await(ctx, &s.Waiter, len(piece), func() bool { return b.ended.Load() || s.ref.Closed() }, func(bool) {})
		s.blocked.Store(false)
		r.mu.Lock()
	}
	if !b.ended.Load() {
		r.link.Hold()
	}
	r.drop(b)
}

// expect notes a payload that a Ref record names, and reports whether that made sense.
func (r *networkRoute) expect(x *proxy, ref []byte) bool {
	if len(ref) != refSize {
		return false
	}
	g := grantIn(ref)
	if g.size < 1 || g.size > maxPayload {
		return false
	}
	b := r.newPayload(x)
	b.tag, b.size, b.arrived = int(g.at), g.size, progress.Now()
	if b.dropped = x.ended; !b.dropped {
		x.payloads = append(x.payloads, b)
	}
	if r.unclaimed = append(r.unclaimed, b); r.ref.Closed() {
		r.spill()
	}
	return true
}

// spill receives onto the heap the payloads that have waited long enough.
func (r *networkRoute) spill() {
	for len(r.unclaimed) > 0 && (r.ref.Closed() || progress.Now()-r.unclaimed[0].arrived > spillAfter) {
		r.start(r.unclaimed[0], nil)
	}
}

// start starts to receive a payload into dst, or onto the heap if that is nil.
func (r *networkRoute) start(b *payload, dst []byte) {
	i := slices.Index(r.unclaimed, b)
	if r.unclaimed, b.started = slices.Delete(r.unclaimed, i, i+1), true; dst == nil {
		b.copied = r.buffer(b.size)
		dst = b.copied
	}
	b.of.to.Take(&b.op, b.tag, dst)
}

func (r *networkRoute) fetch(rd *reader) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := rd.proxy.payloads[0]
	if !b.started {
		r.start(b, nil)
	}
	rd.awaited = &b.ended
	return b.ended.Load()
}

// take fails only if the peer is lost.
func (r *networkRoute) take(rd *reader, _ uint64, dst []byte, direct bool) (bool, error) {
	r.mu.Lock()
	x := rd.proxy
	b := x.payloads[0]
	if direct = direct && !b.started; direct {
		r.start(b, dst)
	} else if !b.started {
		r.start(b, nil)
	}
	r.mu.Unlock()
	if direct {
		_ = r.Await(context.Background(), &rd.owner.Waiter, len(dst), b.ended.Load, func(bool) {}) // fails only when the context ends
	}
	if !b.ended.Load() {
		rd.awaited = &b.ended
		return false, nil
	}
	err := b.op.Err
	if rd.awaited = nil; err == nil {
		copy(dst, b.copied)
	}
	rd.returned.Add(charge(len(dst)))
	r.mu.Lock()
	defer r.mu.Unlock()
	x.payloads = slices.Delete(x.payloads, 0, 1)
	r.recycle(b)
	// The receiver is idle until the sender's next frame comes. Later, this credit would delay the next payload.
	if x.owed() >= maxPayload/4 {
		r.list(x)
		r.catchUp(x.to, true)
	}
	return err == nil, err
}
