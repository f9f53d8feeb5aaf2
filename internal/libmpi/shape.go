package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// Shape is a hold on a derived datatype. Making one can take longer than sending a message, so recent ones
// are kept.
type Shape struct {
	Type  Handle
	holds int // guarded by shapes
}

type shapeKey struct {
	kind                  reflect.Kind
	run, elemSize, extent int
	repeats               string
}

// maxShapes is how many datatypes are kept, apart from those that are held.
const maxShapes = 256

var shapes struct {
	sync.Mutex
	made map[shapeKey]*Shape
}

// Contiguous returns a datatype of that many bytes, made of values of one kind.
func Contiguous(kind reflect.Kind, bytes int) (*Shape, error) {
	return NewShape(kind, 1, &layout.View{Run: bytes}, 0)
}

// NewShape returns the datatype of a view that starts at its first element. Its extent is the given number
// of elements, unless that is 0.
func NewShape(kind reflect.Kind, elemSize int, v *layout.View, extent int) (*Shape, error) {
	key := shapeKey{kind, v.Run, elemSize, extent, v.Key}
	shapes.Lock()
	defer shapes.Unlock()
	s := shapes.made[key]
	if s == nil {
		if len(shapes.made) >= maxShapes {
			if err := freeShapes(false); err != nil {
				return nil, err
			}
		}
		var repeats []C.int64_t
		for _, r := range v.Repeats {
			repeats = append(repeats, C.int64_t(r.Count), C.int64_t(r.Stride*elemSize))
		}
		t := &types[kind]
		typ, err := made(C.weft_mpi_type_new(C.int64_t(v.Run*elemSize/t.size), C.weft_handle(t.handle),
			unsafe.SliceData(repeats), C.int(len(v.Repeats)), C.int64_t(extent*elemSize)))
		if err != nil {
			return nil, err
		}
		if s = (&Shape{Type: typ}); shapes.made == nil {
			shapes.made = map[shapeKey]*Shape{}
		}
		shapes.made[key] = s
	}
	s.holds++
	return s, nil
}

// Release ends the hold, if s is not nil. An operation that MPI has begun keeps its datatype by itself.
func (s *Shape) Release() {
	if s != nil {
		shapes.Lock()
		s.holds--
		shapes.Unlock()
	}
}

func (s *Shape) handle() C.weft_handle {
	if s == nil {
		return 0
	}
	return C.weft_handle(s.Type)
}

// Shaped describes the elements of a view, if it has gaps, in mem, which starts at the first of them. The
// caller releases the Shape.
func Shaped(mem []byte, kind reflect.Kind, elemSize int, v *layout.View) (Buffer, *Shape, error) {
	if v.Gapped() == nil {
		return BufferOf(mem, kind), nil, nil
	}
	s, err := NewShape(kind, elemSize, v, 0)
	if err != nil {
		return Buffer{}, nil, err
	}
	return Buffer{&mem[0], v.Count * elemSize, 1, s.Type}, s, nil
}

func freeShapes(held bool) (err error) {
	typesFreed.Add(1)
	for key, s := range shapes.made {
		if held || s.holds == 0 {
			delete(shapes.made, key)
			err = errors.Join(err, typeFree(s.Type))
		}
	}
	return err
}

func typeFree(typ Handle) error { return failure(C.weft_mpi_type_free(C.weft_handle(typ))) }

// FreeKept frees the datatypes and operations that have been kept for reuse, which MPICH would report as leaks.
func FreeKept() error {
	shapes.Lock()
	defer shapes.Unlock()
	return errors.Join(freeShapes(true), freeGoOps(), freeGuards())
}
