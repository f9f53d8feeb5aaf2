// Package copier copies long pieces into memory that another core will read, in whichever way is faster at the time.
//
// Ordinary stores are best between cores that share a cache. Between those that do not, as on different chiplets or
// sockets, each line has first to be taken from the reader and is then fetched from the writer, which can take ten
// times as long. Stores that bypass the cache take about the same time between any two. Threads move, and a virtual
// machine may not know where it runs, so a Copier tries both now and then.
package copier

import (
	"time"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
)

const (
	line = 64
	// least is the shortest piece that may bypass the cache.
	least = 8 << 10
	// A cycle begins with trials of each way. The first is short, since memory is slow when it is new.
	trials     = 3
	firstCycle = 32
	maxCycle   = 512
	// margin is how many times as fast bypassing must be, since it makes the reader go to main memory.
	margin = 2
)

// The ways to copy.
const (
	cached = iota
	bypassing
)

// Copier is for one writer and one reader. Its zero value is ready.
type Copier struct {
	pieces, cycle int
	best          [2]time.Duration // in this cycle's trials, for least bytes
}

// Copy is as the built-in copy. What it has stored comes before any later store.
func (c *Copier) Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n < least || !canBypass {
		return copy(dst, src)
	}
	if c.pieces >= c.cycle {
		*c = Copier{cycle: min(max(2*c.cycle, firstCycle), maxCycle)}
	}
	if way := c.pieces / trials; way <= bypassing {
		start := progress.Now()
		copyBy(way, dst[:n], src)
		if took := (progress.Now() - start) * least / time.Duration(n); c.pieces%trials == 0 || took < c.best[way] {
			c.best[way] = took
		}
	} else if c.best[cached] > margin*c.best[bypassing] {
		copyBy(bypassing, dst[:n], src)
	} else {
		copy(dst, src)
	}
	c.pieces++
	return n
}

func copyBy(way int, dst, src []byte) {
	if way == bypassing {
		start := int(-layout.Address(dst) % line)
		end := start + (len(dst)-start)&^(line-1)
		copy(dst[:start], src)
		bypass(dst[start:end], src[start:end])
		dst, src = dst[end:], src[end:]
	}
	copy(dst, src)
}
