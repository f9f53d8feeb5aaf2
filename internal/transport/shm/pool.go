package shm

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/handle"
)

// ChunkSize is the size of the chunks in which long messages move.
const ChunkSize = 32 << 10

// MaxPool is the most that a rank's pool grows to.
const MaxPool = 8 << 20

// Pool is the chunks that a rank's senders share. They fill them, and the receivers give them back.
type Pool struct {
	*Arena
	Size     int // the most that it grows to
	returned *stack

	mu        sync.Mutex
	free      handle.Spares[uint64]
	allocated int
}

// PrivatePool returns a pool on Go's heap, for a rank's messages to itself.
func PrivatePool(size int) *Pool {
	s := new(Segment)
	_ = s.mapWindow(0) // which cannot fail on the heap
	At[atomic.Uint64](s, 0).Store(extent)
	return &Pool{Arena: &Arena{Segment: s, pages: map[uint64]int{}}, Size: size, returned: new(stack)}
}

// Get returns the offset of a chunk, or 0 if there is none.
func (p *Pool) Get() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		p.free, _ = p.returned.take(p.Segment, p.free) // this rank has mapped its own chunks
	}
	if offset, ok := p.free.Take(); ok {
		return offset
	}
	if p.allocated+ChunkSize > p.Size {
		return 0
	}
	offset, err := p.Alloc(ChunkSize, ChunkSize)
	if err == nil {
		p.allocated += ChunkSize
	}
	return offset
}

// Put gives a chunk back.
func (p *Pool) Put(offset uint64) { p.returned.push(p.Segment, offset) }

// Trim gives the chunks that are not in use back to the system.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free, _ = p.returned.take(p.Segment, p.free) // as in Get
	for _, offset := range p.free {
		p.Free(offset, ChunkSize)
	}
	p.free, p.allocated = p.free[:0], p.allocated-len(p.free)*ChunkSize
}
