package rma

import (
	"context"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/trace"
)

// An Assert is a promise to a synchronisation call, which may let the MPI library skip work (MPI 3.1, section 11.5.5).
// A false promise can corrupt data. A call fails with [mpi.ErrInvalid] if it is given one that does not apply to it.
type Assert int

const (
	// NoCheck is MPI_MODE_NOCHECK. Given to both Post and the matching Start, it promises that Post has returned before
	// Start is called. Given to a lock, it promises that nobody else holds a conflicting lock or will ask for one.
	NoCheck Assert = 1 << iota
	// NoStore is MPI_MODE_NOSTORE, for Fence and Post. It promises that this rank has not written to its own memory in
	// the window since the last synchronisation.
	NoStore
	// NoPut is MPI_MODE_NOPUT, for Fence and Post. It promises that no access will write to this rank's memory in the
	// epoch that the call opens.
	NoPut
	// NoPrecede is MPI_MODE_NOPRECEDE, for Fence. It promises that there are no accesses for the fence to complete. If
	// one rank passes it, all must.
	NoPrecede
	// NoSucceed is MPI_MODE_NOSUCCEED, for Fence. It promises that no accesses follow, so the fence opens no epoch. If
	// one rank passes it, all must.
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

// Fence completes the accesses that any rank has started since the last Fence, and opens an epoch in which any rank may
// access any other. It is collective, and corresponds to MPI_Win_fence. As long as this rank has made no access since a
// Fence, it may open an epoch of another kind.
func (w *Window[T]) Fence(asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(w.core()).Next(0))
	}
	return w.core().Fence(all(asserts))
}

// Post opens an exposure epoch, in which the given ranks may access this rank's memory, like MPI_Win_post. Each of them
// must call Start and Complete with this rank as a target. Post does not wait. [Window.Wait] ends the epoch.
func (w *Window[T]) Post(origins []int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Post(origins, all(asserts))
}

// Start opens an access epoch to the given ranks, like MPI_Win_start. It may wait until each of them has called
// [Window.Post]. [Window.Complete] ends the epoch.
func (w *Window[T]) Start(targets []int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Start(targets, all(asserts))
}

// Complete ends the epoch that Start opened, like MPI_Win_complete. When it returns, the buffers of that epoch's
// accesses may be used again. A target sees the writes once its own Wait has returned.
func (w *Window[T]) Complete() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Complete()
}

// Wait ends the epoch that Post opened, like MPI_Win_wait. It returns when every rank that was given to Post has called
// Complete, and their writes are visible in [Window.Local]. It holds no OS thread while it waits. If ctx ends first,
// Wait returns its error and the epoch stays open.
func (w *Window[T]) Wait(ctx context.Context) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Wait(ctx)
}

// Test is the non-blocking form of [Window.Wait], like MPI_Win_test. If it reports true, it has ended the epoch.
func (w *Window[T]) Test() (bool, error) { return w.core().Test() }

// Lock takes an exclusive lock on the target's memory and opens an epoch to it, like MPI_Win_lock with
// MPI_LOCK_EXCLUSIVE. The target takes no part. The lock excludes other goroutines of this rank as well as other ranks.
// ctx can end a wait for another goroutine, but not a wait for another rank, which MPI cannot cancel. If target is
// [mpi.ProcNull], Lock does nothing, and the same holds for Unlock and the flushes.
//
// An MPI library may put off taking the lock until an access needs it. To use the lock to guard anything but the
// window, first Get an element and call Flush.
func (w *Window[T]) Lock(ctx context.Context, target int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Lock(ctx, "Window.Lock", target, true, all(asserts))
}

// LockShared is like [Window.Lock], but others may hold a shared lock at the same time, as with MPI_LOCK_SHARED. As
// with sync.RWMutex, a goroutine that is waiting in Lock makes this rank's later calls of LockShared wait.
func (w *Window[T]) LockShared(ctx context.Context, target int, asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Lock(ctx, "Window.LockShared", target, false, all(asserts))
}

// Unlock completes the accesses to target, both here and at the target, and undoes one call of Lock or LockShared. It
// corresponds to MPI_Win_unlock.
func (w *Window[T]) Unlock(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Unlock(target)
}

// LockAll takes a shared lock on every rank, like MPI_Win_lock_all. It is not collective. Several goroutines may hold
// it at once, but it fails with [ErrEpoch] while this rank holds a lock on a single target.
func (w *Window[T]) LockAll(asserts ...Assert) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().LockAll(all(asserts))
}

// UnlockAll completes all of this rank's accesses, and undoes one call of LockAll. It corresponds to
// MPI_Win_unlock_all.
func (w *Window[T]) UnlockAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().UnlockAll()
}

// Flush completes this rank's accesses to a locked target, both here and at the target, and keeps the lock. It
// corresponds to MPI_Win_flush.
func (w *Window[T]) Flush(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Flush("Window.Flush", libmpi.Flush, target)
}

// FlushAll is like [Window.Flush] for every locked target. It corresponds to MPI_Win_flush_all.
func (w *Window[T]) FlushAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().FlushAll("Window.FlushAll", libmpi.FlushAll, libmpi.Flush)
}

// FlushLocal completes the accesses to a locked target at this rank only, like MPI_Win_flush_local. Their buffers may
// be used again, but writes may not have reached the target yet.
func (w *Window[T]) FlushLocal(target int) error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().Flush("Window.FlushLocal", libmpi.FlushLocal, target)
}

// FlushLocalAll is like [Window.FlushLocal] for every locked target. It corresponds to MPI_Win_flush_local_all.
func (w *Window[T]) FlushLocalAll() error {
	if trace.On() {
		defer trace.Enter().Leave()
	}
	return w.core().FlushAll("Window.FlushLocalAll", libmpi.FlushLocalAll, libmpi.FlushLocal)
}

// Sync is a memory barrier between this rank's loads and stores in the window and the accesses of other ranks, like
// MPI_Win_sync. This rank must hold a lock.
func (w *Window[T]) Sync() error { return w.core().Sync() }
