// Package device tells whether a buffer is in a GPU's memory, which the CPU must not touch.
package device

import (
	"errors"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

// Kind says whose memory a buffer is in.
type Kind int

// The kinds, as in cgo/device.
const (
	Host Kind = iota
	CUDA
	ROCm
)

// Go's heap, which holds the stacks too, grows upwards from an address that is far from any that a driver maps. What lies
// beyond heapSpan is still told apart, only more slowly.
const (
	arena    = 64 << 20
	heapSpan = 256 << 30
)

var (
	sample    = make([]byte, 1<<8)
	heapStart uintptr
)

func init() {
	sample = append(sample, 0) // which is sure to be on the heap
	heapStart = uintptr(unsafe.Pointer(&sample[0]))&^(arena-1) - arena
}

// Foreign reports whether p may lie outside Go's heap. It takes no call.
func Foreign(p unsafe.Pointer) bool { return uintptr(p)-heapStart >= heapSpan }

// Holds reports whether the array of b is in a GPU's memory.
func Holds(b []byte) bool { return Foreign(unsafe.Pointer(unsafe.SliceData(b))) && KindOf(b) != Host }

// KindOf asks the drivers that the process has.
func KindOf(b []byte) Kind {
	if cap(b) == 0 {
		return Host
	}
	return ask(uintptr(unsafe.Pointer(unsafe.SliceData(b))))
}

// Refuse returns an error if b is in a GPU's memory. what says who would have to touch it.
func Refuse(b []byte, what string) error {
	if Holds(b) {
		return refusal(what)
	}
	return nil
}

func refusal(what string) error {
	return fault.New(errors.ErrUnsupported, "the buffer is in a GPU's memory, and %s can use only the host's", what)
}
