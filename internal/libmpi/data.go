package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"math/bits"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// Handles, offsets and Go's int are all taken to be 64 bits wide.
const _ = uint(unsafe.Sizeof(0)) - 8

type datatype struct {
	name   string
	size   int
	handle Handle
}

var types = [...]datatype{
	layout.Opaque:      {name: "BYTE", size: 1},
	reflect.Bool:       {name: "C_BOOL", size: 1},
	reflect.Int:        {name: "INT64_T", size: 8},
	reflect.Int8:       {name: "INT8_T", size: 1},
	reflect.Int16:      {name: "INT16_T", size: 2},
	reflect.Int32:      {name: "INT32_T", size: 4},
	reflect.Int64:      {name: "INT64_T", size: 8},
	reflect.Uint:       {name: "UINT64_T", size: 8},
	reflect.Uint8:      {name: "UINT8_T", size: 1},
	reflect.Uint16:     {name: "UINT16_T", size: 2},
	reflect.Uint32:     {name: "UINT32_T", size: 4},
	reflect.Uint64:     {name: "UINT64_T", size: 8},
	reflect.Uintptr:    {name: "UINT64_T", size: 8},
	reflect.Float32:    {name: "FLOAT", size: 4},
	reflect.Float64:    {name: "DOUBLE", size: 8},
	reflect.Complex64:  {name: "C_FLOAT_COMPLEX", size: 8},
	reflect.Complex128: {name: "C_DOUBLE_COMPLEX", size: 16},
}

// pairs are the datatypes of a value and an int32, by the kind of the value.
var pairs = [len(types)]datatype{
	reflect.Int:     {name: "LONG_INT"},
	reflect.Int16:   {name: "SHORT_INT"},
	reflect.Int32:   {name: "2INT"},
	reflect.Int64:   {name: "LONG_INT"},
	reflect.Float32: {name: "FLOAT_INT"},
	reflect.Float64: {name: "DOUBLE_INT"},
}

// TypeOf returns the datatype of one kind.
func TypeOf(kind reflect.Kind) Handle { return types[kind].handle }

// PairOf returns the datatype on which MinLoc and MaxLoc compare values of one kind, or null if MPI has none.
func PairOf(kind reflect.Kind) Handle { return pairs[kind].handle }

func loadTypes() {
	for i := range types {
		types[i].handle, pairs[i].handle = predefined(types[i].name), predefined(pairs[i].name)
	}
	for i := range ops {
		ops[i].handle = predefined(ops[i].name)
	}
}

// Buffer is memory as MPI sees it: Count units of a datatype. It is small enough to live in registers.
type Buffer struct {
	data        *byte
	Size, Count int // Size is in bytes
	Type        Handle
}

// newBuffer describes memory that holds count values of a datatype.
func newBuffer(b []byte, count int, typ Handle) Buffer {
	if len(b) == 0 {
		return Buffer{data: &nowhere[0], Type: typ}
	}
	return Buffer{&b[0], len(b), count, typ}
}

// BufferOf describes memory that holds values of one kind.
func BufferOf(b []byte, kind reflect.Kind) Buffer {
	t := &types[kind]
	return newBuffer(b, len(b)>>bits.TrailingZeros(uint(t.size)), t.handle)
}

func (b Buffer) address() *C.char { return (*C.char)(unsafe.Pointer(b.data)) }

// Mem returns the memory that b spans. v is the view with gaps that b was made for, or nil.
func (b Buffer) Mem(v *layout.View, elemSize int) []byte {
	if v != nil {
		return unsafe.Slice(b.data, v.Span*elemSize)
	}
	return unsafe.Slice(b.data, b.Size)
}

// Raw reports whether b is described as plain bytes.
func (b Buffer) Raw() bool { return b.Type == types[layout.Opaque].handle }

// nowhere stands in for empty buffers: libraries give null addresses a meaning, or refuse them. They also
// refuse one address for both of a collective's buffers.
var nowhere [2]byte

// address is a char pointer because, for a void pointer, cgo checks all of the enclosing object.
func address(b []byte) *C.char {
	if len(b) == 0 {
		b = nowhere[:]
	}
	return (*C.char)(unsafe.Pointer(&b[0]))
}

// Pin keeps b in place until p is unpinned.
func Pin(p *runtime.Pinner, b []byte) {
	if len(b) > 0 {
		p.Pin(&b[0])
	}
}
