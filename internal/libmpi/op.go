package libmpi

/*
#include "weft_mpi.h"

extern void weft_go_reduce(char *in, char *inout, int count, weft_handle type);
*/
import "C"

import (
	"errors"
	"slices"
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
	MinLoc
	MaxLoc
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
	MinLoc: {name: "MINLOC"}, MaxLoc: {name: "MAXLOC"}, Replace: {name: "REPLACE"}, NoOp: {name: "NO_OP"},
}

// Handle returns MPI's handle for op.
func (op Op) Handle() Handle { return ops[op].handle }

// GoOp is a reduction written in Go, made ready for one collective. MPI tells a user's function nothing but
// the datatype, so each has a datatype of its own, by which the callback finds it.
type GoOp struct {
	Op, Type Handle
	goOpKey
	reduce   atomic.Pointer[func(dst, src []byte)]
	panicked atomic.Pointer[any]
}

type goOpKey struct {
	layout   *layout.Layout
	commutes bool
}

var (
	goOps     sync.Map // the datatype's Handle to *GoOp
	idleGoOps struct {
		sync.Mutex
		list []*GoOp
	}
)

// NewGoOp registers *reduce for elements of layout l, until Release.
func NewGoOp(l *layout.Layout, reduce *func(dst, src []byte), commutes bool) (g *GoOp, err error) {
	key := goOpKey{l, commutes}
	idleGoOps.Lock()
	defer idleGoOps.Unlock()
	if i := slices.IndexFunc(idleGoOps.list, func(g *GoOp) bool { return g.goOpKey == key }); i >= 0 {
		g = idleGoOps.list[i]
		idleGoOps.list = slices.Delete(idleGoOps.list, i, i+1)
	} else {
		g = &GoOp{goOpKey: key}
		if g.Type, err = made(C.weft_mpi_type_new(C.int64_t(l.Units), C.weft_handle(TypeOf(l.Kind)), nil, 0, 0)); err != nil {
			return nil, err
		}
		if g.Op, err = made(C.weft_mpi_op_new((*C.weft_reduce_fn)(C.weft_go_reduce), flag(commutes))); err != nil {
			return nil, errors.Join(err, typeFree(g.Type))
		}
		goOps.Store(g.Type, g)
	}
	g.reduce.Store(reduce)
	return g, nil
}

// Release keeps g for reuse, and returns the value with which the function first panicked, or nil.
func (g *GoOp) Release() (panicked any) {
	if p := g.panicked.Swap(nil); p != nil {
		panicked = *p
	}
	g.reduce.Store(nil)
	idleGoOps.Lock()
	defer idleGoOps.Unlock()
	idleGoOps.list = append(idleGoOps.list, g)
	return panicked
}

func freeGoOps() (err error) {
	idleGoOps.Lock()
	defer idleGoOps.Unlock()
	for _, g := range idleGoOps.list {
		goOps.Delete(g.Type)
		err = errors.Join(err, failure(C.weft_mpi_op_free(C.weft_handle(g.Op))), typeFree(g.Type))
	}
	idleGoOps.list = nil
	return err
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
	n := int(count) * g.layout.Size
	(*g.reduce.Load())(unsafe.Slice((*byte)(unsafe.Pointer(inout)), n), unsafe.Slice((*byte)(unsafe.Pointer(in)), n))
}
