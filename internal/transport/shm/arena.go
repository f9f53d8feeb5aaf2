package shm

import (
	"math/bits"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/handle"
)

// extent is the least that a rank takes of the segment's offsets at a time. It is a multiple of every page size.
const extent = 64 << 10

// Arena is one rank's allocator in a segment. Slots have sizes that are powers of two, which wastes only offsets. A page
// is committed while a slot in it is in use, and goes back to the system afterwards. Any goroutine may use it.
type Arena struct {
	*Segment

	mu    sync.Mutex
	free  [64]handle.Spares[uint64] // by the logarithm of the slot's size
	pages map[uint64]int            // how many slots are in use, in each page that has several
}

func class(size int) int { return bits.Len(uint(size - 1)) }

var pageSize = uint64(os.Getpagesize())

// Alloc returns the offset of size bytes, of which the first few are committed. They may hold anything.
func (a *Arena) Alloc(size, committed int) (uint64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := class(size)
	slot := uint64(1) << c
	if len(a.free[c]) == 0 {
		start, err := a.extend(max(slot, extent))
		if err != nil {
			return 0, err
		}
		for end := start + max(slot, extent); end > start; end -= slot {
			a.free[c].Put(end - slot)
		}
	}
	offset, _ := a.free[c].Take()
	if page := offset &^ (pageSize - 1); slot >= pageSize || a.pages[page] == 0 {
		if err := a.Commit(offset, committed); err != nil {
			a.free[c].Put(offset)
			return 0, err
		}
	}
	if slot < pageSize {
		a.pages[offset&^(pageSize-1)]++
	}
	return offset, nil
}

// Free undoes Alloc.
func (a *Arena) Free(offset uint64, size int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, page := class(size), offset&^(pageSize-1)
	a.free[c].Put(offset)
	if a.pages[page] > 1 {
		a.pages[page]--
		return
	}
	delete(a.pages, page)
	a.discard(page, max(1<<c, int(pageSize)))
}
