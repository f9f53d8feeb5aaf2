// Package window implements rma.Window without its type parameter. It keeps the state of each epoch and the
// extent of each rank's memory, so that a driver sees only calls that MPI allows.
package window

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/watch"
)

// epoch is the kind of access epoch that this rank has open.
type epoch uint8

const (
	none      epoch = iota
	fenced          // after a fence; it becomes fenceBusy with the first access, and until then others may begin
	fenceBusy       // between fences, with accesses outstanding
	started         // between Start and Complete
	locked          // some targets are locked
	lockedAll
)

var epochNames = [...]string{
	none: "no epoch is open", fenced: "a fence has opened an epoch", fenceBusy: "accesses await the next Fence",
	started: "Start has opened an epoch", locked: "a lock is held", lockedAll: "LockAll is held",
}

// extent is where a rank's elements lie in what it gave MPI.
type extent struct{ start, length int }

// Window is one rank's handle on a window.
type Window struct {
	// Fixed when it is made:
	layout     *layout.Layout
	flavor     libmpi.Flavor
	rank, size int
	extents    []extent
	unit       int       // bytes in one displacement
	comm       *p2p.Comm // for agreeing with the other ranks; nil if they are not Weft's
	order      uint64    // the same on all ranks; Finalize frees windows in this order
	driver     driver
	traits     traits                           // of the driver
	meeting    *watch.Meeting                   // in check mode
	needs      func(watch.Subject) []watch.Need // needsOf, bound once in check mode
	memory     []byte
	pin        runtime.Pinner // of memory, if it is the program's
	regions    *regions       // of a dynamic window
	freed      chan struct{}  // closed once free has run
	failure    error          // why it could not free the window

	syncs    atomic.Uint64 // counts synchronisation calls
	exposure exposure

	// mu guards the rest, and every target. It is held during accesses, and let go during calls that can
	// wait for another rank. Those mark the window or their target as busy instead.
	mu       sync.Mutex
	changed  sync.Cond
	ref      handle.Ref
	name     string
	epoch    epoch
	busy     bool
	fencing  bool
	calls    int // how many targets are busy
	wantAll  int // calls that wait for none to be
	holders  int // locked targets, or the holders of LockAll
	targets  []*target
	group    []*target // of the epoch that Start opened
	touched  []*target // those that have pins
	requests []*p2p.Request

	// What the call in progress waits for, while waits are watched:
	starting   []int
	lockingAll bool
}

// target is this rank's dealings with another.
type target struct {
	rank         int
	busy         bool
	inGroup      bool
	holders      int // of its lock
	exclusive    bool
	writers      int  // goroutines that wait for the exclusive lock
	wantsWriting bool // the call in progress asks MPI for it, while waits are watched
	touched      bool
	pins         pins
	// How often this rank has opened an epoch to it, and exposed its memory to it.
	starts, posts uint32

	// atomics keeps the goroutines that queue for it from all waking at every change.
	atomics sync.Mutex
	scratch *[3]Word
}

var (
	errClosed = fault.Closed("window")
	errNil    = fault.Invalid("the window is nil")
)

// enter locks the window. The zero Window and a closed one are errors, and stay unlocked.
func (w *Window) enter() error {
	if w == nil || w.driver == nil {
		return errNil
	}
	w.mu.Lock()
	if w.ref.Closed() {
		w.mu.Unlock()
		return errClosed
	}
	return nil
}

// do runs f with the window locked, and names the operation in its error.
func (w *Window) do(op string, peer int, f func() error) error {
	if err := w.enter(); err != nil {
		return fault.Wrap(op, peer, err)
	}
	defer w.mu.Unlock()
	return fault.Wrap(op, peer, f())
}

// until waits, with mu held, for cond to hold on a window that is open.
func (w *Window) until(ctx context.Context, cond func() bool) error {
	if watch.On() && !cond() {
		defer watch.Begin(ctx, watch.Nothing).End()
	}
	if !cond() && ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.changed.Broadcast()
		})()
	}
	for !w.ref.Closed() && ctx.Err() == nil && !cond() {
		w.changed.Wait()
	}
	if w.ref.Closed() {
		return errClosed
	}
	return fault.Ended(ctx)
}

// target returns the state for a rank that is known to be valid.
func (w *Window) target(rank int) *target {
	if w.targets[rank] == nil {
		w.targets[rank] = &target{rank: rank}
	}
	return w.targets[rank]
}

