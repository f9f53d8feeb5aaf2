package window

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/race"
)

// Access starts a, at an offset in elements. Its kind and displacement are filled in here.
func (w *Window) Access(op string, a libmpi.Access, offset int) error {
	if err := w.prepare(&a, offset); err != nil {
		return fault.Wrap(op, a.Target, err)
	}
	return w.do(op, a.Target, func() error {
		if a.Target == libmpi.ProcNull {
			return nil
		}
		t, err := w.admit(a.Target)
		if err != nil || a.Len() == 0 {
			return err
		}
		if w.epoch == fenced {
			w.epoch = fenceBusy
		}
		if w.traits.library {
			w.hold(t, a.Src, a.Dst, a.Compare)
		}
		if err = w.driver.access(a, false); err != nil && errors.Is(err, errWouldWait) {
			err = w.unlocked(t, func() error { return w.driver.access(a, true) })
		}
		if race.Enabled && err == nil && t.pins.lent < maxLent {
			t.pins.lent++
			w.lend(t, a)
		}
		return err
	})
}

// AccessView is Access between a view of a's buffer, and one of the target's memory from an offset on.
func (w *Window) AccessView(op string, a libmpi.Access, local, remote *layout.View, offset int) error {
	if w.Layout() == nil {
		return fault.Wrap(op, a.Target, errNil)
	}
	buf, size, written := &a.Src, w.layout.Size, remote
	if a.Verb == libmpi.Get {
		buf, written = &a.Dst, local
	}
	mem, err := local.Of(*buf, size)
	err = cmp.Or(err, written.Writable())
	count := len(mem) / size
	if local != nil {
		count = local.Count
	}
	switch {
	case err != nil || remote == nil:
	case remote.Err != nil:
		err = remote.Err
	case remote.Count != count:
		err = fault.Invalid("there are %d elements here, and %d in the target's view", count, remote.Count)
	case offset < 0:
		err = fault.New(fault.ErrBounds, "the offset is %d", offset)
	default:
		offset += remote.Offset
	}
	if err != nil {
		return fault.Wrap(op, a.Target, err)
	}
	if *buf = mem; local.Gapped() != nil || remote.Gapped() != nil {
		a.Views = &libmpi.Views{Local: local.Gapped(), Remote: remote.Gapped(), Count: count, ElemSize: size}
	}
	return w.Access(op, a, offset)
}

// Request is Access with a request, which owns the buffers in the window's stead.
func (w *Window) Request(op string, a libmpi.Access, offset int) (*p2p.Request, error) {
	err := w.prepare(&a, offset)
	if err == nil {
		err = w.enter()
	}
	if err != nil {
		return nil, fault.Wrap(op, a.Target, err)
	}
	defer w.mu.Unlock()
	var t *target
	if a.Target == libmpi.ProcNull {
		a.Src, a.Dst = nil, nil
	} else if t, err = w.admit(a.Target); err == nil && w.epoch != locked && w.epoch != lockedAll {
		err = w.wrongEpoch("the request forms need a lock")
	}
	if err != nil {
		return nil, fault.Wrap(op, a.Target, err)
	}
	r, err := w.track(op, t, a)
	if err != nil {
		return nil, err
	}
	if race.Enabled && t != nil {
		r.Lend(w.lend(t, a))
	}
	if len(w.requests) == cap(w.requests) {
		w.requests = slices.DeleteFunc(w.requests, (*p2p.Request).Finished)
		w.requests = slices.Grow(w.requests, len(w.requests))
	}
	w.requests = append(w.requests, r)
	return r, nil
}

// track starts an access that has a request.
func (w *Window) track(op string, t *target, a libmpi.Access) (r *p2p.Request, err error) {
	switch {
	case t == nil: // ProcNull, for which the access is empty
		return trackWith(op, &a, nil)
	case !w.traits.waits:
		return w.driver.track(op, a)
	}
	err = w.unlocked(t, func() (err error) {
		r, err = w.driver.track(op, a)
		return err
	})
	return r, err
}

// hold pins buffers until the accesses to t are complete.
func (w *Window) hold(t *target, bufs ...[]byte) {
	for _, b := range bufs {
		t.pins.add(b)
	}
	if !t.touched {
		t.touched = true
		w.touched = append(w.touched, t)
	}
}

// lend shows the race detector that an access to t, which has started, owns its buffers until it is complete.
func (w *Window) lend(t *target, a libmpi.Access) race.Loan {
	touch := func(piece libmpi.Access) error {
		race.Touch(piece.Src, false)
		race.Touch(piece.Compare, false)
		race.Touch(piece.Dst, true)
		return nil
	}
	loan := race.Lend(func() {
		if a.Views == nil {
			_ = touch(a)
		} else {
			_ = eachPiece(&a, touch)
		}
	})
	t.pins.loans = t.pins.loans.And(loan)
	w.hold(t)
	return loan
}

