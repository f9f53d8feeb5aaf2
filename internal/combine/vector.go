package combine

// #cgo CFLAGS: -I${SRCDIR}/../../cgo/vector
// #cgo noescape weft_vector_reduce
// #cgo nocallback weft_vector_reduce
// #include "weft_vector.h"
import "C"

import (
	"reflect"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/vector" // the kernels
	"github.com/weft-hpc/weft/internal/libmpi"
)

// vectorFrom is the length from which vector instructions make up for the call into C.
const vectorFrom = 256

func init() {
	use := func(op libmpi.Op, kernel C.int, kinds ...reflect.Kind) {
		for _, kind := range kinds {
			tables[kind][op] = vectorised(kernel, tables[kind][op])
		}
	}
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_8, reflect.Int8, reflect.Uint8)
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_16, reflect.Int16, reflect.Uint16)
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_32, reflect.Int32, reflect.Uint32)
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_64, reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64, reflect.Uintptr)
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_FLOAT, reflect.Float32, reflect.Complex64)
	use(libmpi.Sum, C.WEFT_VECTOR_ADD_DOUBLE, reflect.Float64, reflect.Complex128)
	use(libmpi.Prod, C.WEFT_VECTOR_MULTIPLY_FLOAT, reflect.Float32)
	use(libmpi.Prod, C.WEFT_VECTOR_MULTIPLY_DOUBLE, reflect.Float64)
	use(libmpi.Min, C.WEFT_VECTOR_MIN_FLOAT, reflect.Float32)
	use(libmpi.Min, C.WEFT_VECTOR_MIN_DOUBLE, reflect.Float64)
	use(libmpi.Max, C.WEFT_VECTOR_MAX_FLOAT, reflect.Float32)
	use(libmpi.Max, C.WEFT_VECTOR_MAX_DOUBLE, reflect.Float64)
	for kind := reflect.Int; kind <= reflect.Uintptr; kind++ {
		use(libmpi.BitAnd, C.WEFT_VECTOR_AND, kind)
		use(libmpi.BitOr, C.WEFT_VECTOR_OR, kind)
		use(libmpi.BitXor, C.WEFT_VECTOR_XOR, kind)
	}
}

func vectorised(kernel C.int, scalar Func) Func {
	start := func(b []byte) *C.char { return (*C.char)(unsafe.Pointer(&b[0])) }
	return func(out, left, right []byte) {
		n := 0
		if len(out) >= vectorFrom {
			n = len(out) &^ (C.WEFT_VECTOR_BYTES - 1)
			C.weft_vector_reduce(kernel, start(out), start(left[:n]), start(right[:n]), C.size_t(n))
		}
		scalar(out[n:], left[n:], right[n:])
	}
}
