package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"math"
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

// The collectives whose blocks are views. Only the first two are calls of MPI's.
const (
	Alltoallw Kind = ReduceScatterv + 1 + iota
	NeighborAlltoallw
	BcastView
	GatherView
	ScatterView
)

// Side is one of a collective's two buffers.
type Side struct {
	Mem     []byte
	Count   int     // of Type in each block, unless there is a List; it must fit an int32
	List    []int32 // each block's count, and then each block's displacement
	Type    Handle
	InPlace bool            // the other side serves for both
	types   []C.weft_handle // of each block in a w form, as weft_mpi_alltoallw takes them
}

// SideOf returns a side of one block. The caller releases the Shape.
func SideOf(p layout.Part, l *layout.Layout) (Side, *Shape, error) {
	count, typ, shape, err := typeOfPart(p, l, 0)
	return Side{Mem: p.Mem, Count: count, Type: typ}, shape, err
}

// typeOfPart describes p, which starts shift bytes past the address that MPI is given.
func typeOfPart(p layout.Part, l *layout.Layout, shift int) (count int, typ Handle, shape *Shape, err error) {
	v := p.View
	if v == nil {
		if b := BufferOf(p.Mem, l.Kind); b.Count <= math.MaxInt32 && shift == 0 {
			return b.Count, b.Type, nil, nil
		}
		v = layout.Whole(len(p.Mem) / l.Size)
	}
	if shape, err = holdShape(shapeKey{l.Kind, v.Run, l.Size, 0, shift, v.Key}, v); err != nil {
		return 0, 0, nil, err
	}
	return 1, shape.Type, shape, nil
}

// typeWords is how many words of Side.types go with each datatype.
const typeWords = 4

// SideOfEach returns a side of a w form, whose blocks lie anywhere. Its Mem is the lowest of them, and it lists at least room
// datatypes. The caller releases the shapes that it adds to held, even after an error.
func SideOfEach(parts []layout.Part, l *layout.Layout, room int, held *[]*Shape) (Side, error) {
	n := len(parts)
	room = max(room, n, 1)
	s := Side{List: make([]int32, 2*n), types: make([]C.weft_handle, typeWords*room)}
	for i := range room {
		s.types[i] = C.weft_handle(TypeOf(l.Kind))
	}
	for _, p := range parts {
		if len(p.Mem) > 0 && (s.Mem == nil || layout.Address(p.Mem) < layout.Address(s.Mem)) {
			s.Mem = p.Mem
		}
	}
	for i, p := range parts {
		if len(p.Mem) == 0 {
			continue
		}
		at, shift := int(layout.Address(p.Mem)-layout.Address(s.Mem)), 0
		if at > math.MaxInt32 { // then the datatype says where the block is
			at, shift = 0, at
		}
		count, typ, shape, err := typeOfPart(p, l, shift)
		if err != nil {
			return s, err
		}
		if shape != nil {
			*held = append(*held, shape)
		}
		s.List[i], s.List[n+i], s.types[i] = int32(count), int32(at), C.weft_handle(typ)
	}
	return s, nil
}

// Pin keeps s in place until p is unpinned.
func (s *Side) Pin(p *runtime.Pinner) {
	Pin(p, s.Mem)
	Pin(p, layout.Bytes(s.List))
	Pin(p, layout.Bytes(s.types))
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
	if k.Kind == Alltoallw || k.Kind == NeighborAlltoallw {
		return made(C.weft_mpi_alltoallw(flag(k.Kind == NeighborAlltoallw),
			dst, dstCount, dstList, &k.Dst.types[0], C.int(len(k.Dst.types)/typeWords),
			src, srcCount, srcList, &k.Src.types[0], C.int(len(k.Src.types)/typeWords), C.weft_handle(comm), form))
	}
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
func Exchange(comm Handle, dst, src [][]byte) (err error) {
	var pin runtime.Pinner
	var held []*Shape
	defer func() {
		pin.Unpin()
		for _, shape := range held {
			shape.Release()
		}
	}()
	var sides [2]Side
	for i, blocks := range [...][][]byte{dst, src} {
		parts := make([]layout.Part, len(blocks))
		for j, b := range blocks {
			Pin(&pin, b)
			parts[j].Mem = b
		}
		if sides[i], err = SideOfEach(parts, &layout.Layout{Size: 1}, 0, &held); err != nil {
			return err
		}
	}
	_, err = (&Collective{Kind: Alltoallw, Dst: sides[0], Src: sides[1]}).Call(comm, false)
	return err
}

// ReduceLocal reduces src into dst within the process. The count must fit an int32.
func ReduceLocal(dst Buffer, src []byte, op Handle) error {
	return failure(C.weft_mpi_reduce_local(
		dst.address(), address(src), C.int(dst.Count), C.weft_handle(dst.Type), C.weft_handle(op)))
}
