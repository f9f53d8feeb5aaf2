package p2p

import (
	"bytes"
	"reflect"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/libmpi"
)

type reduction struct {
	op   libmpi.Op
	kind reflect.Kind
}

// replacements holds Go's version of each predefined reduction that the library gets wrong, by the kind of number. It
// is fixed while Weft runs.
var replacements [libmpi.NoOp + 1][reflect.Complex128 + 1]*func(dst, src []byte)

// Miscomputes reports whether the library gets a predefined reduction wrong.
func Miscomputes(op libmpi.Op, kind reflect.Kind) bool { return replacements[op][kind] != nil }

func (r reduction) inGo() *func(dst, src []byte) {
	reduce := combine.Of(r.op, r.kind)
	f := func(dst, src []byte) { reduce(dst, src, dst) }
	return &f
}

// replaceComparisons works around libmpi.DropsNaN. Libraries choose other algorithms for an operation of the
// program's, so every rank must do the same.
func replaceComparisons() {
	for _, op := range [...]libmpi.Op{libmpi.Min, libmpi.Max, libmpi.MinLoc, libmpi.MaxLoc} {
		for _, kind := range [...]reflect.Kind{reflect.Float32, reflect.Float64} {
			replacements[op][kind] = reduction{op, kind}.inGo()
		}
	}
}

// findReplacements works around libmpi.WrongReductions. It tries the suspects on values that overflow and that set the top bit.
func findReplacements() error {
	var suspects []reduction
	for _, kind := range [...]reflect.Kind{reflect.Int8, reflect.Uint8, reflect.Int16, reflect.Uint16} {
		suspects = append(suspects, reduction{libmpi.Sum, kind})
	}
	for kind := reflect.Uint; kind <= reflect.Uintptr; kind++ {
		suspects = append(suspects, reduction{libmpi.Min, kind}, reduction{libmpi.Max, kind})
	}

	const size = 256 // enough for the widest vectors
	src, got, want := make([]byte, size), make([]byte, size), make([]byte, size)
	for _, r := range suspects {
		f := r.inGo()
		for i := range size {
			src[i], got[i], want[i] = byte(i*37), byte(i), byte(i)
		}
		if err := libmpi.ReduceLocal(libmpi.BufferOf(got, r.kind), src, r.op.Handle()); err != nil {
			return err
		}
		if (*f)(want, src); !bytes.Equal(got, want) {
			replacements[r.op][r.kind] = f
		}
	}
	return nil
}