// admit returns the target, if an epoch is open to it.
func (w *Window) admit(rank int) (*target, error) {
	t, err := w.idleTarget(rank)
	switch {
	case err != nil:
		return nil, err
	case w.epoch == none:
		return nil, w.wrongEpoch("an access needs Fence, Start, Lock or LockAll first")
	case w.epoch == started && !t.inGroup:
		return nil, fault.New(fault.ErrEpoch, "the target was not given to Start")
	case w.epoch == locked && t.holders == 0:
		return nil, fault.New(fault.ErrEpoch, "the target is not locked")
	}
	return t, nil
}

// prepare checks everything about a that does not depend on the epoch.
func (w *Window) prepare(a *libmpi.Access, offset int) (err error) {
	if w.Layout() == nil {
		return errNil
	}
	l := w.layout
	reduces := a.Verb == libmpi.Accumulate || a.Verb == libmpi.GetAccumulate || a.Verb == libmpi.FetchAndOp
	single := a.Verb == libmpi.FetchAndOp || a.Verb == libmpi.CompareAndSwap
	if a.Op == libmpi.NoOp {
		a.Src = nil
	}
	switch {
	case reduces && a.Op == libmpi.Custom:
		return fault.Invalid("the operation is nil, or made by NewOp; windows take only the predefined ones")
	case a.Op == libmpi.MinLoc || a.Op == libmpi.MaxLoc:
		return fault.Invalid("MinLoc and MaxLoc are for collectives")
	case (a.Op == libmpi.Min || a.Op == libmpi.Max) && w.traits.library && l.Kind <= reflect.Uintptr && p2p.Miscomputes(a.Op, l.Kind):
		return fmt.Errorf("%w: %s compares unsigned integers as signed; use a signed type", errors.ErrUnsupported, libmpi.Version())
	case a.Verb == libmpi.Accumulate && a.Op == libmpi.NoOp:
		return fault.Invalid("NoOp is for the calls that fetch")
	case single && !l.Scalar():
		return fault.Invalid("%s is not a number or a boolean; see FieldAtomics", l.Name)
	case single && (a.Dst == nil || a.Src == nil && a.Op != libmpi.NoOp || a.Compare == nil && !reduces):
		return fault.Invalid("a pointer is nil")
	case a.Verb == libmpi.GetAccumulate && a.Op != libmpi.NoOp && len(a.Src) != len(a.Dst):
		return fault.Invalid("dst has %d elements and src has %d", len(a.Dst)/l.Size, len(a.Src)/l.Size)
	case layout.Overlap(a.Dst, a.Src) || layout.Overlap(a.Dst, a.Compare):
		return fault.Invalid("dst overlaps another buffer")
	}
	if err := w.traits.admitMemory(a.Src, a.Dst, a.Compare); err != nil {
		return err
	}
	if a.Kind = l.Kind; a.Verb == libmpi.CompareAndSwap {
		if a.Kind, err = bitsOf(l); err != nil {
			return err
		}
	}
	if a.Target != libmpi.ProcNull {
		a.Disp, err = w.locate(a.Target, offset, a.Span()/l.Size)
	}
	return err
}

// bitsOf returns the kind as which MPI, which compares only integers, can compare a scalar.
func bitsOf(l *layout.Layout) (reflect.Kind, error) {
	switch l.Kind {
	case reflect.Bool:
		return reflect.Uint8, nil
	case reflect.Float32:
		return reflect.Uint32, nil
	case reflect.Float64, reflect.Complex64:
		return reflect.Uint64, nil
	case reflect.Complex128:
		return 0, fault.Invalid("compare-and-swap takes at most 8 bytes, and %s has 16", l.Name)
	default:
		return l.Kind, nil
	}
}

// locate returns the displacement of n elements at an offset, if the target has them.
func (w *Window) locate(rank, offset, n int) (int, error) {
	if err := fault.CheckRank(rank, w.size); err != nil {
		return 0, err
	}
	e, index, what := w.extents[rank], offset, "target"
	if w.regions != nil {
		region, err := w.regions.find(rank, offset, w.syncs.Load())
		if err != nil {
			return 0, err
		}
		e, index, what = region.extent, offset-region.offset, "attached region"
	}
	if index < 0 || index > e.length || n > e.length-index {
		return 0, fault.New(fault.ErrBounds, "%d elements at offset %d, and the %s has %d", n, index, what, e.length)
	}
	return (e.start + index*w.layout.Size) / w.unit, nil
}
