// Package channel implements rma's meshes and channels, without their type parameter. It makes no call to MPI.
//
// A channel is a ring, which its Sender writes and its Receiver reads. The two ends never ask where the other is. All
// that depends on that is behind the route interface, which self.go, shared.go and network.go implement. pairing.go
// brings each new ring together with its receiver.
package channel

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/transport/shm"
	"github.com/weft-hpc/weft/internal/watch"
)

// idleInterval is how seldom the poller may run while the program polls by itself. No message waits for it, since a
// goroutine that parks wakes it.
const idleInterval = 16 * time.Millisecond

// Mesh is one rank's part in a mesh.
type Mesh struct {
	rank, size   int
	host         *shm.Host       // nil if no other rank shares memory with this one
	link         *transport.Link // nil if shared memory reaches every rank
	hosts        []int32         // nil then too; otherwise, by rank, the first rank that it shares memory with
	room         int             // the least shared memory that any host has for each of its ranks, up to 1 GiB
	meeting      *watch.Meeting  // in check mode; it only names the mesh and its ranks
	stopWatching func()          // for the ranks that die
	service      Service
	ref          handle.Ref

	// The routes. mu guards their state.
	self    selfRoute
	shared  sharedRoute
	network networkRoute

	holding atomic.Bool // a stream has records that the link has yet to send

	mu progress.Mutex // guards the rest, the link, the service, and the fields of other types that say so
	pairing
}

var (
	errMeshClosed = fault.Closed("mesh")
	errNilMesh    = fault.Invalid("the mesh is nil")
)

// Meshes close before windows: that waits for nobody, and other ranks may need their io.EOF before they close a window.
func init() {
	handle.AtFinalize(handle.Meshes, func(open []*Mesh) (err error) {
		for _, m := range open {
			err = errors.Join(err, m.Close())
		}
		return err
	})
}

// NewMesh makes a mesh. It is collective over g. t reaches the ranks that shared memory does not.
func NewMesh(g bootstrap.Group, t transport.Transport, service func(*Mesh) Service) (m *Mesh, err error) {
	m = &Mesh{rank: g.Rank(), size: g.Size(), room: 1 << 30, pairing: newPairing()}
	m.self, m.shared, m.network = newSelfRoute(m), sharedRoute{Mesh: m, pipes: map[uint64]*pipe{}}, networkRoute{Mesh: m, peers: map[int]*peer{}}
	m.service = service(m)
	if m.host, err = shm.Join(g); err != nil {
		return nil, err
	}
	neighbours := m.host.Ranks()
	if m.host != nil {
		m.shared.pool = func() *shm.Pool { return m.host.Pool }
		m.room = min(m.room, m.host.Space/len(neighbours))
	}
	if err = m.introduce(g); err == nil && max(len(neighbours), 1) < m.size {
		err = m.connect(g, t, slices.Min(append(neighbours, m.rank)))
	}
	switch {
	case err != nil && m.host != nil:
		return nil, errors.Join(err, m.host.Close())
	case err != nil:
		return nil, err
	case m.host != nil:
		m.host.Attend(func() { m.Locked(m.shared.receive) })
	}
	m.stopWatching = g.OnDeath(m.died)
	handle.Add(m)
	return m, nil
}

// introduce gives the mesh a name, and learns who its ranks are in the world, if the deadlock detector may ask.
func (m *Mesh) introduce(g bootstrap.Group) error {
	if !finding.On() || !g.OneJob() {
		return nil
	}
	type member struct{ rank, name int }
	members, err := bootstrap.Allgather(g, member{fault.Rank(), rand.Int()})
	m.meeting = &watch.Meeting{ID: int64(members[0].name)}
	for _, other := range members {
		m.meeting.Ranks = append(m.meeting.Ranks, other.rank)
	}
	return err
}

// connect learns each rank's host and the least room of any, and opens the link.
func (m *Mesh) connect(g bootstrap.Group, t transport.Transport, firstOnHost int) error {
	type place struct{ host, room int32 }
	places, err := bootstrap.Allgather(g, place{int32(firstOnHost), int32(m.room)})
	if err != nil {
		return err
	}
	m.hosts = make([]int32, len(places))
	for rank, p := range places {
		m.hosts[rank], m.room = p.host, min(m.room, int(p.room))
	}
	own, err := g.Dup()
	if err != nil {
		return err
	}
	if m.link, err = transport.Open(own, t, &m.mu, &m.network); err != nil {
		return errors.Join(err, own.Close())
	}
	m.link.Start(idleInterval)
	return nil
}

// died fails all that waits for a rank of this host. The link sees to the others.
func (m *Mesh) died(rank int, cause error) {
	if m.Enter() != nil {
		return
	}
	defer m.Leave()
	if m.host.Reaches(rank) {
		m.shared.receive() // what it has sent is still delivered
		m.shared.Departed(rank, cause)
	}
}

// routeTo returns the route to a rank.
func (m *Mesh) routeTo(rank int) route {
	switch {
	case rank == m.rank:
		return &m.self
	case m.host.Reaches(rank):
		return &m.shared
	}
	return &m.network
}

// Enter locks the mesh, unless it is closed or there is none.
func (m *Mesh) Enter() error {
	if m == nil || m.size == 0 {
		return errNilMesh
	}
	m.mu.Lock()
	if m.ref.Closed() {
		m.mu.Unlock()
		return errMeshClosed
	}
	return nil
}

// Leave undoes Enter.
func (m *Mesh) Leave() { m.mu.Unlock() }

// Locked calls f with the mesh locked, even if it is closed.
func (m *Mesh) Locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// Listen deals with all that has come, from this host and from others. The mesh is locked.
func (m *Mesh) Listen() {
	if m.shared.receive(); m.link != nil {
		m.link.Drain(false)
	}
}

// Close closes every end, and tells the other ranks. It waits for none of them.
func (m *Mesh) Close() (err error) {
	if m != nil && m.size > 0 {
		m.ref.CloseAndFree(func() { err = fault.Wrap("Mesh.Close", fault.None, m.close()) })
	}
	return err
}

func (m *Mesh) close() error {
	handle.Remove(m)
	m.stopWatching()
	m.mu.Lock()
	senders, bindings := slices.Collect(maps.Values(m.senders)), slices.Collect(maps.Values(m.bindings))
	m.mu.Unlock()
	m.service.Close()
	for _, s := range senders {
		s.Close()
	}
	for _, b := range bindings {
		b.receiver.Close()
	}
	m.Locked(func() {
		if m.refuseUnclaimed(); m.link != nil {
			m.link.Close()
		}
	})
	if m.host == nil {
		return nil
	}
	return m.host.Close()
}
