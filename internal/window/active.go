package window

import (
	"context"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file holds the epochs in which the target takes part (MPI 3.1, sections 11.5.1 and 11.5.2).

// exposure is the epoch that Post opens. It has a lock of its own, which is never held while libmpi.Mutex
// is taken, because the poller tests the epoch with that mutex held.
type exposure struct {
	probe func(tries int) (bool, error) // testExposure, bound once

	mu           sync.Mutex
	open, closed bool
}

func (e *exposure) isOpen() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.open
}

func checkAsserts(given, allowed libmpi.Assert) error {
	if given&^allowed != 0 {
		return fault.Invalid("an assertion does not apply to this call")
	}
	return nil
}

// Fence ends one epoch and opens the next, on all ranks together.
func (w *Window) Fence(asserts libmpi.Assert) error {
	return w.do("Window.Fence", fault.None, func() error {
		if err := checkAsserts(asserts, libmpi.NoStore|libmpi.NoPut|libmpi.NoPrecede|libmpi.NoSucceed); err != nil {
			return err
		}
		if w.fencing {
			return fault.New(fault.ErrConcurrent, "another goroutine is in Fence")
		}
		w.fencing = true
		defer func() { w.fencing = false }()
		switch err := w.idle(context.Background()); {
		case err != nil:
			return err
		case w.epoch > fenceBusy:
			return w.wrongEpoch("Fence cannot end another kind of epoch")
		case w.epoch == fenceBusy && asserts&libmpi.NoPrecede != 0:
			return w.wrongEpoch("NoPrecede was asserted")
		case w.exposure.isOpen():
			return fault.New(fault.ErrEpoch, "the epoch that Post opened needs Wait first")
		}
		if err := w.complete(libmpi.Fence, nil, asserts); err != nil {
			return err
		}
		if w.epoch = fenced; asserts&libmpi.NoSucceed != 0 {
			w.epoch = none
		}
		return nil
	})
}

// checkGroup is fault.CheckRanks without its allocation, for the groups of halo exchanges.
func (w *Window) checkGroup(ranks []int) error {
	const small = 32
	if len(ranks) <= small {
		valid := true
		for i, rank := range ranks {
			valid = valid && fault.CheckRank(rank, w.size) == nil && !slices.Contains(ranks[:i], rank)
		}
		if valid {
			return nil
		}
	}
	return fault.CheckRanks(ranks, w.size)
}

// Start opens an access epoch to the given ranks.
func (w *Window) Start(targets []int, asserts libmpi.Assert) error {
	return w.do("Window.Start", fault.None, func() error {
		if err := checkAsserts(asserts, libmpi.NoCheck); err != nil {
			return err
		}
		if err := w.checkGroup(targets); err != nil {
			return err
		}
		// Its own Post can only come from another goroutine, and waiting for it here lets Close end the wait.
		self := w.target(w.rank)
		if err := w.until(context.Background(), func() bool {
			return w.epoch > fenced || self.posts != self.starts || !slices.Contains(targets, w.rank)
		}); err != nil {
			return err
		}
		if err := w.idle(context.Background()); err != nil {
			return err
		}
		if w.epoch > fenced {
			return w.wrongEpoch("Start needs the last epoch to have ended")
		}
		return w.start(targets, asserts)
	})
}

func (w *Window) start(targets []int, asserts libmpi.Assert) error {
	if err := w.sync(libmpi.Start, nil, targets, asserts); err != nil {
		return err
	}
	w.epoch = started
	for _, rank := range targets {
		t := w.target(rank)
		t.inGroup = true
		t.starts++
		w.group = append(w.group, t)
	}
	return nil
}

// Complete ends the epoch that Start opened.
func (w *Window) Complete() error {
	return w.do("Window.Complete", fault.None, func() error {
		if err := w.idle(context.Background()); err != nil {
			return err
		}
		if w.epoch != started {
			return w.wrongEpoch("Complete needs Start")
		}
		return w.completeStart()
	})
}

func (w *Window) completeStart() error {
	if err := w.complete(libmpi.Complete, nil, 0); err != nil {
		return err
	}
	for _, t := range w.group {
		t.inGroup = false
	}
	w.epoch, w.group = none, w.group[:0]
	return nil
}

// Post exposes this rank's memory to the given ranks.
func (w *Window) Post(origins []int, asserts libmpi.Assert) error {
	return w.do("Window.Post", fault.None, func() error {
		if err := checkAsserts(asserts, libmpi.NoCheck|libmpi.NoStore|libmpi.NoPut); err != nil {
			return err
		}
		if err := w.checkGroup(origins); err != nil {
			return err
		}
		if w.fencing || w.epoch == fenceBusy {
			return fault.New(fault.ErrEpoch, "Post needs the fence's epoch to have ended")
		}
		e := &w.exposure
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.open {
			return fault.New(fault.ErrEpoch, "the last Post needs Wait first")
		}
		if err := w.driver.sync(libmpi.Post, 0, origins, asserts); err != nil {
			return err
		}
		if e.open = true; w.epoch == fenced {
			w.epoch = none
		}
		for _, rank := range origins {
			w.target(rank).posts++
		}
		w.changed.Broadcast()
		return nil
	})
}

func (w *Window) testExposure(tries int) (bool, error) {
	e := &w.exposure
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return false, errClosed
	}
	return w.testOpenExposure(tries)
}

// testOpenExposure is called with the exposure's lock held.
func (w *Window) testOpenExposure(tries int) (ended bool, err error) {
	if !w.exposure.open { // another goroutine saw it end
		return true, nil
	}
	ended, err = w.driver.test(tries)
	w.exposure.open = !ended
	return ended, err
}

func (w *Window) needExposure(op string) error {
	return w.do(op, fault.None, func() error {
		if !w.exposure.isOpen() {
			return fault.New(fault.ErrEpoch, "there is no Post to wait for")
		}
		return nil
	})
}

// Test reports whether the epoch that Post opened has ended.
func (w *Window) Test() (bool, error) {
	if err := w.needExposure("Window.Test"); err != nil {
		return false, err
	}
	ended, err := w.testExposure(1)
	return ended, fault.Wrap("Window.Test", fault.None, err)
}

// Wait waits for the epoch that Post opened to end.
func (w *Window) Wait(ctx context.Context) error {
	if err := w.needExposure("Window.Wait"); err != nil {
		return err
	}
	if watch.On() {
		defer watch.Begin(ctx, w.subject(forOrigins, fault.None)).End()
	}
	return w.driver.awaitExposure(ctx, "Window.Wait", w.exposure.probe)
}
