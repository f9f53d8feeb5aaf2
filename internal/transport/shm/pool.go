package shm

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/handle"
)

// ChunkSize is the size of the chunks in which long messages move.
const ChunkSize = 32 << 10

// MaxBlock is the size of the largest block, for a message that has to lie in one piece.
const MaxBlock = ChunkSize << TagMask

// MaxPool is the most that a rank's pool grows to.
const MaxPool = 8 << 20

// Pool is the chunks and larger blocks that a rank's senders share. They fill them, and the receivers give them back.
type Pool struct {
	*Arena
	Size     int // the most that it grows to
	returned *stack

	mu        sync.Mutex
	free      [TagMask + 1]handle.Spares[uint64] // by the logarithm of their size in chunks
	sorting   []uint64                           // scratch space for collect
	allocated int
}

// PrivatePool returns a pool on Go's heap, for a rank's messages to itself.
func PrivatePool(size int) *Pool {
	s := new(Segment)
	_ = s.mapWindow(0) // which cannot fail on the heap
	At[atomic.Uint64](s, 0).Store(extent)
	return &Pool{Arena: &Arena{Segment: s, pages: map[uint64]int{}}, Size: size, returned: new(stack)}
}

// Slot returns the size of the block that holds n bytes.
func Slot(n int) int { return ChunkSize << blockClass(n) }

func blockClass(n int) int { return class(max(n, ChunkSize)) - class(ChunkSize) }

// Get returns a block for n bytes, up to MaxBlock, or 0 if there is none. A block is known by its offset, plus the
// logarithm of its size in chunks. So a chunk is the smallest block. The pool grows into the [Reserve] only for a caller
// that has no other way to send.
func (p *Pool) Get(n int, noOtherWay bool) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, size := blockClass(n), Slot(n)
	if len(p.free[c]) == 0 {
		p.collect()
	}
	if block, ok := p.free[c].Take(); ok {
		return block
	}
	if !p.shrinkTo(p.Size-size) || p.file != nil && !noOtherWay && !Roomy(Reserve, size) {
		return 0
	}
	offset, err := p.Alloc(size, size)
	if err != nil {
		return 0
	}
	p.allocated += size
	return offset + uint64(c)
}

// Block returns the first n bytes of a block of any rank's pool. It fails only if they cannot be mapped.
func (p *Pool) Block(block uint64, n int) ([]byte, error) { return p.Bytes(block&^TagMask, n) }

// Put gives a block back.
func (p *Pool) Put(block uint64) { p.returned.push(p.Segment, block) }

// Trim gives the blocks that are not in use back to the system.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.collect()
	p.shrinkTo(p.allocated - p.idle())
}

// collect sorts the blocks that have been given back by their size.
func (p *Pool) collect() {
	p.sorting, _ = p.returned.take(p.Segment, p.sorting[:0]) // this rank has mapped its own blocks
	for _, block := range p.sorting {
		p.free[block&TagMask].Put(block)
	}
}

// idle returns the bytes in the free blocks.
func (p *Pool) idle() (bytes int) {
	for c := range p.free {
		bytes += len(p.free[c]) * ChunkSize << c
	}
	return bytes
}

// shrinkTo gives free blocks back to the system until the pool has at most size bytes. If they are too few for that,
// it keeps them and returns false.
func (p *Pool) shrinkTo(size int) bool {
	if p.allocated-p.idle() > size {
		return false
	}
	for c := 0; p.allocated > size; {
		if block, ok := p.free[c].Take(); ok {
			p.Free(block&^TagMask, ChunkSize<<c)
			p.allocated -= ChunkSize << c
		} else {
			c++
		}
	}
	return true
}
