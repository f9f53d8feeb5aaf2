package mpi_test

// This file lists the model's element types, and says in plain Go what each reduction does to them.

import (
	"math"

	"github.com/weft-hpc/weft/mpi"
)

// modelElement plays a step with elements of one type.
type modelElement interface {
	playMove(*step)
	playReduction(*step)
	playSlices(*step)
	playNeighbors(*step)
	playMessages(*step)
}

var modelElements = []modelElement{
	integerElement[int8](), integerElement[uint8](), integerElement[int16](), integerElement[uint16](),
	integerElement[int32](), integerElement[uint32](), integerElement[int](), integerElement[uint64](),
	floatElement[float32](), floatElement[float64](),
	locElement(floatElement[float32]()), locElement(floatElement[float64]()),
	locElement(integerElement[int16]()), locElement(integerElement[int]()), locElement(integerElement[uint8]()),
	boolElement(), complexElement(), affineElement(), tripleElement(),
}

type element[T any] struct {
	// of makes a value from random bits. The lowest three are not random, but name the process that sends it.
	of   func(bits uint64) T
	same func(a, b T) bool
	ops  []modelOp[T]
}

type modelOp[T any] struct {
	name  string
	op    mpi.Op[T]
	model func(left, right T) T
}

func goOp[T any](name string, commutative bool, f func(left, right T) T) modelOp[T] {
	return modelOp[T]{name, mpi.NewOp(func(dst, src []T) {
		for i := range dst {
			dst[i] = f(src[i], dst[i])
		}
	}, commutative), f}
}

func identical[T comparable](a, b T) bool { return a == b }

func realOps[T mpi.Real]() []modelOp[T] {
	return []modelOp[T]{
		{"Sum", mpi.Sum[T], func(a, b T) T { return a + b }},
		{"Prod", mpi.Prod[T], func(a, b T) T { return a * b }},
		{"Min", mpi.Min[T], func(a, b T) T { return min(a, b) }},
		{"Max", mpi.Max[T], func(a, b T) T { return max(a, b) }},
		goOp("the leftmost", false, func(a, _ T) T { return a }),
	}
}

func integerElement[T mpi.Integer]() element[T] {
	return element[T]{func(bits uint64) T { return T(mix(bits)) }, identical[T], append(realOps[T](),
		modelOp[T]{"BitAnd", mpi.BitAnd[T], func(a, b T) T { return a & b }},
		modelOp[T]{"BitOr", mpi.BitOr[T], func(a, b T) T { return a | b }},
		modelOp[T]{"BitXor", mpi.BitXor[T], func(a, b T) T { return a ^ b }},
	)}
}

// floatElement has values whose sums and products are exact, and so do not depend on the order.
func floatElement[T float32 | float64]() element[T] {
	minusZero := math.Copysign(0, -1)
	values := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, 0, 0, minusZero, minusZero, minusZero, 0.5, 1, 2, 3, -1, -1.5, -7}
	return element[T]{
		func(bits uint64) T { return T(values[bits>>60]) },
		func(a, b T) bool {
			return isNaN(a) && isNaN(b) || math.Float64bits(float64(a)) == math.Float64bits(float64(b))
		},
		realOps[T](),
	}
}

func isNaN[T mpi.Real](v T) bool { return math.IsNaN(float64(v)) }

// locElement has few values, so that ties are common, and indices that differ between processes.
func locElement[T mpi.Real](value element[T]) element[mpi.Loc[T]] {
	best := func(beats func(a, b T) bool) func(a, b mpi.Loc[T]) mpi.Loc[T] {
		wins := func(a, b T) bool { return beats(a, b) || isNaN(a) && !isNaN(b) }
		return func(a, b mpi.Loc[T]) mpi.Loc[T] {
			if wins(a.Value, b.Value) || !wins(b.Value, a.Value) && a.Index < b.Index {
				return a
			}
			return b
		}
	}
	return element[mpi.Loc[T]]{
		func(bits uint64) mpi.Loc[T] {
			return mpi.Loc[T]{Value: value.of(bits >> 60 << 60), Index: int32(int8(bits))}
		},
		func(a, b mpi.Loc[T]) bool { return value.same(a.Value, b.Value) && a.Index == b.Index },
		[]modelOp[mpi.Loc[T]]{
			{"MinLoc", mpi.MinLoc[T], best(func(a, b T) bool { return a < b })},
			{"MaxLoc", mpi.MaxLoc[T], best(func(a, b T) bool { return a > b })},
		},
	}
}

func boolElement() element[bool] {
	return element[bool]{func(bits uint64) bool { return bits>>63 == 0 }, identical[bool], []modelOp[bool]{
		{"And", mpi.And[bool], func(a, b bool) bool { return a && b }},
		{"Or", mpi.Or[bool], func(a, b bool) bool { return a || b }},
		{"Xor", mpi.Xor[bool], func(a, b bool) bool { return a != b }},
	}}
}

func complexElement() element[complex128] {
	of := func(bits uint64) complex128 { return complex(float64(int8(bits>>8)), float64(int8(bits>>16))) }
	return element[complex128]{of, identical[complex128], []modelOp[complex128]{
		{"Sum", mpi.Sum[complex128], func(a, b complex128) complex128 { return a + b }},
		{"Prod", mpi.Prod[complex128], func(a, b complex128) complex128 { return a * b }},
	}}
}

// affine is the function x*Scale + Shift. It has padding, and composition shows any change in the order of ranks.
type affine struct {
	Shift uint16
	Scale uint64
}

func affineElement() element[affine] {
	of := func(bits uint64) affine { return affine{uint16(bits >> 48), bits>>3 | 1} }
	return element[affine]{of, identical[affine], []modelOp[affine]{
		goOp("composition", false, func(a, b affine) affine { return affine{a.Shift*uint16(b.Scale) + b.Shift, a.Scale * b.Scale} }),
	}}
}

// tripleElement has a size that is not a power of two, and is several of MPI's elements.
func tripleElement() element[[3]int16] {
	of := func(bits uint64) [3]int16 { return [3]int16{int16(bits), int16(bits >> 16), int16(bits >> 32)} }
	return element[[3]int16]{of, identical[[3]int16], []modelOp[[3]int16]{
		goOp("a commutative NewOp", true, func(a, b [3]int16) [3]int16 { return [3]int16{a[0] + b[0], a[1] ^ b[1], max(a[2], b[2])} }),
		goOp("the rightmost", false, func(_, b [3]int16) [3]int16 { return b }),
	}}
}
