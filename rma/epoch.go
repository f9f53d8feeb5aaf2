package rma

import (
	"context"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

// An Assert is a promise that may let the library skip work (MPI 3.1, section 11.5.5). A false one can
// corrupt data. Passing one to a call that it does not apply to is an error.
type Assert int

const (
	// NoCheck promises, to Start and Post together, that the Post has happened before the Start is called. To a lock
	// it promises that nobody else holds or will take a conflicting one.
	NoCheck Assert = 1 << iota
	// NoStore promises Fence or Post that this rank has not written its own memory since the last synchronisation.
	NoStore
	// NoPut promises Fence or Post that nobody will write this rank's memory in the epoch.
	NoPut
	// NoPrecede promises Fence, on all ranks, that it completes no accesses.
	NoPrecede
	// NoSucceed promises Fence, on all ranks, that it opens no epoch.
	NoSucceed
)

// The values are those of package libmpi.
var _ = [1]struct{}{}[(NoCheck^Assert(libmpi.NoCheck))|(NoStore^Assert(libmpi.NoStore))|(NoPut^Assert(libmpi.NoPut))|
	(NoPrecede^Assert(libmpi.NoPrecede))|(NoSucceed^Assert(libmpi.NoSucceed))]

func all(asserts []Assert) (set libmpi.Assert) {
	for _, a := range asserts {
		set |= libmpi.Assert(a)
	}
	return set
}

// Fence completes all accesses, on all ranks, and opens an epoch in which any rank may access any other. It
// is collective. If no access follows, an epoch of another kind may.
func (w *Window[T]) Fence(asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(w.core()).Next(0))
	}
	return w.core().Fence(all(asserts))
}

// Post exposes this rank's memory to the given ranks, each of which must Start and Complete an epoch to it.
// It does not wait.
func (w *Window[T]) Post(origins []int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Post(origins, all(asserts))
}

// Start opens an epoch to the given ranks. It may wait for each to Post.
func (w *Window[T]) Start(targets []int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Start(targets, all(asserts))
}

// Complete completes the accesses since Start, and ends that epoch.
func (w *Window[T]) Complete() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Complete()
}

// Wait returns when the ranks given to Post have completed, and their writes are in Local. It holds no OS
// thread. If ctx ends first, the epoch stays open.
func (w *Window[T]) Wait(ctx context.Context) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Wait(ctx)
}

// Test is Wait without the waiting. It reports whether the epoch has ended.
func (w *Window[T]) Test() (bool, error) { return w.core().Test() }

// Lock opens an epoch to target that excludes every other lock on it, of other goroutines as well as other
// ranks. ctx ends the wait for goroutines; MPI cannot withdraw from the wait for ranks. Like Unlock and the
// flushes, it does nothing if target is [mpi.ProcNull].
//
// Libraries may take the lock only when an access needs it. To guard anything else with it, read an element
// and flush first.
func (w *Window[T]) Lock(ctx context.Context, target int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Lock(ctx, "Window.Lock", target, true, all(asserts))
}

// LockShared is Lock for a lock that others may hold too. As with sync.RWMutex, a goroutine that waits for
// Lock keeps new holders out.
func (w *Window[T]) LockShared(ctx context.Context, target int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Lock(ctx, "Window.LockShared", target, false, all(asserts))
}

// Unlock completes the accesses to target, and ends one Lock or LockShared.
func (w *Window[T]) Unlock(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Unlock(target)
}

// LockAll takes a shared lock on every rank. It is not collective. Goroutines may hold it together, but not
// beside a lock on a single target.
func (w *Window[T]) LockAll(asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().LockAll(all(asserts))
}

// UnlockAll completes all accesses, and ends one LockAll.
func (w *Window[T]) UnlockAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().UnlockAll()
}

// Flush completes the accesses to a locked target.
func (w *Window[T]) Flush(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Flush("Window.Flush", libmpi.Flush, target)
}

// FlushAll completes the accesses to every locked target.
func (w *Window[T]) FlushAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().FlushAll("Window.FlushAll", libmpi.FlushAll, libmpi.Flush)
}

// FlushLocal gives back the buffers of the accesses to a locked target. Writes may not have arrived yet.
func (w *Window[T]) FlushLocal(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Flush("Window.FlushLocal", libmpi.FlushLocal, target)
}

// FlushLocalAll is FlushLocal for every locked target.
func (w *Window[T]) FlushLocalAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().FlushAll("Window.FlushLocalAll", libmpi.FlushLocalAll, libmpi.FlushLocal)
}

// Sync orders this rank's loads and stores in Local against the accesses of others. It needs a lock.
func (w *Window[T]) Sync() error { return w.core().Sync() }
