// Package handle manages the lifetime of communicators, files, meshes and windows. Ref decides when a closed handle may
// be freed, and the list of open handles lets Finalize close what the program has left open.
//
// Every handle follows the same rules. A call checks under the handle's lock that the handle is open, and fails with
// ErrClosed if it is not. Close marks the handle and ends the waits on it. Whatever C still uses is freed by the last
// operation that uses it, and never by the garbage collector.
package handle

// Ref counts the operations that use a handle, and records whether the handle has been closed. The zero Ref is open and
// unused. The handle's own lock guards it, so it adds no atomic instruction to a call.
type Ref struct {
	users  int
	closed bool
}

// Closed reports whether Close has been called.
func (r *Ref) Closed() bool { return r.closed }

// Users returns the number of uses that have not been released.
func (r *Ref) Users() int { return r.users }

// Acquire begins a use. The handle must be open, or the caller must hold another use of it.
func (r *Ref) Acquire() { r.users++ }

// Release ends a use. It returns true exactly once, for the last use of a closed handle, and the caller must then free
// the handle.
func (r *Ref) Release() (last bool) {
	r.users--
	return r.closed && r.users == 0
}

// Close marks the handle as closed, and reports whether it was open. If it was, the caller now holds a use, so that it
// can cancel the handle's operations before it calls Release.
func (r *Ref) Close() (wasOpen bool) {
	if r.closed {
		return false
	}
	r.closed = true
	r.users++
	return true
}
