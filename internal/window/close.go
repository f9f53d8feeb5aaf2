package window

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/watch"
)

// Close ends this rank's epochs, and frees the window together with the other ranks.
func (w *Window) Close() error {
	if w.enter() != nil {
		return nil // closing twice is harmless
	}
	name := w.name
	w.mu.Unlock()
	done, err := job.BeginClose("Window.Close", "window", name, w.size)
	if err != nil {
		return err
	}
	defer done()
	if !w.markClosed() {
		return nil
	}
	_, err = w.quiesce(false)
	return fault.Wrap("Window.Close", fault.None, w.free(err))
}

// markClosed fails every new call and wakes those that wait. It reports whether the window was open.
func (w *Window) markClosed() bool {
	if w.enter() != nil {
		return false
	}
	defer w.mu.Unlock()
	w.ref.Close()
	w.changed.Broadcast()
	w.exposure.mu.Lock()
	defer w.exposure.mu.Unlock()
	w.exposure.closed = true
	w.driver.wake()
	return true
}

// parting is what each rank says as it closes a window.
type parting struct{ exposed, fenceBusy, finalizing bool }

// quiesce ends every epoch, since MPI frees no window that has one open. It reports whether all ranks are
// in Finalize.
func (w *Window) quiesce(finalizing bool) (allFinalizing bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.busy || w.calls > 0 {
		w.changed.Wait()
	}
	if err := w.endAccess(); err != nil {
		return false, err
	}
	if w.comm == nil {
		if _, err := w.exposureEnded(1); err != nil {
			return false, err
		}
		return finalizing, nil
	}

	var all []parting
	mine := parting{w.exposure.isOpen(), w.epoch == fenceBusy, finalizing}
	if err := w.unlocked(nil, func() (err error) {
		if watch.On() {
			defer watch.Begin(context.Background(), w.meeting.Next("Close")).End()
		}
		all, err = p2p.Allgather(w.comm, mine)
		return err
	}); err != nil {
		return false, err
	}
	if slices.ContainsFunc(all, func(p parting) bool { return p.exposed }) {
		err = w.answerPosts()
	}
	if err == nil && slices.ContainsFunc(all, func(p parting) bool { return p.fenceBusy }) {
		err = w.complete(libmpi.Fence, nil, libmpi.NoSucceed)
	}
	return !slices.ContainsFunc(all, func(p parting) bool { return !p.finalizing }), err
}

// endAccess ends an access epoch that needs no other rank's help to end.
func (w *Window) endAccess() (err error) {
	for _, r := range w.requests {
		_, _ = r.Wait(context.Background()) // its error is for whoever holds it
	}
	switch w.epoch {
	case started:
		return w.completeStart()
	case lockedAll:
		w.holders = 1
		return w.unlockAll()
	case locked:
		for _, t := range w.targets {
			if t != nil && t.holders > 0 {
				t.holders = 1
				err = errors.Join(err, w.unlock(t))
			}
		}
	default:
	}
	return err
}

func (w *Window) exposureEnded(tries int) (bool, error) {
	w.exposure.mu.Lock()
	defer w.exposure.mu.Unlock()
	return w.testOpenExposure(tries)
}

// answerPosts opens and completes an empty epoch to each rank whose Post this one has not answered.
func (w *Window) answerPosts() error {
	posts := make([]uint32, w.size)
	for rank := range posts {
		posts[rank] = w.target(rank).posts
	}
	posts, err := p2p.Alltoall(w.comm, posts)
	if err != nil {
		return err
	}
	var owed []int
	for rank, n := range posts {
		if int32(n-w.target(rank).starts) > 0 {
			owed = append(owed, rank)
		}
	}
	if len(owed) > 0 {
		if err := w.start(owed, 0); err != nil {
			return err
		}
		if err := w.completeStart(); err != nil {
			return err
		}
	}
	return w.driver.awaitExposure(context.Background(), "Window.Wait", w.exposureEnded)
}

// free frees a window, unless quiesce failed on it with the given error.
func (w *Window) free(err error) error {
	defer close(w.freed)
	if watch.On() {
		defer watch.Begin(context.Background(), w.meeting.Next("Free")).End()
	}
	if err == nil && w.regions != nil {
		err = w.regions.close(w.driver)
	}
	if err == nil {
		err = w.driver.free()
	}
	if err != nil {
		w.failure = err
		return err
	}
	w.mu.Lock()
	w.releaseAll()
	w.mu.Unlock()
	w.forget()
	handle.Remove(w) // a window that could not be freed stays on the list, so that its memory is not collected
	return w.comm.Close()
}

func init() { handle.AtFinalize(handle.Windows, closeAll) }

// closeAll closes the windows that the program has left open.
//
// Other ranks may be closing some of them themselves, in any order, so all are offered at once. Freeing
// blocks, so those that every rank has left are then freed one by one, in an order that the ranks share.
func closeAll(windows []*Window) error {
	slices.SortStableFunc(windows, func(a, b *Window) int { return cmp.Compare(a.order, b.order) })

	left := make([]bool, len(windows))
	var offered sync.WaitGroup
	for i, w := range windows {
		offer := func() {
			defer offered.Done()
			if !w.markClosed() {
				return
			}
			all, err := w.quiesce(true)
			if left[i] = all && err == nil; !left[i] {
				_ = w.free(err) // kept in w.failure
			}
		}
		if offered.Add(1); job.Threaded() {
			go offer()
		} else {
			offer()
		}
	}
	offered.Wait()

	var errs []error
	for i, w := range windows {
		if left[i] {
			_ = w.free(nil) // kept in w.failure
		}
		<-w.freed
		errs = append(errs, fault.Wrap("Window.Close", fault.None, w.failure))
	}
	return errors.Join(errs...)
}
