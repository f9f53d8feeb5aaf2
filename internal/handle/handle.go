// Package handle manages the lifetime of Weft's handles. Ref records that a handle has been closed and decides when it
// may be freed, the list of open handles lets Finalize close what the program has left open, and Spares keeps objects
// for reuse.
//
// Every handle follows the same rules. A call checks under the handle's lock that the handle is open, and fails with
// ErrClosed if it is not. Close marks the handle and ends the waits on it. Whatever C still uses is freed by the last
// operation that uses it, and never by the garbage collector.
package handle

import (
	"sync"
	"sync/atomic"
)

// Ref counts the operations that use a handle, and records whether the handle has been closed. The zero Ref is open and
// unused. The handle's own lock guards the count, so it adds no atomic instruction to a call.
type Ref struct {
	users  int
	closed atomic.Bool
	once   sync.Once
}

// Closed reports whether the handle has been marked as closed. It needs no lock.
func (r *Ref) Closed() bool { return r.closed.Load() }

// Users returns the number of uses that have not been released.
func (r *Ref) Users() int { return r.users }

// Acquire begins a use. The handle must be open, or the caller must hold another use of it.
func (r *Ref) Acquire() { r.users++ }

// Release ends a use. It returns true exactly once, for the last use of a closed handle, and the caller must then free
// the handle.
func (r *Ref) Release() (last bool) {
	r.users--
	return r.users == 0 && r.Closed()
}

// Close marks the handle as closed, and reports whether it was open. If it was, the caller now holds a use, so that it
// can cancel the handle's operations before it calls Release.
func (r *Ref) Close() (wasOpen bool) {
	if wasOpen = !r.closed.Swap(true); wasOpen {
		r.users++
	}
	return wasOpen
}

// CloseAndFree is Close for a handle whose operations hold its lock while they wait, so the caller does not hold that
// lock. The first call marks the handle and calls free, which must wake those operations before it takes the lock.
// Every call returns only once free has.
func (r *Ref) CloseAndFree(free func()) {
	r.once.Do(func() {
		r.closed.Store(true)
		free()
	})
}
