package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"
	"weak"

	"github.com/weft-hpc/weft/internal/layout"
)

// Shape is a hold on a derived datatype. Making one can take longer than sending a message, so recent ones
// are kept.
type Shape struct {
	Type  Handle
	holds int                       // guarded by shapes
	list  weak.Pointer[layout.List] // that it was made from, if any
}

type shapeKey struct {
	kind                  reflect.Kind
	run, elemSize, extent int
	shift                 int // in bytes, from the buffer to the lowest element
	pattern               string
}

const (
	// maxShapes is how many datatypes are kept, unless over half as many are held at once.
	maxShapes = 256
	// sweepBlocks is how many blocks of lists are made into datatypes between two searches for lists that are gone.
	sweepBlocks = 1 << 16
)

var shapes struct {
	sync.Mutex
	made         map[shapeKey]*Shape
	held, blocks int // how many were left when room was last made; the blocks since the last search
}

// Contiguous returns a datatype of that many bytes, made of values of one kind.
func Contiguous(kind reflect.Kind, bytes int) (*Shape, error) {
	return NewShape(kind, 1, &layout.View{Run: bytes}, 0)
}

// NewShape returns the datatype of a view that starts at its lowest element. Its extent is the given number
// of elements, unless that is 0.
func NewShape(kind reflect.Kind, elemSize int, v *layout.View, extent int) (*Shape, error) {
	return holdShape(shapeKey{kind, v.Run, elemSize, extent, 0, v.Key}, v)
}

func holdShape(key shapeKey, v *layout.View) (*Shape, error) {
	shapes.Lock()
	defer shapes.Unlock()
	s := shapes.made[key]
	if s == nil {
		if err := makeRoomForShape(v); err != nil {
			return nil, err
		}
		typ, err := newType(key, v)
		if err != nil {
			return nil, err
		}
		if s = (&Shape{Type: typ, list: weak.Make(v.List)}); shapes.made == nil {
			shapes.made = map[shapeKey]*Shape{}
		}
		shapes.made[key] = s
	}
	s.holds++
	return s, nil
}

// makeRoomForShape frees datatypes if there are too many. That of a list is as long as the list, so it is not kept for long
// once the program has dropped the view.
func makeRoomForShape(v *layout.View) (err error) {
	if v.List != nil {
		shapes.blocks += v.List.Len()
	}
	switch {
	case len(shapes.made) >= max(maxShapes, 2*shapes.held):
		err = freeShapes(func(s *Shape) bool { return s.holds == 0 })
		shapes.held = len(shapes.made)
	case shapes.blocks >= sweepBlocks:
		err = freeShapes(func(s *Shape) bool {
			return s.holds == 0 && s.list != weak.Pointer[layout.List]{} && s.list.Value() == nil
		})
		shapes.blocks = 0
	}
	return err
}

func newType(key shapeKey, v *layout.View) (Handle, error) {
	size, t := key.elemSize, &types[key.kind]
	var repeats []C.int64_t
	for _, r := range v.Repeats {
		repeats = append(repeats, C.int64_t(r.Count), C.int64_t(r.Stride*size), C.int64_t(r.Group), C.int64_t(r.Gap*size))
	}
	pattern := func(extent int) (Handle, error) {
		return made(C.weft_mpi_type_new(C.int64_t(v.Run*size/t.size), C.weft_handle(t.handle),
			unsafe.SliceData(repeats), C.int(len(v.Repeats)), C.int64_t(extent*size)))
	}
	if v.List == nil && key.shift == 0 {
		return pattern(key.extent)
	}
	starts, lengths := []C.int64_t{C.int64_t(key.shift)}, []C.int{1}
	if v.List != nil {
		starts, lengths = make([]C.int64_t, v.List.Len()), make([]C.int, v.List.Len())
		for i := range starts {
			at, length := v.List.Block(i)
			starts[i], lengths[i] = C.int64_t(key.shift+at*size), C.int(length)
		}
	}
	inner, err := pattern(0)
	if err != nil {
		return 0, err
	}
	return made(C.weft_mpi_type_listed(C.weft_handle(inner), &starts[0], &lengths[0], C.int(len(starts)), C.int64_t(key.extent*size)))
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

// Shaped describes the elements of a view, if it has gaps, in mem, which starts at the lowest of them. The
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

func freeShapes(unwanted func(*Shape) bool) (err error) {
	for key, s := range shapes.made {
		if unwanted(s) {
			typesFreed.Add(1)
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
	return errors.Join(freeShapes(func(*Shape) bool { return true }), freeGoOps(), freeGuards())
}
