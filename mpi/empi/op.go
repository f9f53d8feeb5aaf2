package empi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
)

// Op is a reduction operation. Any value other than the constants below is treated as [OpSum].
type Op int

// The reduction operations. OpMax and OpMin do not apply to complex numbers, and the last four apply only to integers.
const (
	OpSum  Op = iota // the sum
	OpMax            // the greatest value
	OpMin            // the least value
	OpProd           // the product
	OpLAND           // logical and: 1 if no value is 0, and otherwise 0
	OpLOR            // logical or: 1 if any value is not 0, and otherwise 0
	OpBAND           // bitwise and
	OpBOR            // bitwise or
)

var builtin = [...]libmpi.Op{
	OpSum: libmpi.Sum, OpMax: libmpi.Max, OpMin: libmpi.Min, OpProd: libmpi.Prod,
	OpLAND: libmpi.And, OpLOR: libmpi.Or, OpBAND: libmpi.BitAnd, OpBOR: libmpi.BitOr,
}

func (op Op) builtin() libmpi.Op {
	if uint(op) >= uint(len(builtin)) {
		return libmpi.Sum
	}
	return builtin[op]
}

// ToC returns the library's MPI_Op handle for op as an integer, or 0 before [Init].
func (op Op) ToC() uintptr { return uintptr(op.builtin().Handle()) }

// These return nil for a reduction that does not apply to T.

func onNumbers[T mpi.Number](op Op) mpi.Op[T] {
	switch op.builtin() {
	case libmpi.Sum:
		return mpi.Sum[T]
	case libmpi.Prod:
		return mpi.Prod[T]
	}
	return nil
}

func onReals[T mpi.Real](op Op) mpi.Op[T] {
	switch op {
	case OpMax:
		return mpi.Max[T]
	case OpMin:
		return mpi.Min[T]
	}
	return onNumbers[T](op)
}

func onIntegers[T mpi.Integer](op Op) mpi.Op[T] {
	switch op {
	case OpBAND:
		return mpi.BitAnd[T]
	case OpBOR:
		return mpi.BitOr[T]
	case OpLAND, OpLOR:
		return func() mpi.Reducer[T] {
			r := p2p.Builtin[T](op.builtin())
			return *opaque.Cast[mpi.Reducer[T]](&r)
		}
	}
	return onReals[T](op)
}
