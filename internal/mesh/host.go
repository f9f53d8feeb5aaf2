package mesh

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// A rank's share of the segment's addresses, and the most for a whole host.
const (
	maxShare   = 4 << 30
	maxSegment = 256 << 30
)

// post is where other ranks leave word for one rank.
type post struct {
	ready      stack // letters, and nodes of the rings that want attention
	bell       progress.Bell
	departures atomic.Uint32 // counts the ranks that have closed their mesh
	left       atomic.Bool   // this one has
	_          [108]byte
	rings      stack // of this rank, which both ends have finished with
	chunks     stack // likewise
	opened     stack // its letters that have been read
	_          [104]byte
}

// neighbour is a rank on this host.
type neighbour struct {
	*post
	pool chunks
}

// share maps the segment with the other ranks of the host. Its name exists only during this call.
func (m *Mesh) share(host *engine.Comm) error {
	if host.Size() == 1 {
		return nil
	}
	type member struct {
		rank, space int
		name        shm.Name
	}
	space, err := usableSpace()
	if err := engine.Agree(host, err); err != nil {
		return err
	}
	members, err := engine.Allgather(host, member{m.rank, space, shm.NewName()})
	if err != nil || slices.ContainsFunc(members, func(m member) bool { return m.space == 0 }) {
		return err
	}
	n, name, first := len(members), members[0].name, host.Rank() == 0
	postsSize := n * int(unsafe.Sizeof(post{}))
	start := (postsSize + discardFrom - 1) &^ (discardFrom - 1)
	share := min(maxShare, maxSegment/n) &^ (discardFrom - 1)
	size := start + n*share

	if first {
		if m.file, err = shm.Open(name, size, true); err == nil {
			err = m.file.Commit(0, postsSize)
		}
	}
	if err = engine.Agree(host, err); err == nil {
		if !first {
			m.file, err = shm.Open(name, size, false)
		}
		err = engine.Agree(host, err)
	}
	if first {
		if removeErr := name.Remove(); err == nil {
			err = removeErr
		}
	}
	if err != nil {
		return err
	}

	m.neighbours = map[int]*neighbour{}
	for i, member := range members {
		p := at[post](m.file.Mem, uint64(i)*uint64(unsafe.Sizeof(post{})))
		m.neighbours[member.rank] = &neighbour{p, chunks{m.file.Mem, &p.chunks}}
	}
	m.room = min(m.room, members[0].space/n)
	m.own = m.neighbours[m.rank].post
	mine := uint64(start + host.Rank()*share)
	// All the pools together take at most an eighth of the host's shared memory.
	poolSize := min(maxPool, members[0].space/8/n) / chunkSize * chunkSize
	m.pool = newPool(m.neighbours[m.rank].pool, mine, poolSize, m.file.Commit)
	m.arena = arena{file: m.file, next: mine + maxPool, end: mine + uint64(share)}
	return nil
}

// usableSpace returns the size of the host's shared memory, or 0 if the user has ruled it out.
func usableSpace() (int, error) {
	if on, err := setting.SharedMemory.Get(); !on {
		return 0, err
	}
	space, _, err := shm.Space()
	return space, err
}
