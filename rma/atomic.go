package rma

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/window"
)

// An Atomic makes atomic operations on a window whose elements are numbers or booleans, or on one such field of a
// window of structs. [Atomics] and [FieldAtomics] return one. Each call is an MPI_Fetch_and_op or an
// MPI_Compare_and_swap that has completed when the call returns. The calls are atomic with respect to each other and to
// [Window.Accumulate]. Any number of goroutines may share an Atomic.
//
// A call needs no epoch. It takes a shared lock on the target and releases it again, so it waits while another rank
// holds an exclusive lock. If this rank has already locked the target, the call uses that lock, which is faster. So
// call [Window.LockAll] once before making many calls. A call fails with [ErrEpoch] between Start and Complete, and in
// a fence's epoch in which this rank has made an access.
type Atomic[F any] struct {
	_     [0]*F // forbids conversion to another element type
	inner window.Field
}

func (a *Atomic[F]) core() *window.Field { return opaque.Cast[window.Field](a) }

// Atomics returns an [Atomic] for the elements of w, which must be numbers or booleans. It is not collective.
func Atomics[T any](w *Window[T]) (*Atomic[T], error) {
	return field("Atomics", w, func(element *T) *T { return element })
}

// FieldAtomics returns an [Atomic] for one field of the elements of w. Its offsets still count whole elements.
// FieldAtomics calls pick once, and pick must return the address of that field:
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

// Store sets the value at an offset in the target's memory.
func (a *Atomic[F]) Store(target, offset int, value F) error {
	_, err := a.apply("Atomic.Store", libmpi.Replace, target, offset, value, value)
	return err
}

// Swap sets the value at an offset in the target's memory, and returns the old value.
func (a *Atomic[F]) Swap(target, offset int, value F) (old F, err error) {
	return a.apply("Atomic.Swap", libmpi.Replace, target, offset, value, value)
}

// Add adds delta to the value at an offset in the target's memory. It returns the old value, as MPI does, whereas
// package sync/atomic returns the new one.
func (a *Atomic[F]) Add(target, offset int, delta F) (old F, err error) {
	return a.apply("Atomic.Add", libmpi.Sum, target, offset, delta, delta)
}

// CompareAndSwap stores value at an offset in the target's memory, if the value there has the same bits as compare. It
// returns the old value, so the swap has happened if that is the same as compare.
func (a *Atomic[F]) CompareAndSwap(target, offset int, compare, value F) (old F, err error) {
	return a.apply("Atomic.CompareAndSwap", libmpi.Custom, target, offset, value, compare)
}
