package window

import (
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// This file sees to it, before a window is made, that making it will not crash or hang.

const (
	// overhead is the shared memory that a library may take for each rank of a window, besides its data.
	overhead = 32 << 10
	// lockPatience bounds the wait for the host's lock, whose holder may have been stopped.
	lockPatience = 5 * time.Second
)

// checkContexts checks that the library can make the communicator that it needs for a window. MPICH has
// about 2,000, and crashes if it runs out while making a window.
func (w *Window) checkContexts() error {
	if w.size == 1 || !libmpi.Has(libmpi.ContextsCrashWindows) {
		return nil
	}
	spare, err := w.comm.Private(false)
	return errors.Join(err, spare.Close())
}

// reserve checks that the window fits in each host's shared memory, where MPICH would die of SIGBUS and
// Open MPI would hang. It takes each host's lock until unlock is called, which keeps that answer true, and
// keeps Open MPI from giving two windows that are made at once the same backing file.
func (w *Window) reserve(s Spec, offers []offer) (unlock func(), err error) {
	need, neighbours, first := 0, 0, -1
	for rank, o := range offers {
		if o.host != offers[w.rank].host {
			continue
		}
		if neighbours++; first < 0 {
			first = rank
		}
		if need += overhead; s.allocates() {
			need += o.bytes
		}
	}
	guard := first == w.rank && neighbours > 1

	end := time.Now().Add(lockPatience)
	progress.Until(func() bool {
		if w.size == 1 {
			return true
		}
		if guard {
			unlock = shm.TryLock()
		}
		// The window takes the locks of all hosts or of none, since holding one while waiting for another could deadlock.
		var waiting []bool
		waiting, err = p2p.Allgather(w.comm, guard && unlock == nil && time.Now().Before(end))
		retry := slices.Contains(waiting, true)
		if unlock != nil && (retry || err != nil) {
			unlock()
			unlock = nil
		}
		return !retry || err != nil
	})
	if err != nil {
		return nil, err
	}
	if unlock == nil {
		unlock = func() {}
	}

	var short error
	if _, free, err := shm.Space(); guard && err == nil && need > free {
		short = fault.New(fault.ErrNoMemory, "the window needs %d bytes on this host and %d are free; %s", need, free, shm.Advice)
	}
	if err := p2p.Agree(w.comm, short); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// reserveForeign is reserve for ranks that cannot agree on anything. Only the lock is left, which rank 0 takes.
func (w *Window) reserveForeign() (unlock func()) {
	if end := time.Now().Add(lockPatience); w.rank == 0 {
		progress.Until(func() bool {
			unlock = shm.TryLock()
			return unlock != nil || time.Now().After(end)
		})
	}
	if unlock == nil {
		return func() {}
	}
	return unlock
}
