package p2p

import (
	"reflect"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Reducer is a predefined reduction, or one written in Go.
type Reducer struct {
	op       libmpi.Op
	custom   *func(dst, src []byte)
	commutes bool
	code     uintptr      // of the program's function, by which check mode names it
	pair     reflect.Kind // of the value, for MinLoc and MaxLoc
}

// Typed is a Reducer for one element type, which cannot be converted to that of another.
type Typed[T any] struct {
	_ [0]T
	r Reducer
}

// Reducer returns t without its type.
func (t Typed[T]) Reducer() Reducer { return t.r }

// Builtin returns one of MPI's reductions.
func Builtin[T any](op libmpi.Op) Typed[T] { return Typed[T]{r: Reducer{op: op}} }

// Custom returns a reduction written in Go.
func Custom[T any](f func(dst, src []T), commutes bool) Typed[T] {
	raw := func(dst, src []byte) { f(layout.Elements[T](dst), layout.Elements[T](src)) }
	return Typed[T]{r: Reducer{custom: &raw, commutes: commutes, code: reflect.ValueOf(f).Pointer()}}
}

// Located returns MinLoc or MaxLoc for a value of the given kind and an int32, if MPI has that pair.
func Located[T any](op libmpi.Op, value reflect.Kind) (_ Typed[T], ok bool) {
	return Typed[T]{r: Reducer{op: op, pair: value}}, libmpi.PairOf(value) != 0
}

// Op returns which of MPI's reductions r is, or libmpi.Custom.
func (r Reducer) Op() libmpi.Op { return r.op }

// Func returns a reduction that is written in Go, or nil, and whether r commutes.
func (r Reducer) Func() (f func(dst, src []byte), commutes bool) {
	if r.custom == nil {
		return nil, true
	}
	return *r.custom, r.commutes
}

// Pair returns the kind of the value, for MinLoc and MaxLoc.
func (r Reducer) Pair() reflect.Kind { return r.pair }

// check fails if r is not for a collective.
func (r Reducer) check() error {
	switch {
	case r.op == libmpi.Replace || r.op == libmpi.NoOp:
		return fault.Invalid("Replace and NoOp are for windows")
	case r.op == libmpi.Custom && r.custom == nil:
		return fault.Invalid("the operation is nil")
	}
	return nil
}

// recovering returns r with a function that does not panic, but sets *first to the first value with which it would have.
func (r Reducer) recovering(first *any) Reducer {
	if f := r.custom; f != nil {
		guarded := func(dst, src []byte) {
			defer func() {
				if p := recover(); *first == nil {
					*first = p
				}
			}()
			(*f)(dst, src)
		}
		r.custom = &guarded
	}
	return r
}

// resolve returns the operation and datatype for a collective. The caller releases g, if there is one.
func (r Reducer) resolve(l *layout.Layout) (op, typ libmpi.Handle, g *libmpi.GoOp, err error) {
	switch err := r.check(); {
	case err != nil:
		return 0, 0, nil, err
	case Miscomputes(r.op, r.pair):
		r.custom, r.commutes = replacements[r.op][r.pair], true
	case r.op == libmpi.MinLoc || r.op == libmpi.MaxLoc:
		return r.op.Handle(), libmpi.PairOf(r.pair), nil, nil
	case Miscomputes(r.op, l.Kind):
		r.custom, r.commutes = replacements[r.op][l.Kind], true
	case r.op != libmpi.Custom:
		return r.op.Handle(), libmpi.TypeOf(l.Kind), nil, nil
	}
	if g, err = libmpi.NewGoOp(l, r.custom, r.commutes); err != nil {
		return 0, 0, nil, err
	}
	return g.Op, g.Type, g, nil
}
