// Package combine is the predefined reductions, in Go.
package combine

import (
	"reflect"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// Func combines src into dst, which is as long. Both are aligned for their numbers.
type Func = func(dst, src []byte)

type table = [native.Xor + 1]Func

var tables = [...]table{
	reflect.Bool: {native.And: and[uint8], native.Or: or[uint8], native.Xor: xor[uint8]},
	reflect.Int:  integers[int64](), reflect.Int8: integers[int8](), reflect.Int16: integers[int16](),
	reflect.Int32: integers[int32](), reflect.Int64: integers[int64](),
	reflect.Uint: integers[uint64](), reflect.Uint8: integers[uint8](), reflect.Uint16: integers[uint16](),
	reflect.Uint32: integers[uint32](), reflect.Uint64: integers[uint64](), reflect.Uintptr: integers[uint64](),
	reflect.Float32: reals[float32](), reflect.Float64: reals[float64](),
	reflect.Complex64: numbers[complex64](), reflect.Complex128: numbers[complex128](),
}

// Of returns a reduction for one kind of number, or nil if there is none.
func Of(op native.Op, kind reflect.Kind) Func {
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

func numbers[T number]() table { return table{native.Sum: sum[T], native.Prod: product[T]} }

func reals[T ordered]() table {
	t := numbers[T]()
	t[native.Min], t[native.Max] = least[T], greatest[T]
	return t
}

func integers[T integer]() table {
	t := reals[T]()
	t[native.BitAnd], t[native.BitOr], t[native.BitXor] = and[T], or[T], xor[T]
	return t
}

func both[T any](dst, src []byte) (to, from []T) {
	from = layout.Elements[T](src)
	return layout.Elements[T](dst)[:len(from)], from
}

func sum[T number](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] += v
	}
}

func product[T number](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] *= v
	}
}

func least[T ordered](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] = min(to[i], v)
	}
}

func greatest[T ordered](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] = max(to[i], v)
	}
}

func and[T integer](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] &= v
	}
}

func or[T integer](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] |= v
	}
}

func xor[T integer](dst, src []byte) {
	to, from := both[T](dst, src)
	for i, v := range from {
		to[i] ^= v
	}
}
