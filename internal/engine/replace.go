package engine

import (
	"bytes"
	"reflect"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/native"
)

type reduction struct {
	op   native.Op
	kind reflect.Kind
}

// replacements holds Go's version of each predefined reduction that the library gets wrong, by the kind of number. It
// is fixed while Weft runs.
var replacements [native.NoOp + 1][reflect.Complex128 + 1]*func(dst, src []byte)

// Miscomputes reports whether the library gets a predefined reduction wrong.
func Miscomputes(op native.Op, kind reflect.Kind) bool { return replacements[op][kind] != nil }

func (r reduction) inGo() *func(dst, src []byte) {
	reduce := combine.Of(r.op, r.kind)
	f := func(dst, src []byte) { reduce(dst, src, dst) }
	return &f
}

// replaceComparisons works around native.DropsNaN. Libraries choose other algorithms for an operation of the
// program's, so every rank must do the same.
func replaceComparisons() {
	for _, op := range [...]native.Op{native.Min, native.Max, native.MinLoc, native.MaxLoc} {
		for _, kind := range [...]reflect.Kind{reflect.Float32, reflect.Float64} {
			replacements[op][kind] = reduction{op, kind}.inGo()
		}
	}
}

// findReplacements works around native.WrongReductions. It tries the suspects on values that overflow and that set the top bit.
func findReplacements() error {
	var suspects []reduction
	for _, kind := range [...]reflect.Kind{reflect.Int8, reflect.Uint8, reflect.Int16, reflect.Uint16} {
		suspects = append(suspects, reduction{native.Sum, kind})
	}
	for kind := reflect.Uint; kind <= reflect.Uintptr; kind++ {
		suspects = append(suspects, reduction{native.Min, kind}, reduction{native.Max, kind})
	}

	const size = 256 // enough for the widest vectors
	src, got, want := make([]byte, size), make([]byte, size), make([]byte, size)
	for _, r := range suspects {
		f := r.inGo()
		for i := range size {
			src[i], got[i], want[i] = byte(i*37), byte(i), byte(i)
		}
		if err := native.ReduceLocal(native.BufferOf(got, r.kind), src, r.op.Handle()); err != nil {
			return err
		}
		if (*f)(want, src); !bytes.Equal(got, want) {
			replacements[r.op][r.kind] = f
		}
	}
	return nil
}
