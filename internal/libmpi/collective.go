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

// Kind says which collective a call is.
type Kind int

// The collectives, named as in MPI, except that ReduceScatter is the one with equal blocks.
const (
	Barrier            Kind = C.WEFT_BARRIER
	Bcast              Kind = C.WEFT_BCAST
	Gather             Kind = C.WEFT_GATHER
	Gatherv            Kind = C.WEFT_GATHERV
	Scatter            Kind = C.WEFT_SCATTER
	Scatterv           Kind = C.WEFT_SCATTERV
	Allgather          Kind = C.WEFT_ALLGATHER
	Allgatherv         Kind = C.WEFT_ALLGATHERV
	Alltoall           Kind = C.WEFT_ALLTOALL
	Alltoallv          Kind = C.WEFT_ALLTOALLV
	NeighborAllgather  Kind = C.WEFT_NEIGHBOR_ALLGATHER
	NeighborAllgatherv Kind = C.WEFT_NEIGHBOR_ALLGATHERV
	NeighborAlltoall   Kind = C.WEFT_NEIGHBOR_ALLTOALL
	NeighborAlltoallv  Kind = C.WEFT_NEIGHBOR_ALLTOALLV
	Reduce             Kind = C.WEFT_REDUCE
	Allreduce          Kind = C.WEFT_ALLREDUCE
	Scan               Kind = C.WEFT_SCAN
	Exscan             Kind = C.WEFT_EXSCAN
	ReduceScatter      Kind = C.WEFT_REDUCE_SCATTER
	ReduceScatterv     Kind = C.WEFT_REDUCE_SCATTERV
)

// Side is one of a collective's two buffers.
type Side struct {
	Mem     []byte
	Count   int     // of Type in each block, unless there is a List; it must fit an int32
	List    []int32 // each block's count, and then each block's displacement
	Type    Handle
	InPlace bool // the other side serves for both
}

// Pin keeps s in place until p is unpinned.
func (s *Side) Pin(p *runtime.Pinner) {
	Pin(p, s.Mem)
	Pin(p, layout.Bytes(s.List))
}

// noBlocks stands in for an empty list.
var noBlocks [1]C.int

func (s *Side) lower(ifEmpty *byte) (mem *C.char, count C.int, list *C.int) {
	mem, count, list = (*C.char)(unsafe.Pointer(ifEmpty)), C.int(s.Count), &noBlocks[0]
	if s.InPlace {
		mem = nil
	} else if len(s.Mem) > 0 {
		mem = address(s.Mem)
	}
	if len(s.List) > 0 {
		count, list = C.int(len(s.List)/2), (*C.int)(&s.List[0])
	}
	return mem, count, list
}

// Collective is one call. Bcast uses Dst, and a reduction takes its count and datatype from there.
type Collective struct {
	Kind     Kind
	Dst, Src Side
	Op       Handle
	Root     int
}

// Call carries out k, or starts it if a request is asked for.
func (k *Collective) Call(comm Handle, request bool) (Handle, error) {
	return k.call(comm, flag(request))
}

// call makes the call in a form that enum weft_form names.
func (k *Collective) call(comm Handle, form C.int) (Handle, error) {
	dst, dstCount, dstList := k.Dst.lower(&nowhere[0])
	src, srcCount, srcList := k.Src.lower(&nowhere[1])
	return made(C.weft_mpi_collective(C.int(k.Kind),
		dst, dstCount, dstList, C.weft_handle(k.Dst.Type), src, srcCount, srcList, C.weft_handle(k.Src.Type),
		C.weft_handle(k.Op), C.int(k.Root), C.weft_handle(comm), form))
}

// Plain is Call for a blocking collective whose sides both have blocks of some bytes, made of values of one kind.
// It works in place if dst and src start together.
func Plain(k Kind, comm Handle, dst, src []byte, block int, kind reflect.Kind, op Op, root int) error {
	t, to, from := &types[kind], address(dst), (*C.char)(unsafe.Pointer(&nowhere[1]))
	if len(src) > 0 {
		if from = address(src); from == to {
			from = nil
		}
	}
	count, typ := C.int(block>>bits.TrailingZeros(uint(t.size))), C.weft_handle(t.handle)
	return failure(C.weft_mpi_collective(C.int(k), to, count, nil, typ, from, count, nil, typ,
		C.weft_handle(op.Handle()), C.int(root), C.weft_handle(comm), 0))
}

// Exchange sends src[i] to rank i, and receives dst[i] from it. The blocks may have any length.
func Exchange(comm Handle, dst, src [][]byte) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	list := make([]C.int64_t, 0, 4*len(dst))
	for _, blocks := range [...][][]byte{dst, src} {
		for _, b := range blocks {
			Pin(&pin, b)
			list = append(list, C.int64_t(layout.Address(b)), C.int64_t(len(b)))
		}
	}
	return failure(C.weft_mpi_exchange(&list[0], &list[2*len(dst)], C.int(len(dst)), C.weft_handle(comm)))
}

// ReduceLocal reduces src into dst within the process. The count must fit an int32.
func ReduceLocal(dst Buffer, src []byte, op Handle) error {
	return failure(C.weft_mpi_reduce_local(
		dst.address(), address(src), C.int(dst.Count), C.weft_handle(dst.Type), C.weft_handle(op)))
}
