package wait

import "time"

// The runtime's monitor preempts a goroutine that has not been through the scheduler for 10 ms. If it finds that
// one in C, it then wakes every 20 µs for a few milliseconds, on a core that some rank is spinning on, and
// every rank waits for that one. So a goroutine that makes call after call goes through the scheduler by itself.
const (
	breathEvery = 7 * time.Millisecond
	// clockEvery is how much work goes by between looks at the clock. A call counts as 2 KiB more than it moves.
	clockEvery = 1 << 20
)

// Breath says when a run of calls to C is due for that. Its owner guards it.
type Breath struct {
	work int
	last time.Duration
}

// Due counts a call that moves some bytes, and reports whether the caller should now call runtime.Gosched.
func (b *Breath) Due(bytes int) bool {
	if b.work += bytes + 2<<10; b.work < clockEvery {
		return false
	}
	return b.look()
}

func (b *Breath) look() bool {
	now := Now()
	if b.work = 0; now-b.last < breathEvery {
		return false
	}
	b.last = now
	return true
}
