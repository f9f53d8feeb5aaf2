package channel

import (
	"github.com/weft-hpc/weft/internal/transport/shm"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file is what a mesh offers to the one layer above it that has a protocol of its own, which is teams: ordered
// control messages to any rank, and the host's shared memory.

// Service is that layer's state in one mesh.
type Service interface {
	// Control takes a control message, which is aligned to 8 bytes and valid until it returns. The mesh is locked.
	Control(from int, message []byte)
	// Departed says that a rank has closed its mesh, or has been lost. The mesh is locked.
	Departed(rank int, cause error)
	// Close is called as the mesh closes, which is not locked.
	Close()
}

// Service returns the mesh's.
func (m *Mesh) Service() Service { return m.service }

// Size returns the number of the mesh's ranks.
func (m *Mesh) Size() (int, error) {
	if m == nil || m.size == 0 {
		return 0, errNilMesh
	}
	return m.size, nil
}

// Rank returns this process's.
func (m *Mesh) Rank() int { return m.rank }

// Meeting returns what the meetings of teams are named after. It is nil outside check mode.
func (m *Mesh) Meeting() *watch.Meeting { return m.meeting }

// Room returns how much shared memory every rank can count on. It is the same on all.
func (m *Mesh) Room() int { return m.room }

// Host returns a number that ranks have in common if they share memory.
func (m *Mesh) Host(rank int) int {
	if m.hosts == nil {
		return 0
	}
	return int(m.hosts[rank])
}

// Memory returns this rank's part in its host's shared memory, or nil.
func (m *Mesh) Memory() *shm.Host { return m.host }

// Remote reports whether a rank is reached through the network.
func (m *Mesh) Remote(rank int) bool { return m.routeTo(rank).remote() }

// The mesh is locked in the calls below.

// Closed reports whether the mesh is closing, or has closed.
func (m *Mesh) Closed() bool { return m.ref.Closed() }

// Gone returns why a rank will send no more, or nil.
func (m *Mesh) Gone(rank int) error { return m.gone[rank] }

// Send sends another rank's Service a message of two parts. On this host, it may have shm.MaxMessage bytes, and
// takes the slot in *spare, if there is one, when memory has run out. Between hosts, it leaves with the next Flush.
func (m *Mesh) Send(rank int, head, rest []byte, spare *uint64) error {
	if m.Remote(rank) {
		room := m.network.peer(rank).write(recordControl, 0, len(head)+len(rest))
		copy(room[copy(room, head):], rest)
		return nil
	}
	slot, err := m.host.NewMessage()
	if err != nil {
		if spare == nil || *spare == 0 {
			return err
		}
		slot, *spare = *spare, 0
	}
	m.host.Send(rank, slot, head, rest)
	return nil
}

// Flush sends what Send has left for a rank.
func (m *Mesh) Flush(rank int) {
	if m.Remote(rank) {
		m.network.peer(rank).Flush()
	}
}

// FrameRoom returns the length of the longest message to a remote rank that fits its frame, which is at least least.
func (m *Mesh) FrameRoom(rank, least int) int {
	p := m.network.peer(rank)
	if p.Room() < recordSize+least {
		p.Seal()
	}
	return p.Room() - recordSize
}
