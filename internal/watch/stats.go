package watch

import (
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/progress"
)

// Stats counts one direction of traffic.
type Stats struct {
	Messages, Bytes uint64
	// Stalls counts the waits that have outlasted a brief spin, for room or for a message.
	Stalls uint64
}

// Meter is Stats that one goroutine at a time adds to, at the cost of plain stores, and that any may read.
type Meter struct{ s Stats }

// Add counts a message.
func (m *Meter) Add(bytes int) {
	progress.StoreRelease(&m.s.Messages, m.s.Messages+1)
	progress.StoreRelease(&m.s.Bytes, m.s.Bytes+uint64(bytes))
}

// Stall counts a stall.
func (m *Meter) Stall() { progress.StoreRelease(&m.s.Stalls, m.s.Stalls+1) }

// Read returns the counts.
func (m *Meter) Read() Stats {
	return Stats{atomic.LoadUint64(&m.s.Messages), atomic.LoadUint64(&m.s.Bytes), atomic.LoadUint64(&m.s.Stalls)}
}
