// Package combine is the predefined reductions.
package combine

import (
	"math"
	"reflect"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Func sets out to left combined with right, either of which it may be. All are as long, and aligned for their numbers.
type Func = func(out, left, right []byte)

type table = [libmpi.MaxLoc + 1]Func

var tables = [...]table{
	reflect.Bool: {libmpi.And: and[uint8], libmpi.Or: or[uint8], libmpi.Xor: xor[uint8]},
	reflect.Int:  integers[int64](), reflect.Int8: integers[int8](), reflect.Int16: integers[int16](),
	reflect.Int32: integers[int32](), reflect.Int64: integers[int64](),
	reflect.Uint: integers[uint64](), reflect.Uint8: integers[uint8](), reflect.Uint16: integers[uint16](),
	reflect.Uint32: integers[uint32](), reflect.Uint64: integers[uint64](), reflect.Uintptr: integers[uint64](),
	reflect.Float32: reals[float32](), reflect.Float64: reals[float64](),
	reflect.Complex64: numbers[complex64](), reflect.Complex128: numbers[complex128](),
}

// Of returns a reduction for one kind of number, or nil if there is none. For MinLoc and MaxLoc, it
// is the kind of the value.
func Of(op libmpi.Op, kind reflect.Kind) Func {
	if uint(op) >= uint(len(table{})) || int(kind) >= len(tables) {
		return nil
	}
	return tables[kind][op]
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type ordered interface{ integer | float32 | float64 }

type number interface {
	ordered | complex64 | complex128
}

func numbers[T number]() table { return table{libmpi.Sum: sum[T], libmpi.Prod: product[T]} }

func reals[T ordered]() table {
	t := numbers[T]()
	t[libmpi.Min], t[libmpi.Max] = least[T], greatest[T]
	t[libmpi.MinLoc], t[libmpi.MaxLoc] = located[T](true), located[T](false)
	return t
}

func integers[T integer]() table {
	t := reals[T]()
	t[libmpi.BitAnd], t[libmpi.BitOr], t[libmpi.BitXor] = and[T], or[T], xor[T]
	return t
}

func all[T any](out, left, right []byte) (o, l, r []T) {
	o = layout.Elements[T](out)
	return o, layout.Elements[T](left)[:len(o)], layout.Elements[T](right)[:len(o)]
}

func sum[T number](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = l[i] + r[i]
	}
}

func product[T number](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = l[i] * r[i]
	}
}

func least[T ordered](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = min(l[i], r[i])
	}
}

func greatest[T ordered](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = max(l[i], r[i])
	}
}

func and[T integer](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = l[i] & r[i]
	}
}

func or[T integer](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = l[i] | r[i]
	}
}

func xor[T integer](out, left, right []byte) {
	o, l, r := all[T](out, left, right)
	for i := range o {
		o[i] = l[i] ^ r[i]
	}
}

type pair[T any] struct {
	value T
	index int32
}

// beats reports whether a is the lesser value, or the greater. A NaN beats any number, as in Go's min and max.
func beats[T ordered](a, b T, least bool) bool {
	return least && a < b || !least && a > b || math.IsNaN(float64(a)) && !math.IsNaN(float64(b))
}

func located[T ordered](least bool) Func {
	return func(out, left, right []byte) {
		o, l, r := all[pair[T]](out, left, right)
		for i := range o {
			if a, b := l[i], r[i]; beats(a.value, b.value, least) || a.index < b.index && !beats(b.value, a.value, least) {
				o[i] = a
			} else {
				o[i] = b
			}
		}
	}
}
