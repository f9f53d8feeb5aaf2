package window

import (
	"context"
	"errors"
	"reflect"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Word has room, and the alignment, for any scalar.
type Word [2]uint64

// Field is a scalar at a fixed place in each element of a window.
type Field struct {
	window *Window
	layout *layout.Layout
	offset int // in bytes
}

// Field returns the scalar of layout l that lies offset bytes into each element.
func (w *Window) Field(l *layout.Layout, offset int) (Field, error) {
	switch {
	case w.Layout() == nil:
		return Field{}, errNil
	case !l.Scalar():
		return Field{}, fault.Invalid("%s is not a number or a boolean; FieldAtomics takes one field of a struct", l.Name)
	case offset < 0 || offset > w.layout.Size-l.Size:
		return Field{}, fault.Invalid("the function must return the address of a field of its argument")
	case offset%w.unit != 0:
		return Field{}, fault.Invalid("in a window with foreign ranks, only the first field can be addressed")
	}
	return Field{w, l, offset}, nil
}

// Apply makes one atomic operation, and returns the old value once it is complete. op is libmpi.Custom for
// compare-and-swap.
func (f *Field) Apply(name string, op libmpi.Op, rank, offset int, operand, compare Word) (old Word, err error) {
	a, t, err := f.prepare(op, rank, offset)
	if err != nil || rank == libmpi.ProcNull {
		return old, fault.Wrap(name, rank, err)
	}
	t.atomics.Lock()
	defer t.atomics.Unlock()
	if t.scratch == nil {
		t.scratch = new([3]Word)
	}
	*t.scratch = [3]Word{operand, compare}
	word := func(i int) []byte { return layout.One(&t.scratch[i])[:f.layout.Size] }
	a.Src, a.Compare, a.Dst = word(0), word(1), word(2)
	err = f.window.do(name, rank, func() error { return f.window.atomically(t, a) })
	return t.scratch[2], err
}

func (f *Field) prepare(op libmpi.Op, rank, offset int) (a libmpi.Access, t *target, err error) {
	if f == nil || f.window == nil {
		return a, nil, errNil
	}
	w := f.window
	a = libmpi.Access{Verb: libmpi.FetchAndOp, Kind: f.layout.Kind, Op: op, Target: rank}
	if op == libmpi.Custom {
		a.Verb = libmpi.CompareAndSwap
		a.Kind, err = bitsOf(f.layout)
	} else if op == libmpi.Sum && a.Kind == reflect.Bool {
		err = fault.Invalid("booleans cannot be added")
	}
	if err == nil && rank != libmpi.ProcNull {
		a.Disp, err = w.locate(rank, offset, 1)
		a.Disp += f.offset
	}
	if err == nil {
		err = w.enter()
	}
	if err != nil {
		return a, nil, err
	}
	defer w.mu.Unlock()
	if rank != libmpi.ProcNull {
		t = w.target(rank)
	}
	return a, t, nil
}

// atomically makes an access and completes it, under this rank's lock on t or else a brief shared one.
func (w *Window) atomically(t *target, a libmpi.Access) error {
	if err := w.until(context.Background(), func() bool { return !w.busy && !t.busy && w.wantAll == 0 }); err != nil {
		return err
	}
	switch w.epoch {
	case fenceBusy, started:
		return w.wrongEpoch("an operation that completes on return needs a lock or no epoch")
	case fenced:
		w.epoch = none
	default:
	}
	covered := w.epoch == lockedAll || t.holders > 0
	w.hold(t, a.Src) // the three words are one object
	err := w.unlocked(t, func() error {
		end := libmpi.Flush
		if !covered {
			if err := w.driver.sync(libmpi.LockShared, t.rank, nil, fleeting); err != nil {
				return err
			}
			end = libmpi.Unlock
		}
		err := w.driver.access(a, true)
		return errors.Join(err, w.driver.sync(end, t.rank, nil, 0))
	})
	if err == nil {
		t.pins.release()
	}
	return err
}
