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

func (c chunks) reserve(s *Sender, n, least int) grant {
	if s.outside-s.pipe.returned.Load() >= maxOutside/shm.ChunkSize {
		return grant{}
	}
	at := c.pool().Get(shm.ChunkSize, least == n) // or else the message can stream through the ring
	if at == 0 {
		return grant{}
	}
	s.outside++
	return grant{at, min(n, shm.ChunkSize)}
}

func (c chunks) cancel(s *Sender, g grant) {
	s.outside -= chunksIn(g.size)
	c.pool().Put(g.at)
}

// chunksIn returns the credit that a piece of n bytes takes.
func chunksIn(n int) uint32 { return uint32(shm.Slot(n) / shm.ChunkSize) }

// reserveBlock lets a channel go beyond maxOutside for three blocks: one that is filled, one that is read, and one
// between them, so that neither end waits for the other's delays.
func (c chunks) reserveBlock(s *Sender, n int) (g grant, block []byte, later bool) {
	if n > shm.MaxBlock || shm.Slot(n) > c.pool().Size {
		return grant{}, nil, false
	}
	taken, need := s.outside-s.pipe.returned.Load(), chunksIn(n)
	if taken+need > max(maxOutside/shm.ChunkSize, 3*need) {
		return grant{}, nil, true
	}
	at := c.pool().Get(n, false)
	if at == 0 { // a channel that has had its share waits for its own blocks, and any other copies
		return grant{}, nil, taken >= maxOutside/shm.ChunkSize
	}
	s.outside += need
	block, _ = c.pool().Block(at, n) // this rank has mapped its own blocks
	return grant{at, n}, block, false
}

func (c chunks) inPlace(g grant) []byte {
	block, _ := c.pool().Block(g.at, g.size) // take then reports the error
	return block
}

func (c chunks) put(_ context.Context, s *Sender, g grant, rest []byte) {
	s.copier.Copy(shm.At[[shm.ChunkSize]byte](c.pool().Segment, g.at)[:], rest)
	s.put(ring.Ref, g.record())
}

func (c chunks) take(rd *reader, at uint64, dst []byte, _ bool) (bool, error) {
	piece, err := c.pool().Block(at, len(dst))
	if err == nil {
		copy(dst, piece)
		rd.route.giveBack(rd.pipe, grant{at, len(dst)})
	}
	return err == nil, err
}

func (chunks) fetch(*reader) bool { return true }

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
