package rma

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/window"
)

// Atomic operates on one number or boolean in each element of a window. Its calls are complete on return,
// and atomic against each other and against Accumulate. Any number of goroutines may share it.
//
// A call needs no epoch: it takes a shared lock for its own length, and so waits for another rank's
// exclusive one. If this rank has locked the target, it runs under that lock instead, which is faster; call
// [Window.LockAll] once for that. It cannot run between Start and Complete, or among a fence's accesses.
type Atomic[F any] struct {
	_     [0]*F // forbids conversion to another element type
	inner window.Field
}

func (a *Atomic[F]) core() *window.Field { return opaque.Cast[window.Field](a) }

// Atomics returns the atomic operations on the elements of w, which must be numbers or booleans.
func Atomics[T any](w *Window[T]) (*Atomic[T], error) {
	return field("Atomics", w, func(element *T) *T { return element })
}

// FieldAtomics returns the atomic operations on one field of the elements of w. pick is called once, and
// returns the field's address:
//
//	counts, err := rma.FieldAtomics(w, func(e *Entry) *int64 { return &e.Count })
func FieldAtomics[T, F any](w *Window[T], pick func(element *T) *F) (*Atomic[F], error) {
	return field("FieldAtomics", w, pick)
}

func field[T, F any](op string, w *Window[T], pick func(*T) *F) (*Atomic[F], error) {
	offset := -1
	if element := new(T); pick != nil {
		offset = int(uintptr(unsafe.Pointer(pick(element))) - uintptr(unsafe.Pointer(element)))
	}
	var f window.Field
	l, err := layout.Of[F]()
	if err == nil {
		f, err = w.core().Field(l, offset)
	}
	if err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	return &Atomic[F]{inner: f}, nil
}

func (a *Atomic[F]) apply(name string, op libmpi.Op, target, offset int, operand, compare F) (old F, err error) {
	var words [3]window.Word
	copy(layout.One(&words[0]), layout.One(&operand))
	copy(layout.One(&words[1]), layout.One(&compare))
	if words[2], err = a.core().TracedApply(name, op, target, offset, words[0], words[1]); err == nil {
		copy(layout.One(&old), layout.One(&words[2]))
	}
	return old, err
}

// Load returns the value at an offset in the target's memory.
func (a *Atomic[F]) Load(target, offset int) (F, error) {
	var zero F
	return a.apply("Atomic.Load", libmpi.NoOp, target, offset, zero, zero)
}

// Store sets the value.
func (a *Atomic[F]) Store(target, offset int, value F) error {
	_, err := a.apply("Atomic.Store", libmpi.Replace, target, offset, value, value)
	return err
}

// Swap sets the value, and returns the old one.
func (a *Atomic[F]) Swap(target, offset int, value F) (old F, err error) {
	return a.apply("Atomic.Swap", libmpi.Replace, target, offset, value, value)
}

// Add adds delta to the value, and returns the old one, as MPI does and sync/atomic does not.
func (a *Atomic[F]) Add(target, offset int, delta F) (old F, err error) {
	return a.apply("Atomic.Add", libmpi.Sum, target, offset, delta, delta)
}

// CompareAndSwap sets the value if its bits are those of compare. It returns the old one, which equals
// compare if it did.
func (a *Atomic[F]) CompareAndSwap(target, offset int, compare, value F) (old F, err error) {
	return a.apply("Atomic.CompareAndSwap", libmpi.Custom, target, offset, value, compare)
}
