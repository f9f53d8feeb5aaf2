package mpi

import (
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// Op is a reduction over elements of type T. It is a function so that passing mpi.Sum infers T, and so
// that one that makes no sense for T, such as Max of complex numbers, does not compile.
type Op[T any] func() Reducer[T]

// Reducer is what an [Op] returns. It is opaque.
type Reducer[T any] engine.Reducer

// Integer is the constraint for bitwise reductions.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the constraint for reductions that compare.
type Real interface {
	Integer | ~float32 | ~float64
}

// Number is the constraint for arithmetic reductions.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum adds.
func Sum[T Number]() Reducer[T] { return Reducer[T](engine.Predefined(native.Sum)) }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return Reducer[T](engine.Predefined(native.Prod)) }

// Min takes the least.
func Min[T Real]() Reducer[T] { return Reducer[T](engine.Predefined(native.Min)) }

// Max takes the greatest.
func Max[T Real]() Reducer[T] { return Reducer[T](engine.Predefined(native.Max)) }

// BitAnd is the & operator.
func BitAnd[T Integer]() Reducer[T] { return Reducer[T](engine.Predefined(native.BitAnd)) }

// BitOr is the | operator.
func BitOr[T Integer]() Reducer[T] { return Reducer[T](engine.Predefined(native.BitOr)) }

// BitXor is the ^ operator.
func BitXor[T Integer]() Reducer[T] { return Reducer[T](engine.Predefined(native.BitXor)) }

// And is true if all are.
func And[T ~bool]() Reducer[T] { return Reducer[T](engine.Predefined(native.And)) }

// Or is true if any is.
func Or[T ~bool]() Reducer[T] { return Reducer[T](engine.Predefined(native.Or)) }

// Xor is true if an odd number are.
func Xor[T ~bool]() Reducer[T] { return Reducer[T](engine.Predefined(native.Xor)) }

// NewOp returns a reduction written in Go. f must set each dst[i] to src[i] combined with dst[i], by an
// associative operation. Unless it is commutative too, src comes from lower ranks than dst, and so is the
// left operand.
//
// MPI calls f on parts of the buffers. It must not keep the slices, write to src, or call Weft. If it
// panics, so does the collective.
func NewOp[T any](f func(dst, src []T), commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	r := Reducer[T](engine.Custom(func(dst, src []byte) {
		f(layout.Elements[T](dst), layout.Elements[T](src))
	}, commutative))
	return func() Reducer[T] { return r }
}
