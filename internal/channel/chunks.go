package channel

import (
	"context"

	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// maxOutside is the most that one channel takes of its rank's pool.
const maxOutside = 1 << 20

// chunks is the part of a route that moves pieces through a pool in memory. Credit counts chunks. A sender that finds
// the pool empty streams through its own ring instead, so no channel waits for another.
type chunks struct{ pool func() *shm.Pool }

func (chunks) remote() bool { return false }

func (c chunks) capacity() (all, piece int) { return min(maxOutside, c.pool().Size), shm.ChunkSize }

func (c chunks) reserve(s *Sender, n, _ int) grant {
	if s.outside-s.pipe.returned.Load() >= maxOutside/shm.ChunkSize {
		return grant{}
	}
	at := c.pool().Get()
	if at == 0 {
		return grant{}
	}
	s.outside++
	return grant{at, min(n, shm.ChunkSize)}
}

func (c chunks) cancel(s *Sender, g grant) {
	s.outside--
	c.pool().Put(g.at)
}

func (c chunks) put(_ context.Context, s *Sender, g grant, rest []byte) {
	s.copier.Copy(shm.At[[shm.ChunkSize]byte](c.pool().Segment, g.at)[:], rest)
	s.put(ring.Ref, g.record())
}

// read copies a piece out of its chunk, which the caller gives back.
func (c chunks) read(rd *reader, at uint64, dst []byte) error {
	chunk, err := c.pool().Bytes(at, len(dst))
	copy(dst, chunk)
	rd.returned.Add(1)
	return err
}

// putUnread gives back the chunks of a channel whose ends have both closed, and those that nobody uses to the system.
func (c chunks) putUnread(p *pipe) {
	used := p.returned.Load() != 0
	for at := range p.unread {
		if kind, _ := at.Peek(); kind == ring.Ref {
			c.pool().Put(grantAt(at).at)
			used = true
		}
	}
	if used {
		c.pool().Trim()
	}
}
