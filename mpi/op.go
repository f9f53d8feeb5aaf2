package mpi

import (
	"reflect"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Op is a reduction operation on elements of type T, like an MPI_Op. Pass a predefined one by its name, without calling
// it, as in mpi.Allreduce(c, dst, src, mpi.Sum). [NewOp] makes others.
//
// Op is a function type so that Go can infer T. An operation that makes no sense for T, such as [Max] of complex
// numbers, then fails to compile.
type Op[T any] func() Reducer[T]

// Reducer is the opaque value that an [Op] returns. Programs do not need to use it.
type Reducer[T any] struct{ inner p2p.Typed[T] }

// Integer is the set of types that the bitwise reductions accept.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the set of types that [Min], [Max], [MinLoc] and [MaxLoc] accept.
type Real interface {
	Integer | ~float32 | ~float64
}

// Number is the set of types that [Sum] and [Prod] accept.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds, MPI_SUM.
func Sum[T Number]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Sum)} }

// Prod is the [Op] that multiplies, MPI_PROD.
func Prod[T Number]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Prod)} }

// Min is the [Op] that takes the least value, MPI_MIN. The result is NaN if any value is, and -0 is less than 0, with
// the same exceptions as for [Max].
func Min[T Real]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Min)} }

// Max is the [Op] that takes the greatest value, MPI_MAX. As with Go's max, the result is NaN if any value is, and 0 is
// greater than -0. Those two rules do not hold in a mixed job (see [Init]), or on the windows of package rma. There the
// library decides, and ranks may get different results.
func Max[T Real]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Max)} }

// BitAnd is the [Op] for bitwise and, MPI_BAND.
func BitAnd[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitAnd)} }

// BitOr is the [Op] for bitwise or, MPI_BOR.
func BitOr[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitOr)} }

// BitXor is the [Op] for bitwise exclusive or, MPI_BXOR.
func BitXor[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitXor)} }

// And is the [Op] whose result is true if all values are true, MPI_LAND.
func And[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.And)} }

// Or is the [Op] whose result is true if any value is true, MPI_LOR.
func Or[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Or)} }

// Xor is the [Op] whose result is true if an odd number of values are true, MPI_LXOR.
func Xor[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Xor)} }

// Loc is the element type for [MinLoc] and [MaxLoc]. It has the same layout as MPI's pair types, such as
// MPI_DOUBLE_INT.
type Loc[T Real] struct {
	Value T     // the value to compare
	Index int32 // where the value was found, such as a rank
}

// MinLoc is the [Op] that takes the [Loc] with the least value, MPI_MINLOC. Among equal values it takes the least
// index. It treats NaN as [Min] does.
func MinLoc[T Real]() Reducer[Loc[T]] { return located[T](libmpi.MinLoc) }

// MaxLoc is the [Op] that takes the [Loc] with the greatest value, MPI_MAXLOC. Among equal values it takes the least
// index. It treats NaN as [Max] does.
func MaxLoc[T Real]() Reducer[Loc[T]] { return located[T](libmpi.MaxLoc) }

func located[T Real](op libmpi.Op) Reducer[Loc[T]] {
	if r, ok := p2p.Located[Loc[T]](op, reflect.TypeFor[T]().Kind()); ok {
		return Reducer[Loc[T]]{r}
	}
	return Reducer[Loc[T]]{p2p.Custom(func(dst, src []Loc[T]) {
		for i, s := range src {
			if d := dst[i]; s.Value == d.Value && s.Index < d.Index || s.Value != d.Value && s.Value < d.Value == (op == libmpi.MinLoc) {
				dst[i] = s
			}
		}
	}, true)}
}

// NewOp returns a reduction operation that is written in Go, as MPI_Op_create does. The result does not have to be
// freed.
//
// f must set each dst[i] to the combination of src[i] and dst[i], by an associative operation. If commutative is false,
// src comes from lower ranks than dst, and so is the left operand.
//
// MPI may call f several times, on parts of the buffers. f must not keep the slices, write to src, or call Weft. If f
// panics, a blocking collective panics too, and a non-blocking one fails with an error.
func NewOp[T any](f func(dst, src []T), commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	r := Reducer[T]{p2p.Custom(f, commutative)}
	return func() Reducer[T] { return r }
}

func (op Op[T]) reducer() p2p.Reducer {
	if op == nil {
		return p2p.Reducer{}
	}
	return op().inner.Reducer()
}