// idleTarget returns the state for a rank, once no call is in progress on it.
func (w *Window) idleTarget(rank int) (*target, error) {
	if err := fault.CheckRank(rank, w.size); err != nil {
		return nil, err
	}
	t := w.target(rank)
	return t, w.until(context.Background(), func() bool { return !w.busy && !t.busy })
}

// idle waits until no call is in progress on the window.
func (w *Window) idle(ctx context.Context) error {
	w.wantAll++
	defer func() {
		w.wantAll--
		w.changed.Broadcast()
	}()
	return w.until(ctx, func() bool { return !w.busy && w.calls == 0 })
}

// unlocked runs f without mu, with t marked busy, or with the whole window if t is nil.
func (w *Window) unlocked(t *target, f func() error) error { return w.call(libmpi.Flush, t, nil, f) }

// call is unlocked for an f that waits as a kind of synchronisation call does.
func (w *Window) call(kind libmpi.Sync, t *target, group []int, f func() error) error {
	busy, calls := &w.busy, 0
	if t != nil {
		busy, calls = &t.busy, 1
	}
	if watch.On() {
		defer w.retract(t)
		defer watch.Begin(context.Background(), w.announce(kind, t, group)).End()
	}
	*busy = true
	w.calls += calls
	w.mu.Unlock()
	err := f()
	w.mu.Lock()
	*busy = false
	w.calls -= calls
	w.syncs.Add(1)
	w.changed.Broadcast()
	return err
}

// sync makes a synchronisation call on t, or on the whole window if t is nil.
func (w *Window) sync(kind libmpi.Sync, t *target, group []int, asserts libmpi.Assert) error {
	rank := 0
	if t != nil {
		rank = t.rank
	}
	return w.call(kind, t, group, func() error { return w.driver.sync(kind, rank, group, asserts) })
}

// complete makes a call that ends the accesses to t, or to all targets, and lets go of their buffers.
func (w *Window) complete(kind libmpi.Sync, t *target, asserts libmpi.Assert) error {
	if err := w.sync(kind, t, nil, asserts); err != nil {
		return err
	}
	if t != nil {
		t.pins.release()
	} else {
		w.releaseAll()
	}
	return nil
}

func (w *Window) releaseAll() {
	for _, t := range w.touched {
		t.pins.release()
		t.touched = false
	}
	w.touched = w.touched[:0]
}

func (w *Window) wrongEpoch(need string) error {
	return fault.New(fault.ErrEpoch, "%s, but %s", need, epochNames[w.epoch])
}

// Layout returns the element's layout, or nil if w is not a window.
func (w *Window) Layout() *layout.Layout {
	if w == nil {
		return nil
	}
	return w.layout
}

// Local returns this rank's memory, or nil once the window is closed.
func (w *Window) Local() []byte {
	if w.enter() != nil {
		return nil
	}
	defer w.mu.Unlock()
	return w.memory
}

// Len returns the number of elements that a rank has, or 0 for a rank that is not in the window.
func (w *Window) Len(rank int) int {
	if w == nil || fault.CheckRank(rank, w.size) != nil {
		return 0
	}
	return w.extents[rank].length
}

// Shared returns a rank's memory in a shared window.
func (w *Window) Shared(rank int) (mem []byte, err error) {
	err = w.do("Window.Shared", rank, func() error {
		if w.flavor != libmpi.Shared {
			return fault.Invalid("the window was not made by AllocateShared")
		}
		if err := fault.CheckRank(rank, w.size); err != nil {
			return err
		}
		e := w.extents[rank]
		end := e.start + e.length*w.layout.Size
		if mem, err = w.driver.shared(rank, end); mem != nil {
			mem = mem[e.start:end:end]
		}
		return err
	})
	return mem, err
}

// Name returns what SetName set.
func (w *Window) Name() string {
	if w == nil {
		return ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.name
}

// SetName names the window.
func (w *Window) SetName(name string) error {
	return w.do("Window.SetName", fault.None, func() error {
		if strings.ContainsRune(name, 0) {
			return fault.Invalid("the name holds a NUL byte")
		}
		const kept = 63 // by every library
		w.name = name
		return w.driver.setName(name[:min(len(name), kept)])
	})
}
