// Package mesh implements rma's channels without their type parameter.
//
// The ranks of a host share one sparse segment. It starts with a post for each rank, and then has each
// rank's chunk pool and arena. A sender takes a ring from its own arena and announces it at the receiver's
// post; after that, messages move through the ring alone. Rings to other hosts are mirrored over a link.
package mesh

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport/shm"
	"github.com/weft-hpc/weft/internal/transport"
)

// aloof keeps the poller off the cores of a busy program. No message waits for it: one who parks hurries it.
const aloof = 16 * time.Millisecond

// Mesh is one rank's part in a mesh.
type Mesh struct {
	rank, size int
	file       *shm.File // nil if the rank is alone on its host
	neighbours map[int]*neighbour
	own        *post
	pool       *pool
	selfPool   func() *pool
	stopping   atomic.Bool
	stopped    chan struct{}
	closeOnce  sync.Once
	link       *transport.Link // nil if shared memory reaches every rank
	hosts      []int32         // then too; otherwise, by rank, the first rank that it shares memory with
	room       int             // the least shared memory that any host has for each of its ranks, up to 1 GiB
	holding    atomic.Bool     // a stream has records to send

	mu         progress.Mutex // guards the rest, the link, and each Receiver's intake
	closed     bool
	arena      arena
	rings      map[uint64]*ring // those in the segment that have an end here, by offset
	departures uint32
	scratch    []uint64
	remotes    map[int]*remote
	behind     []*remote // those for which a mirror has something
	ports
	bodies
	rosters
	mailroom
}

var (
	errMeshClosed = fault.Closed("mesh")
	errNilMesh    = fault.Invalid("the mesh is nil")
)

var open struct {
	sync.Mutex
	meshes []*Mesh
}

// New makes a mesh, as one collective on c.
func New(c *engine.Comm, t transport.Transport) (*Mesh, error) {
	m := &Mesh{rank: c.Rank(), size: c.Size(), room: 1 << 30, rings: map[uint64]*ring{}, remotes: map[int]*remote{}, ports: newPorts()}
	m.rosters = rosters{map[teamKey]*Board{}, map[int]*Board{}, map[teamName]uint64{}}
	m.early = map[teamKey][]letter{}
	m.selfPool = sync.OnceValue(func() *pool {
		const start, size = 64, 2 * maxBorrowed // 0 is not an offset
		return newPool(chunks{make([]byte, start+size), new(stack)}, start, size, nil)
	})
	err := c.Collective("NewMesh", func() error {
		if err := m.join(c, t); err != nil {
			return err
		}
		if m.file != nil {
			m.stopped = make(chan struct{})
			go m.attend()
		}
		open.Lock()
		defer open.Unlock()
		open.meshes = append(open.meshes, m)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// join reaches the ranks of this host through shared memory, and any others through a link.
func (m *Mesh) join(c *engine.Comm, t transport.Transport) error {
	host, err := c.Private(true)
	if err != nil {
		return err
	}
	err = engine.Agree(c, errors.Join(m.share(host), host.Close()))
	if err == nil && max(len(m.neighbours), 1) < m.size {
		err = m.survey(c)
	}
	if err == nil && m.hosts != nil {
		var own *engine.Comm
		if own, err = c.Private(false); err == nil {
			if m.link, err = transport.Open(own.Group(), t, &m.mu, m); err == nil {
				m.link.Start(aloof)
				return nil
			}
		}
		err = errors.Join(err, own.Close())
	}
	if err != nil && m.file != nil {
		return errors.Join(err, m.file.Close())
	}
	return err
}

// survey learns each rank's host, and the least room of any.
func (m *Mesh) survey(c *engine.Comm) error {
	type place struct{ host, room int32 }
	own := place{int32(m.rank), int32(m.room)}
	for rank := range m.neighbours {
		own.host = min(own.host, int32(rank))
	}
	places, err := engine.Allgather(c, own)
	m.hosts = make([]int32, len(places))
	for rank, p := range places {
		m.hosts[rank], m.room = p.host, min(m.room, int(p.room))
	}
	return err
}

// far reports whether a rank, or for anyPeer any rank, is reached through the link.
func (m *Mesh) far(rank int) bool {
	return m.link != nil && rank != m.rank && m.neighbours[rank] == nil
}

// enter locks the mesh, unless it is closed or there is none.
func (m *Mesh) enter() error {
	if m == nil || m.size == 0 {
		return errNilMesh
	}
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return errMeshClosed
	}
	return nil
}

// Close closes every end, and tells the other ranks. It waits for none of them.
func (m *Mesh) Close() (err error) {
	if m != nil && m.size > 0 {
		m.closeOnce.Do(func() { err = fault.Wrap("Mesh.Close", fault.None, m.close()) })
	}
	return err
}

func (m *Mesh) close() error {
	m.mu.Lock()
	m.closed = true
	senders, receivers := m.ends()
	boards := slices.Collect(maps.Values(m.teams))
	m.mu.Unlock()
	for _, b := range boards {
		b.stop()
	}
	for _, s := range senders {
		s.Close()
	}
	for _, r := range receivers {
		r.Close()
	}
	open.Lock()
	open.meshes = slices.DeleteFunc(open.meshes, func(other *Mesh) bool { return other == m })
	open.Unlock()
	if m.link != nil {
		m.locked(m.link.Close)
	}
	if m.file == nil {
		return nil
	}

	m.stopping.Store(true)
	m.own.bell.Ring()
	<-m.stopped
	m.own.left.Store(true)
	for _, n := range m.neighbours {
		n.departures.Add(1)
		n.bell.Ring()
	}
	return m.file.Close()
}

// CloseAll closes the meshes that the program has left open.
func CloseAll() (err error) {
	open.Lock()
	meshes := slices.Clone(open.meshes)
	open.Unlock()
	for _, m := range meshes {
		err = errors.Join(err, m.Close())
	}
	return err
}
