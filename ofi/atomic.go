package ofi

/*
#include "batch.h"
#include <rdma/fi_domain.h>
*/
import "C"

import (
	"context"
	"errors"
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// Number is the set of types that atomic operations work on.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Op says how an atomic operation combines its operand with the number in a region.
type Op int

// These are the atomic operations. The bitwise ones apply only to integers.
const (
	Sum     Op = iota // adds the operand (FI_SUM)
	Prod              // multiplies by the operand (FI_PROD)
	Min               // keeps the smaller of the two (FI_MIN)
	Max               // keeps the larger of the two (FI_MAX)
	BitAnd            // bitwise and (FI_BAND)
	BitOr             // bitwise or (FI_BOR)
	BitXor            // bitwise exclusive or (FI_BXOR)
	Replace           // stores the operand (FI_ATOMIC_WRITE)
	NoOp              // changes nothing, so that [Fetch] only reads (FI_ATOMIC_READ); not for Accumulate
)

var operations = [...]C.int{
	Sum: C.FI_SUM, Prod: C.FI_PROD, Min: C.FI_MIN, Max: C.FI_MAX, BitAnd: C.FI_BAND, BitOr: C.FI_BOR, BitXor: C.FI_BXOR,
	Replace: C.FI_ATOMIC_WRITE, NoOp: C.FI_ATOMIC_READ,
}

var datatypes = [...]C.int{
	reflect.Int: C.FI_INT64, reflect.Int8: C.FI_INT8, reflect.Int16: C.FI_INT16, reflect.Int32: C.FI_INT32, reflect.Int64: C.FI_INT64,
	reflect.Uint: C.FI_UINT64, reflect.Uint8: C.FI_UINT8, reflect.Uint16: C.FI_UINT16, reflect.Uint32: C.FI_UINT32, reflect.Uint64: C.FI_UINT64,
	reflect.Float32: C.FI_FLOAT, reflect.Float64: C.FI_DOUBLE,
}

// Accumulate combines src into the numbers at an offset in a peer's region, like fi_atomic, and returns once they have
// been updated. The update of each number is atomic. The offset is in bytes. Both it and the region's start must be
// multiples of the size of T. The endpoint must have been opened with [Atomics]. Accumulate treats ctx as
// [Endpoint.Read] does.
//
// Accumulate, [Fetch] and [CompareAndSwap] are atomic with respect to each other if they use the same T. They are not
// atomic with respect to the owner's use of sync/atomic.
func Accumulate[T Number](ctx context.Context, e *Endpoint, peer Peer, key Key, offset int, op Op, src []T) error {
	a, buf := atomicOf[T]("Accumulate", C.WEFT_OP_ATOMIC, op), layout.Bytes(src)
	s, err := e.prepare(ctx, &a, peer, &key, offset, len(buf), len(buf))
	if err != nil {
		return err
	}
	return only(e.await(ctx, s, e.launch(a.name, blocking, s, C.WEFT_ACCESS, buf), nil))
}

// Fetch is like [Accumulate] for one number, and returns the old value. It corresponds to fi_fetch_atomic.
func Fetch[T Number](ctx context.Context, e *Endpoint, peer Peer, key Key, offset int, op Op, operand T) (old T, err error) {
	return fetch(ctx, e, atomicOf[T]("Fetch", C.WEFT_OP_FETCH, op), peer, &key, offset, operand, operand)
}

// CompareAndSwap stores value at an offset in a peer's region, if the number there equals compare, and returns the old
// number. It corresponds to fi_compare_atomic with FI_CSWAP, and has the same requirements as [Accumulate].
func CompareAndSwap[T Number](ctx context.Context, e *Endpoint, peer Peer, key Key, offset int, compare, value T) (old T, err error) {
	a := atomicOf[T]("CompareAndSwap", C.WEFT_OP_COMPARE, Replace)
	a.operation = C.FI_CSWAP
	return fetch(ctx, e, a, peer, &key, offset, value, compare)
}

// atomic is the part of an access that only atomic operations have.
type atomic struct {
	datatype, operation C.int
	kind                reflect.Kind
	size                int
	op                  Op
}

func atomicOf[T Number](name string, verb C.int, op Op) access {
	kind := reflect.TypeFor[T]().Kind()
	return access{name, verb, atomic{datatypes[kind], operations[min(uint(op), uint(NoOp))], kind, int(unsafe.Sizeof(T(0))), op}}
}

// checkAtomic returns how many numbers one operation takes. e is locked.
func (a *access) checkAtomic(e *Endpoint, offset int) (int, error) {
	if err := e.has(Atomics); err != nil {
		return 0, err
	}
	switch {
	case a.op < Sum || a.op > NoOp || a.op == NoOp && a.verb == C.WEFT_OP_ATOMIC || a.op >= BitAnd && a.op <= BitXor && a.kind >= reflect.Float32:
		return 0, fault.Invalid("operation %d does not apply to %v here", a.op, a.kind)
	case offset%a.size != 0:
		return 0, fault.Invalid("the offset %d is not a multiple of %d", offset, a.size)
	}
	most := int(min(C.weft_driver_atomic_limit(e.port, e.driver, a.verb, a.datatype, a.operation), 1<<20))
	if most == 0 {
		return 0, fault.New(errors.ErrUnsupported, `%q has no such operation on %v; "tcp;ofi_rxm" has`, e.provider.Name, a.kind)
	}
	return most, nil
}

func fetch[T Number](ctx context.Context, e *Endpoint, a access, peer Peer, key *Key, offset int, operand, compare T) (old T, err error) {
	s, err := e.prepare(ctx, &a, peer, key, offset, a.size, C.WEFT_ATOMIC_BYTES)
	if err != nil {
		return old, err
	}
	words := layout.One(&s.task.words)
	copy(words, layout.One(&operand))
	copy(words[C.WEFT_COMPARE_AT:], layout.One(&compare))
	r := e.launch(a.name, blocking, s, C.WEFT_ACCESS, words)
	fetched := s.old()
	if r != nil {
		r.complete(ctx)
		fetched = r.old
	}
	if err = only(e.await(ctx, s, r, nil)); err == nil {
		copy(layout.One(&old), fetched[:])
	}
	return old, err
}
