package native

/*
#include "weft_mpi.h"

extern void weft_go_reduce(char *in, char *inout, int count, weft_handle type);
*/
import "C"

import (
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// Op is a predefined reduction.
type Op int

// The predefined reductions. Custom stands for one written in Go.
const (
	Custom Op = iota
	Sum
	Prod
	Min
	Max
	BitAnd
	BitOr
	BitXor
	And
	Or
	Xor
	Replace
	NoOp
)

var ops = [...]struct {
	name   string
	handle Handle
}{
	Sum: {name: "SUM"}, Prod: {name: "PROD"}, Min: {name: "MIN"}, Max: {name: "MAX"},
	BitAnd: {name: "BAND"}, BitOr: {name: "BOR"}, BitXor: {name: "BXOR"},
	And: {name: "LAND"}, Or: {name: "LOR"}, Xor: {name: "LXOR"},
	Replace: {name: "REPLACE"}, NoOp: {name: "NO_OP"},
}

// Handle returns MPI's handle for op.
func (op Op) Handle() Handle { return ops[op].handle }

// GoOp is a reduction written in Go, made ready for one collective. MPI tells a user's function nothing but
// the datatype, so each has a datatype of its own, by which the callback finds it.
type GoOp struct {
	Op, Type Handle
	size     int
	reduce   func(dst, src []byte)
	panicked atomic.Pointer[any]
}

var goOps sync.Map // the datatype's Handle to *GoOp

// NewGoOp registers reduce for elements of layout l.
func NewGoOp(l *layout.Layout, reduce func(dst, src []byte), commutes bool) (*GoOp, error) {
	typ, err := made(C.weft_mpi_type_new(C.int64_t(l.Units), C.weft_handle(types[l.Kind].handle)))
	if err != nil {
		return nil, err
	}
	op, err := made(C.weft_mpi_op_new((*C.weft_reduce_fn)(C.weft_go_reduce), flag(commutes)))
	if err != nil {
		return nil, errors.Join(err, failure(C.weft_mpi_type_free(C.weft_handle(typ))))
	}
	g := &GoOp{Op: op, Type: typ, size: l.Size, reduce: reduce}
	goOps.Store(typ, g)
	return g, nil
}

// Panicked returns the value with which the function first panicked, or nil.
func (g *GoOp) Panicked() any {
	if p := g.panicked.Load(); p != nil {
		return *p
	}
	return nil
}

// Free releases the handles.
func (g *GoOp) Free() error {
	goOps.Delete(g.Type)
	return errors.Join(
		failure(C.weft_mpi_op_free(C.weft_handle(g.Op))), failure(C.weft_mpi_type_free(C.weft_handle(g.Type))))
}

//export weft_go_reduce
func weft_go_reduce(in, inout *C.char, count C.int, typ C.weft_handle) {
	v, _ := goOps.Load(Handle(typ))
	g := v.(*GoOp)
	defer func() { // a panic must not unwind through MPI, which holds locks
		if p := recover(); p != nil {
			first := p
			g.panicked.CompareAndSwap(nil, &first)
		}
	}()
	n := int(count) * g.size
	g.reduce(unsafe.Slice((*byte)(unsafe.Pointer(inout)), n), unsafe.Slice((*byte)(unsafe.Pointer(in)), n))
}
