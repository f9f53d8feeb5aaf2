package engine

import (
	"bytes"
	"reflect"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

type reduction struct {
	op   native.Op
	kind reflect.Kind
}

// replacements holds Go's version of each predefined reduction that the library gets wrong. MPICH 4.0
// compares unsigned integers as signed, and Open MPI's vector code saturates sums of 8 and 16 bits. It is
// fixed while Weft runs.
var replacements [native.NoOp + 1][reflect.Complex128 + 1]*func(dst, src []byte)

// Miscomputes reports whether the library gets a predefined reduction wrong.
func Miscomputes(op native.Op, kind reflect.Kind) bool { return replacements[op][kind] != nil }

// findReplacements tries the suspect reductions on values that overflow and that set the top bit.
func findReplacements() error {
	suspects := map[reduction]func(dst, src []byte){
		{native.Sum, reflect.Int8}: add[uint8], {native.Sum, reflect.Uint8}: add[uint8],
		{native.Sum, reflect.Int16}: add[uint16], {native.Sum, reflect.Uint16}: add[uint16],
	}
	for kind, f := range map[reflect.Kind][2]func(dst, src []byte){
		reflect.Uint8: {least[uint8], greatest[uint8]}, reflect.Uint16: {least[uint16], greatest[uint16]},
		reflect.Uint32: {least[uint32], greatest[uint32]}, reflect.Uint64: {least[uint64], greatest[uint64]},
		reflect.Uint: {least[uint64], greatest[uint64]}, reflect.Uintptr: {least[uint64], greatest[uint64]},
	} {
		suspects[reduction{native.Min, kind}], suspects[reduction{native.Max, kind}] = f[0], f[1]
	}

	const size = 256 // enough for the widest vectors
	src, got, want := make([]byte, size), make([]byte, size), make([]byte, size)
	for r, f := range suspects {
		for i := range size {
			src[i], got[i], want[i] = byte(i*37), byte(i), byte(i)
		}
		if err := native.ReduceLocal(native.BufferOf(got, r.kind), src, r.op.Handle()); err != nil {
			return err
		}
		if f(want, src); !bytes.Equal(got, want) {
			replacements[r.op][r.kind] = &f
		}
	}
	return nil
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func add[T unsigned](dst, src []byte) {
	to := layout.Elements[T](dst)
	for i, v := range layout.Elements[T](src) {
		to[i] += v
	}
}

func least[T unsigned](dst, src []byte) {
	to := layout.Elements[T](dst)
	for i, v := range layout.Elements[T](src) {
		to[i] = min(to[i], v)
	}
}

func greatest[T unsigned](dst, src []byte) {
	to := layout.Elements[T](dst)
	for i, v := range layout.Elements[T](src) {
		to[i] = max(to[i], v)
	}
}
