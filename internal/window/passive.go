package window

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file holds the epochs in which the target takes no part (MPI 3.1, section 11.5.3). MPI's locks
// belong to the process, so goroutines first contend here, and the first and last holders call MPI.

// Lock locks a target.
func (w *Window) Lock(ctx context.Context, op string, rank int, exclusive bool, asserts libmpi.Assert) error {
	return w.do(op, rank, func() error {
		if err := checkAsserts(asserts, libmpi.NoCheck); err != nil || rank == libmpi.ProcNull {
			return err
		}
		if err := fault.CheckRank(rank, w.size); err != nil {
			return err
		}
		t, kind := w.target(rank), libmpi.LockShared
		if exclusive {
			kind = libmpi.LockExclusive
			t.writers++
			defer func() {
				t.writers--
				w.changed.Broadcast()
			}()
		}
		if err := w.until(ctx, func() bool {
			free := t.holders == 0 && exclusive || !exclusive && !t.exclusive && t.writers == 0
			return free && !w.busy && !t.busy
		}); err != nil {
			return err
		}
		if w.epoch > fenced && w.epoch != locked {
			return w.wrongEpoch("a lock needs the last epoch to have ended")
		}
		if t.holders == 0 {
			w.epoch = locked
			w.holders++
			if err := w.sync(kind, t, nil, asserts); err != nil {
				w.dropHolder()
				return err
			}
		}
		t.holders++
		t.exclusive = exclusive
		return nil
	})
}

func (w *Window) dropHolder() {
	if w.holders--; w.holders == 0 {
		w.epoch = none
	}
}

// Unlock completes the accesses to a target, and ends one hold on its lock.
func (w *Window) Unlock(rank int) error {
	return w.do("Window.Unlock", rank, func() error {
		if rank == libmpi.ProcNull {
			return nil
		}
		t, err := w.idleTarget(rank)
		if err != nil {
			return err
		}
		if t.holders == 0 {
			return fault.New(fault.ErrEpoch, "the target is not locked")
		}
		return w.unlock(t)
	})
}

func (w *Window) unlock(t *target) error {
	kind := libmpi.Unlock
	if t.holders > 1 {
		kind = libmpi.Flush
	}
	if err := w.complete(kind, t, 0); err != nil {
		return err
	}
	if t.holders--; t.holders == 0 {
		t.exclusive = false
		w.dropHolder()
	}
	return nil
}

// LockAll takes a shared lock on every rank.
func (w *Window) LockAll(asserts libmpi.Assert) error {
	return w.do("Window.LockAll", fault.None, func() error {
		if err := checkAsserts(asserts, libmpi.NoCheck); err != nil {
			return err
		}
		if err := w.idle(context.Background()); err != nil {
			return err
		}
		if w.epoch != lockedAll {
			if w.epoch > fenced {
				return w.wrongEpoch("LockAll needs the last epoch to have ended")
			}
			if err := w.sync(libmpi.LockAll, nil, nil, asserts); err != nil {
				return err
			}
		}
		w.epoch = lockedAll
		w.holders++
		return nil
	})
}

// UnlockAll completes all accesses, and ends one hold of LockAll.
func (w *Window) UnlockAll() error {
	return w.do("Window.UnlockAll", fault.None, func() error {
		if err := w.idle(context.Background()); err != nil {
			return err
		}
		if w.epoch != lockedAll {
			return w.wrongEpoch("UnlockAll needs LockAll")
		}
		return w.unlockAll()
	})
}

func (w *Window) unlockAll() error {
	kind := libmpi.UnlockAll
	if w.holders > 1 {
		kind = libmpi.FlushAll
	}
	err := w.complete(kind, nil, 0)
	if err == nil {
		w.dropHolder()
	}
	return err
}

// Flush completes the accesses to a locked target: everywhere, or with libmpi.FlushLocal only here.
func (w *Window) Flush(op string, kind libmpi.Sync, rank int) error {
	return w.do(op, rank, func() error {
		if rank == libmpi.ProcNull {
			return nil
		}
		t, err := w.idleTarget(rank)
		if err != nil {
			return err
		}
		if w.epoch != lockedAll && t.holders == 0 {
			return fault.New(fault.ErrEpoch, "the target is not locked")
		}
		return w.complete(kind, t, 0)
	})
}

// FlushAll makes the call for all targets, which is one's if they are locked singly.
func (w *Window) FlushAll(op string, all, one libmpi.Sync) error {
	return w.do(op, fault.None, func() error {
		if w.epoch == locked { // another goroutine may be waiting for a further lock, for any time
			for _, t := range w.targets {
				if t == nil || t.holders == 0 {
					continue
				}
				_, err := w.idleTarget(t.rank)
				if err == nil && t.holders > 0 {
					err = w.complete(one, t, 0)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		if err := w.idle(context.Background()); err != nil {
			return err
		}
		if w.epoch != lockedAll {
			return w.wrongEpoch("a flush needs a lock")
		}
		return w.complete(all, nil, 0)
	})
}

// Sync orders this rank's own loads and stores against the accesses of others.
func (w *Window) Sync() error {
	return w.do("Window.Sync", fault.None, func() error {
		if err := w.until(context.Background(), func() bool { return !w.busy }); err != nil {
			return err
		}
		if w.epoch != locked && w.epoch != lockedAll {
			return w.wrongEpoch("Sync needs a lock")
		}
		return w.driver.sync(libmpi.SyncMemory, 0, nil, 0)
	})
}
