package mesh

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

const nodeSize = uint64(unsafe.Sizeof(node{}))

// wakeIfParked wakes the end on one side of r if it has parked. The caller has just published something.
func (m *Mesh) wakeIfParked(r *ring, s side) {
	if r.flags.Load()&(1<<s) != 0 {
		m.wakeParked(r, s)
	}
}

func (m *Mesh) wakeParked(r *ring, s side) {
	if r.flags.And(^(1<<s))&(1<<s) != 0 {
		m.notify(r, s)
	}
}

// notify queues r at the post of the rank on one side of it, and rings that rank's bell.
func (m *Mesh) notify(r *ring, s side) {
	if r.mirror != nil && r.mirror.plays == s {
		m.rouse(r.mirror)
		return
	}
	if r.offset == 0 {
		r.signal(s)
		return
	}
	if r.nodes[s].queued.CompareAndSwap(0, 1) {
		r.refs.Add(1)
		peer := m.neighbours[r.peer]
		peer.ready.push(m.file.Mem, r.offset+uint64(s)*nodeSize)
		peer.bell.Ring()
	}
}

// unref drops one reference to r. The last gives it back to the sender's rank.
func (m *Mesh) unref(r *ring) {
	if r.offset != 0 {
		m.unrefShared(r.header, r.offset)
	} else if r.refs.Add(-1) == 0 {
		r.returnUnread()
	}
}

func (m *Mesh) unrefShared(h *header, offset uint64) {
	if owner := m.neighbours[int(h.from)]; h.refs.Add(-1) == 0 {
		owner.rings.push(m.file.Mem, offset)
	}
}

// reclaim frees the rings that have been given back. mu is held.
func (m *Mesh) reclaim() {
	m.scratch = m.own.rings.take(m.file.Mem, m.scratch[:0])
	for _, offset := range m.scratch {
		r := m.view(offset, m.rank)
		r.returnUnread()
		m.arena.release(offset, headerSize+len(r.data))
	}
}

// view returns a view of the ring at an offset, which the given rank owns.
func (m *Mesh) view(offset uint64, owner int) *ring {
	size := headerSize + uint64(at[header](m.file.Mem, offset).size)
	return newRing(m.file.Mem[offset:offset+size], offset, owner, &m.neighbours[owner].pool)
}

// answer deals with everything at this rank's post. mu is held.
func (m *Mesh) answer() {
	if m.file == nil {
		return
	}
	// A rank announces its rings before it leaves, so who has left is read first.
	var gone []int
	if departures := m.own.departures.Load(); departures != m.departures {
		m.departures = departures
		for rank, n := range m.neighbours {
			if n.left.Load() {
				gone = append(gone, rank)
			}
		}
	}

	m.scratch = m.own.ready.take(m.file.Mem, m.scratch[:0])
	for _, item := range slices.Backward(m.scratch) {
		if item%nodeSize == letterMark {
			m.openLetter(item - letterMark)
			continue
		}
		offset, s := item&^(headerSize-1), side(item%headerSize/nodeSize)
		h := at[header](m.file.Mem, offset)
		h.nodes[s].queued.Store(0)
		if r := m.rings[offset]; r != nil {
			r.signal(s)
		} else if s == receiving && h.flags.Or(announced)&announced == 0 {
			r = m.view(offset, int(h.from))
			m.rings[offset] = r
			m.offer(r)
		}
		m.unrefShared(h, offset)
	}
	for _, rank := range gone {
		m.departed(rank, fault.ErrPeerClosed)
	}
	if !m.own.rings.empty() {
		m.reclaim()
	}
}

// attend answers the doorbell until the mesh closes. It is the one goroutine of a mesh that holds a thread.
func (m *Mesh) attend() {
	defer close(m.stopped)
	for {
		m.mu.Lock()
		m.answer()
		seen := m.departures
		m.mu.Unlock()
		runtime.Gosched() // lets those that were woken run on this processor

		m.own.bell.Arm()
		switch {
		case m.stopping.Load():
			return
		case m.own.ready.empty() && m.own.departures.Load() == seen:
			m.own.bell.Sleep(0)
		default:
			m.own.bell.Disarm()
		}
	}
}

func (m *Mesh) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// listen deals with all that has come, from this host and from others. mu is held.
func (m *Mesh) listen() {
	if m.answer(); m.link != nil {
		m.link.Drain(false)
	}
}

func (r *ring) setParked(s side, parked bool) {
	if parked {
		r.flags.Or(1 << s)
	} else if r.flags.Load()&(1<<s) != 0 {
		r.flags.And(^(1 << s))
	}
}
