package mesh

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
)

// Between hosts, a chunk record names one of the link's bodies: its tag, and its length. A long one moves from
// the sender's own buffer straight into the receiver's. If no Recv claims it in time, it spills onto the heap,
// so a Send waits for the receiver's rank but not for the receiver.
//
// The sender's rank bounds that as it does its pool: by what it has lent, and has not been repaid in credit.
const (
	maxBody = 1 << 20
	// maxLent is two bodies, so that a stream does not stop for credit.
	maxLent = 2 * maxBody
	// copyLimit is the length up to which a body is copied, to spare its Send the wait.
	copyLimit = 64 << 10
	patience  = 50 * time.Microsecond
)

// body is a piece of a message on its way. The mesh's mu guards it.
type body struct {
	op      transport.Op
	from    *remote
	tag     int
	size    int
	arrived time.Duration
	started bool
	copied  []byte // if it is not in the program's buffer
	dropped bool   // nobody wants it any more
	wake    progress.Signal
	ended   atomic.Bool
}

// bodies is a mesh's part in them.
type bodies struct {
	lent    int     // to all channels
	waiting []*body // for a Recv to claim them
	spares  []*body
	buffers [64][][]byte // by class
	kept    int          // their size
}

// charge is what a body of n bytes counts for.
func charge(n int) uint32 { return uint32(max(n, chunkSize)) }

func (m *Mesh) newBody() *body {
	if last := len(m.spares) - 1; last >= 0 {
		b := m.spares[last]
		m.spares = m.spares[:last]
		return b
	}
	b := new(body)
	b.op.Ended = func() {
		if b.ended.Store(true); b.dropped {
			m.recycle(b)
		} else {
			b.wake.Wake()
		}
	}
	return b
}

func (m *Mesh) recycle(b *body) {
	if b.op.Err != nil { // the network may yet touch it
		return
	}
	if size := cap(b.copied); size > 0 && m.kept+size <= maxPool {
		m.kept += size
		m.buffers[class(size)] = append(m.buffers[class(size)], b.copied)
	}
	b.started, b.copied, b.dropped, b.wake = false, nil, false, nil
	b.ended.Store(false)
	m.spares = append(m.spares, b)
}

// drop lets a body go, once it has ended.
func (m *Mesh) drop(b *body) {
	if b.dropped = true; b.ended.Load() {
		m.recycle(b)
	}
}

func (m *Mesh) buffer(n int) []byte {
	c := class(int(charge(n)))
	last := len(m.buffers[c]) - 1
	if last < 0 {
		return make([]byte, n, 1<<c)
	}
	buf := m.buffers[c][last]
	m.buffers[c], m.kept = slices.Delete(m.buffers[c], last, last+1), m.kept-cap(buf)
	return buf[:n]
}

// lend returns how many of the next n bytes may go as a body, from least up, or 0, and charges for them. mu is not held.
func (m *Mesh) lend(mr *mirror, n, least int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	left := min(maxLent-int(mr.lent-mr.chunksDone.Load()), maxPool-m.lent, maxBody)
	if left < int(charge(least)) || mr.flags.Load()&refused != 0 {
		return 0
	}
	n = min(n, left)
	mr.lent += charge(n)
	m.lent += int(charge(n))
	return n
}

// unlend takes back a loan that was not used. mu is not held.
func (m *Mesh) unlend(mr *mirror, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if mr.flags.Load()&refused == 0 {
		mr.lent -= charge(n)
		m.lent -= int(charge(n))
	}
}

// repay notes how much of what a channel has borrowed is no longer in use.
func (m *Mesh) repay(mr *mirror, taken uint32) {
	m.lent -= int(taken - mr.chunksDone.Swap(taken))
	if mr.ended && taken == mr.lent {
		delete(mr.remote.out, mr.number)
	}
}

// putBody sends a piece that has been lent. Unless it makes a copy, it waits until the piece has left, or until
// the Send has to fail.
func (s *Sender) putBody(ctx context.Context, piece []byte, mayWait bool) {
	m, mr := s.mesh, s.ring.mirror
	m.mu.Lock()
	b, tag := m.newBody(), mr.remote.NextTag()
	s.write(chunk, chunkRecord(uint64(tag), len(piece)))
	m.list(mr)
	m.catchUp(mr.remote, false)
	if mayWait = mayWait && len(piece) > copyLimit; !mayWait {
		b.copied = m.buffer(len(piece))
		copy(b.copied, piece)
		piece = b.copied
	}
	b.wake = s.wake
	if mr.remote.Offer(&b.op, tag, piece); mayWait && !b.ended.Load() {
		m.mu.Unlock()
		s.blocked.Store(true)
		// If ctx ends, the next piece finds that out.
		_ = m.await(ctx, &s.waiter, true, len(piece), func() bool { return b.ended.Load() || s.closed.Load() }, func(bool) {})
		s.blocked.Store(false)
		m.mu.Lock()
	}
	if !b.ended.Load() {
		m.link.Hold()
	}
	m.drop(b)
	m.mu.Unlock()
}

// expect notes a body that a record names, and reports whether that made sense.
func (m *Mesh) expect(mr *mirror, ref []byte) bool {
	if len(ref) != chunkRef {
		return false
	}
	b := m.newBody()
	b.from, b.arrived = mr.remote, progress.Now()
	b.tag, b.size = int(binary.LittleEndian.Uint64(ref)), int(binary.LittleEndian.Uint32(ref[8:]))
	if b.size < 1 || b.size > maxBody {
		return false
	}
	if b.dropped = mr.ended; !b.dropped {
		mr.bodies = append(mr.bodies, b)
	}
	if m.waiting = append(m.waiting, b); m.closed {
		m.spill()
	}
	return true
}

// spill receives onto the heap the bodies that have waited long enough.
func (m *Mesh) spill() {
	for len(m.waiting) > 0 && (m.closed || progress.Now()-m.waiting[0].arrived > patience) {
		b := m.waiting[0]
		m.waiting = slices.Delete(m.waiting, 0, 1)
		b.started, b.copied = true, m.buffer(b.size)
		b.from.Take(&b.op, b.tag, b.copied)
	}
}

// takeBody fills dst with the oldest body. It fails only if the peer is lost.
func (rd *reader) takeBody(dst []byte) error {
	m, mr := rd.mesh, rd.mirror
	m.mu.Lock()
	b := mr.bodies[0]
	mr.bodies, b.wake = slices.Delete(mr.bodies, 0, 1), rd.waiter.wake
	if !b.started {
		m.waiting = slices.DeleteFunc(m.waiting, func(other *body) bool { return other == b })
		b.from.Take(&b.op, b.tag, dst)
	}
	if mr.owed() >= maxBody/4 { // while the sender is busy with this one
		m.catchUp(mr.remote, true)
	}
	m.mu.Unlock()
	_ = m.await(context.Background(), rd.waiter, true, len(dst), b.ended.Load, func(bool) {}) // fails only when the context ends
	err := b.op.Err
	if err == nil {
		copy(dst, b.copied)
	}
	rd.chunksDone.Add(charge(len(dst)))
	m.mu.Lock()
	m.recycle(b)
	m.mu.Unlock()
	return err
}
