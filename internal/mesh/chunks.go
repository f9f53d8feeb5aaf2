package mesh

import "sync"

const (
	chunkSize = 32 << 10
	// maxPool is the most that a rank's pool grows to, and maxBorrowed the most that one channel takes of it.
	maxPool     = 8 << 20
	maxBorrowed = 1 << 20
)

// chunks is a receiver's view of the pool from which a sender borrows for long messages.
type chunks struct {
	mem      []byte
	returned *stack
}

func (c *chunks) giveBack(offset uint64) { c.returned.push(c.mem, offset) }

// pool is the sender's view. A sender that finds it empty streams through its own ring instead, so no
// channel waits for another.
type pool struct {
	chunks
	size   int
	commit func(offset, n int) error // nil on the Go heap

	mu        sync.Mutex // guards the rest
	free      []uint64
	next, end uint64 // the range that has never been lent
}

func newPool(c chunks, start uint64, size int, commit func(offset, n int) error) *pool {
	return &pool{
		chunks: c, size: size, commit: commit,
		free: make([]uint64, 0, size/chunkSize), next: start, end: start + uint64(size),
	}
}

// borrow returns the offset of a chunk, or 0 if there is none.
func (p *pool) borrow() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		p.free = p.returned.take(p.mem, p.free)
	}
	if last := len(p.free) - 1; last >= 0 {
		offset := p.free[last]
		p.free = p.free[:last]
		return offset
	}
	if p.next == p.end || p.commit != nil && p.commit(int(p.next), chunkSize) != nil {
		return 0
	}
	p.next += chunkSize
	return p.next - chunkSize
}
