package portals

// #include "for_go.h"
import "C"

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// object is what every handle has. Its interface refers to it until it is closed, so the collector never finds its pins.
type object struct {
	ni     *NI
	kind   string
	handle atomic.Uint32 // 0 once it is closed
	pin    runtime.Pinner
}

func (o *object) open(ni *NI, kind string, handle C.ptl_handle_any_t) {
	o.ni, o.kind = ni, kind
	o.handle.Store(uint32(handle))
}

func (o *object) get() (C.ptl_handle_any_t, error) {
	if o == nil || o.ni == nil {
		return 0, fault.Invalid("the handle is nil, or was not opened")
	}
	if h := o.handle.Load(); h != 0 {
		return C.ptl_handle_any_t(h), nil
	}
	return 0, fault.Closed(o.kind)
}

// call runs f with the handle. If that fails, the handle may have been closed meanwhile.
func (o *object) call(op, invalid string, f func(C.ptl_handle_any_t) C.int) error {
	h, err := o.get()
	if err == nil {
		if err = cause(f(h), invalid); err != nil && o.handle.Load() == 0 {
			err = fault.Closed(o.kind)
		}
	}
	return wrap(op, err)
}

// lock locks the interface and returns the handle, unless it fails.
func (o *object) lock() (C.ptl_handle_any_t, error) {
	if _, err := o.get(); err != nil {
		return 0, err
	}
	o.ni.mu.Lock()
	h, err := o.get()
	if err != nil {
		o.ni.mu.Unlock()
	}
	return h, err
}

// close runs f with the interface locked, unless the handle is closed or nil.
func (o *object) close(op string, f func() error) error {
	if _, err := o.lock(); err != nil {
		return nil // closing twice is harmless
	}
	defer o.ni.mu.Unlock()
	return wrap(op, f())
}

// take returns the handle, and marks the object closed.
func (o *object) take() C.ptl_handle_any_t { return C.ptl_handle_any_t(o.handle.Swap(0)) }

// optional returns the handle of one of ni's objects, or none for nil.
func (o *object) optional(ni *NI, none C.ptl_handle_any_t) (C.ptl_handle_any_t, error) {
	if o == nil {
		return none, nil
	}
	h, err := o.get()
	if err == nil && o.ni != ni {
		err = fault.Invalid("the %s belongs to another interface", o.kind)
	}
	return h, err
}

// extent is memory as C takes it.
type extent struct {
	start   uintptr
	length  int // of the vector, if it is one
	bytes   int
	options C.uint32_t
}

// hold pins memory, which is in one piece or in segments.
func (o *object) hold(memory []byte, segments [][]byte) (extent, error) {
	address := func(b []byte) uintptr {
		if len(b) == 0 {
			return 0
		}
		o.pin.Pin(&b[0])
		return layout.Address(b)
	}
	if len(segments) == 0 {
		return extent{address(memory), len(memory), len(memory), 0}, nil
	}
	if memory != nil {
		return extent{}, fault.Invalid("it has both Memory and Segments")
	}
	e, vector := extent{length: len(segments), options: C.PTL_IOVEC}, make([][2]uintptr, len(segments))
	for i, s := range segments {
		vector[i], e.bytes = [2]uintptr{address(s), uintptr(len(s))}, e.bytes+len(s)
	}
	e.start = address(layout.Bytes(vector))
	return e, nil
}

// core returns the object with which a handle starts, or nil.
func core[T NI | Queue | Counter | MD | Portal | Link](handle *T) *object {
	return (*object)(unsafe.Pointer(handle))
}
