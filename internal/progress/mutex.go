package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Mutex guards a library that waiters poll. It lets one that spins see, even from C, that others want the lock,
// which it would otherwise keep from them.
type Mutex struct {
	mu      sync.Mutex
	waiters atomic.Int32
	work    int           // since the last look at the clock
	yielded time.Duration // when LockFor last went through the scheduler
}

// Lock locks m.
func (m *Mutex) Lock() {
	if !m.mu.TryLock() {
		m.waiters.Add(1)
		m.mu.Lock()
		m.waiters.Add(-1)
	}
}

// Unlock unlocks m.
func (m *Mutex) Unlock() { m.mu.Unlock() }

// TryLock locks m if it is free, and nobody else wants it.
func (m *Mutex) TryLock() bool { return !m.Wanted() && m.mu.TryLock() }

// Step is one turn of a spin: it returns what poll does, which runs with m locked. It stands back for goroutines that
// have work to start, and then returns false.
func (m *Mutex) Step(poll func() bool) bool {
	if !m.TryLock() {
		if !Starved() {
			runtime.Gosched()
			return false
		}
		m.Lock()
	}
	done := poll()
	m.Unlock()
	return done
}

// Wanted reports whether a goroutine waits for m.
func (m *Mutex) Wanted() bool { return m.waiters.Load() > 0 }

// Waiters returns the address of an int32 that is not 0 while m is wanted.
func (m *Mutex) Waiters() unsafe.Pointer { return unsafe.Pointer(&m.waiters) }

// The runtime's monitor preempts a goroutine that has not been through the scheduler for 10 ms. If it finds that
// one in C, it then wakes every 20 µs for a few milliseconds, on a core that some rank is spinning on, and
// every rank waits for that one. So a goroutine that makes call after call goes through the scheduler by itself.
const (
	rescheduleEvery = 7 * time.Millisecond
	// clockEvery is how much work goes by between looks at the clock. A call counts as 2 KiB more than it moves.
	clockEvery = 1 << 20
)

// LockFor is Lock for a blocking call that moves some bytes.
func (m *Mutex) LockFor(bytes int) {
	if !m.mu.TryLock() { // spares a call
		m.Lock()
	}
	if m.work += bytes + 2<<10; m.work < clockEvery {
		return
	}
	m.work = 0
	m.Yield()
}

// Yield goes through the scheduler if that is due, without the lock, which is held before and after.
func (m *Mutex) Yield() {
	visit()
	if now := Now(); now-m.yielded >= rescheduleEvery && !Starved() {
		m.yielded = now
		m.Unlock()
		yieldProcessor()
		m.Lock()
	}
}
