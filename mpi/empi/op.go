package empi

import (
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
)

// Op is a reduction. Any value but these stands for [OpSum].
type Op int

// The reductions. OpMax and OpMin need real numbers, and the last four need integers.
const (
	OpSum Op = iota
	OpMax
	OpMin
	OpProd
	OpLAND // 1 if no value is 0, and otherwise 0
	OpLOR  // 1 if any value is not 0
	OpBAND
	OpBOR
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

// ToC returns the bits of the library's MPI_Op, or 0 before [Init].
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
