package mpi

import (
	"reflect"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Op is a reduction over elements of type T. It is a function so that passing mpi.Sum infers T, and so
// that one that makes no sense for T, such as Max of complex numbers, does not compile.
type Op[T any] func() Reducer[T]

// Reducer is what an [Op] returns. It is opaque.
type Reducer[T any] struct{ inner p2p.Typed[T] }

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
func Sum[T Number]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Sum)} }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Prod)} }

// Min takes the least, as [Max] takes the greatest.
func Min[T Real]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Min)} }

// Max takes the greatest. As with Go's max, a NaN wins, and 0 is greater than -0. That holds in collectives unless the
// job is mixed (see [Init]). There, and on windows, the library decides, and ranks may get different results.
func Max[T Real]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Max)} }

// BitAnd is the & operator.
func BitAnd[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitAnd)} }

// BitOr is the | operator.
func BitOr[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitOr)} }

// BitXor is the ^ operator.
func BitXor[T Integer]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.BitXor)} }

// And is true if all are.
func And[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.And)} }

// Or is true if any is.
func Or[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Or)} }

// Xor is true if an odd number are.
func Xor[T ~bool]() Reducer[T] { return Reducer[T]{p2p.Builtin[T](libmpi.Xor)} }

// Loc is a value and where it was found, such as a rank. It is laid out as MPI_DOUBLE_INT and its like are.
type Loc[T Real] struct {
	Value T
	Index int32
}

// MinLoc takes the least value, and of equal ones that with the least index. A NaN wins, as in [Max].
func MinLoc[T Real]() Reducer[Loc[T]] { return located[T](libmpi.MinLoc) }

// MaxLoc takes the greatest value, and of equal ones that with the least index. A NaN wins, as in [Max].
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

// NewOp returns a reduction written in Go. f must set each dst[i] to src[i] combined with dst[i], by an
// associative operation. Unless it is commutative too, src comes from lower ranks than dst, and so is the
// left operand.
//
// MPI calls f on parts of the buffers. It must not keep the slices, write to src, or call Weft. If it
// panics, so does a blocking collective, and a non-blocking one fails.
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
