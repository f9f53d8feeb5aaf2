// Package heap keeps Go's heap safe for libraries that cache memory registrations. Importing it is enough.
//
// An RDMA adapter reads and writes the physical pages that were pinned when a buffer was registered. UCX, libfabric
// and the MPI libraries keep registrations by address, and drop them when their hooks in the C library see the memory
// go. Go's scavenger releases pages with a raw madvise, which no hook sees. A later message at the same address then
// uses the old pages, and no error is reported.
//
// Once a madvise has failed, the runtime releases pages with mmap for the rest of the process, and under cgo that
// is the C library's mmap (see sysUnusedOS in runtime/mem_linux.go). So this package makes one madvise fail, and then
// checks that a release does reach the C library. It does so during package initialisation, while the heap is small
// and no cache can hold a page of it, even if other code in the process has started MPI.
package heap

/*
#cgo CFLAGS: -I${SRCDIR}/../../cgo/heap
#include "weft_heap.h"
#include "weft_probe.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/heap" // the C objects
)

// Protection is how registration caches are kept from using pages that the heap no longer has.
type Protection string

// The protections.
const (
	// Hooked means that the runtime releases pages through the C library, where the caches see it.
	Hooked Protection = "hooked"
	// Lazy means that the runtime releases pages with MADV_FREE, which leaves pinned pages in place.
	Lazy Protection = "lazy"
	// None means that a cache may go stale.
	None Protection = "none"
)

// Remedy is what to do about None.
const Remedy = "start the program with GODEBUG=madvdontneed=0 in its environment"

// cgoMmap is the C function through which the runtime calls mmap. It is nil where the runtime makes the system call
// itself, as on ppc64le.
//
//go:linkname cgoMmap _cgo_mmap
var cgoMmap unsafe.Pointer

var protection, whyNotHooked = protect()

// InForce returns the protection of this process, and unless that is Hooked, why it is not.
func InForce() (Protection, error) { return protection, whyNotHooked }

func protect() (Protection, error) {
	err := hook()
	switch {
	case err == nil:
		return Hooked, nil
	case godebug("madvdontneed", 1) == 0 && onRelease(func(r release) bool { return r.intact }):
		return Lazy, err
	}
	return None, err
}

// godebug returns one of the runtime's settings, or value if it is not set. As in the runtime, the last entry counts.
func godebug(name string, value int) int {
	for entry := range strings.SplitSeq(os.Getenv("GODEBUG"), ",") {
		key, text, _ := strings.Cut(entry, "=")
		if n, err := strconv.Atoi(text); key == name && err == nil {
			value = n
		}
	}
	return value
}

func hook() error {
	if cgoMmap == nil {
		return fmt.Errorf("the runtime of %s on %s does not call the C library's mmap", runtime.Version(), runtime.GOARCH)
	}
	C.weft_heap_watch(C.uintptr_t(uintptr(unsafe.Pointer(&cgoMmap))), godebug("disablethp", 0) != 0)
	refused := make(chan error)
	go func() { refused <- failOneRelease() }()
	if err := <-refused; err != nil {
		return err
	}
	if !onRelease(func(r release) bool { return r.recorded }) {
		return fmt.Errorf("the runtime of %s does not turn to mmap when madvise fails", runtime.Version())
	}
	C.weft_heap_trust()
	return nil
}

// failOneRelease has the runtime release pages on a thread whose madvise fails. The thread ends with the goroutine.
//
// Its prctl fails too, which stops the runtime from naming mappings. Since Go 1.25, released pages get a name of
// their own, so each hole in the heap would become a mapping, and a process may have only about 65,000.
func failOneRelease() error {
	runtime.LockOSThread()
	if failed, err := C.weft_refuse_advice(); failed != 0 {
		return fmt.Errorf("a thread cannot be given a seccomp filter: %w", err)
	}
	onRelease(func(r release) bool { return r.recorded })
	return nil
}

// release is what became of a buffer that was dropped and given back to the kernel.
type release struct {
	recorded bool // it passed through the C library
	intact   bool // its pages still hold their data
}

// probe is a variable so that the buffer is on the heap, and no stack slot keeps it alive.
var probe *[probeSize]byte

// probeSize is the step by which the heap grows. A probe that large takes in the unused pages that the heap had before
// the recorder was there, so that they too count as Go's, and package ofi caches their registrations.
const probeSize = 4 << 20

// onRelease releases a buffer, and reports whether the outcome was the wanted one. It tries a few times, since the
// background scavenger or a new allocation can get to the buffer first.
func onRelease(wanted func(release) bool) bool {
	const middle, pattern = len(probe) / 2, 0x5a
	for range 3 {
		probe = new([probeSize]byte)
		probe[middle] = pattern
		address, mark := C.uintptr_t(uintptr(unsafe.Pointer(&probe[middle]))), C.weft_heap_releases()
		probe = nil
		debug.FreeOSMemory()
		recorded := C.weft_heap_released_since(mark, address, 1) != 0
		if wanted(release{recorded, !recorded && C.weft_peek(address) == pattern}) {
			return true
		}
	}
	return false
}

// Adapters returns the host's devices that pin the pages of registered memory.
func Adapters() (names []string) {
	for _, pattern := range []string{"/sys/class/infiniband/*", "/sys/class/cxi/*", "/dev/kgni[0-9]*", "/dev/tofu", "/dev/knem"} {
		paths, _ := filepath.Glob(pattern) // the patterns are valid
		for _, path := range paths {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// Check fails if the heap has no protection and a cache may be in use. Call it before loading a library.
func Check() error { return check() }

var check = sync.OnceValue(func() error {
	if protection != None {
		return nil
	}
	var danger string
	if adapters := Adapters(); len(adapters) > 0 {
		danger = "this host has the adapter " + adapters[0]
	} else if C.weft_has_ucx() != 0 {
		danger = "this process has UCX"
	} else {
		return nil
	}
	return fmt.Errorf("%w: long messages could carry wrong data: %s, whose registration cache would not see Go release memory, since %w; %s",
		errors.ErrUnsupported, danger, whyNotHooked, Remedy)
})
