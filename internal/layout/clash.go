package layout

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
)

// Part is some elements of a buffer.
type Part struct {
	Mem  []byte
	View *View // nil unless there are gaps; Mem is then what it spans
}

// Size returns how many bytes p holds.
func (p Part) Size(elemSize int) int {
	if p.View == nil {
		return len(p.Mem)
	}
	return p.View.Count * elemSize
}

// Is reports whether p and q plainly are the same elements in the same order.
func (p Part) Is(q Part) bool {
	if len(p.Mem) != len(q.Mem) || len(p.Mem) > 0 && &p.Mem[0] != &q.Mem[0] {
		return false
	}
	return p.View == q.View || p.View != nil && q.View != nil && p.View.Run == q.View.Run && p.View.Key == q.View.Key
}

// apart remembers arrangements of views that have passed CheckApart, which can take longer than moving their elements does.
var apart struct {
	sync.Mutex
	known map[string]bool
	bytes int
}

const maxApartBytes = 1 << 20

// CheckApart checks that no part of a collective's dst overlaps another of either side. Those of src may overlap.
func CheckApart(dst, src []Part, elemSize int) error {
	gapped := func(p Part) bool { return p.View != nil }
	if len(dst) == 0 || !slices.ContainsFunc(dst, gapped) && !slices.ContainsFunc(src, gapped) {
		return sweep(dst, src, elemSize)
	}
	key := arrangement(make([]byte, 0, 512), dst, src, elemSize)
	apart.Lock()
	known := apart.known[string(key)]
	apart.Unlock()
	if known {
		return nil
	}
	if err := sweep(dst, src, elemSize); err != nil {
		return err
	}
	apart.Lock()
	defer apart.Unlock()
	if apart.bytes += len(key); apart.known == nil || apart.bytes > max(maxApartBytes, 8*len(key)) {
		apart.known, apart.bytes = map[string]bool{}, len(key)
	}
	apart.known[string(key)] = true
	return nil
}

// arrangement appends all that decides whether parts overlap, wherever in memory they are.
func arrangement(key []byte, dst, src []Part, elemSize int) []byte {
	put := func(n int) { key = binary.AppendVarint(key, int64(n)) }
	put(elemSize)
	var first uintptr
	for _, parts := range [...][]Part{dst, src} {
		for _, p := range parts {
			if len(p.Mem) == 0 {
				continue
			}
			if first == 0 {
				first = Address(p.Mem)
			}
			put(len(p.Mem))
			if put(int(Address(p.Mem) - first)); p.View != nil {
				put(len(p.View.Key))
				put(p.View.Run)
				key = append(key, p.View.Key...)
			} else {
				put(0)
			}
		}
		put(0)
	}
	return key
}

// cursor is at one run of a part.
type cursor struct {
	start, end, base uintptr
	view             *View // ascending
	next             int   // the element that follows the run
	written          bool
}

// advance moves c to the next run, if there is one.
func (c *cursor) advance(elemSize int) bool {
	if c.view == nil || c.next == c.view.Count {
		return false
	}
	at, n := c.view.Stretch(c.next)
	c.start, c.end, c.next = c.base+uintptr(at*elemSize), c.base+uintptr((at+n)*elemSize), c.next+n
	return true
}

// sweep is CheckApart. It visits the runs of all parts in the order of their addresses.
func sweep(dst, src []Part, elemSize int) error {
	heap := make([]cursor, 0, 32)
	for side, parts := range [...][]Part{dst, src} {
		for _, p := range parts {
			if at := Address(p.Mem); len(p.Mem) > 0 {
				c := cursor{start: at, end: at + uintptr(len(p.Mem)), base: at, view: p.View.set(), written: side == 0}
				c.advance(elemSize)
				heap = append(heap, c)
			}
		}
	}
	slices.SortFunc(heap, func(a, b cursor) int { return int(a.start - b.start) })
	var written, read uintptr // where the runs so far end
	for len(heap) > 0 {
		c := &heap[0]
		switch {
		case c.written && c.start < written:
			return fault.Invalid("two blocks of dst overlap")
		case c.start < written, c.written && c.start < read:
			return fault.Invalid("dst and src overlap, which only the in-place form of a collective allows")
		case c.written:
			written = c.end
		default:
			read = max(read, c.end)
		}
		if !c.advance(elemSize) {
			*c, heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		sink(heap)
	}
	return nil
}

// sink moves the first cursor of a heap to its place. Package heap would move the cursors off the stack.
func sink(heap []cursor) {
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].start < heap[child].start {
			child++
		}
		if heap[i].start <= heap[child].start {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
