package mesh

import (
	"math/bits"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// discardFrom is the size from which a freed ring's memory goes back to the system.
const discardFrom = 64 << 10

// arena hands out the part of the segment from which this rank takes its rings, boards and letters. Slots have sizes that are
// powers of two, which wastes only addresses: just the ring's own bytes are committed.
type arena struct {
	file      *shm.File
	next, end uint64
	free      [64][]uint64 // by the logarithm of the slot's size
}

func class(size int) int { return bits.Len(uint(size - 1)) }

// alloc returns the offset of size bytes, of which the first few are committed.
func (a *arena) alloc(size, committed int) (uint64, error) {
	c := class(size)
	if len(a.free[c]) == 0 {
		slot := uint64(1) << c
		align := min(slot, discardFrom)
		start := (a.next + align - 1) &^ (align - 1)
		if start+slot > a.end {
			return 0, fault.New(fault.ErrNoMemory, "%d bytes do not fit in what is left of this rank's arena", size)
		}
		a.free[c], a.next = append(a.free[c], start), start+slot
	}
	last := len(a.free[c]) - 1
	offset := a.free[c][last]
	if err := a.file.Commit(int(offset), committed); err != nil {
		return 0, err
	}
	a.free[c] = a.free[c][:last]
	return offset, nil
}

func (a *arena) release(offset uint64, size int) {
	c := class(size)
	if size >= discardFrom {
		a.file.Discard(int(offset), 1<<c)
	}
	a.free[c] = append(a.free[c], offset)
}
