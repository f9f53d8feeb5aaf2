package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
)

// The ranks that have a meaning of their own.
const (
	Any      = C.WEFT_ANY       // matches every source, or every tag
	ProcNull = C.WEFT_PROC_NULL // only as a collective's root; messages do not get this far
	Root     = C.WEFT_ROOT      // of a collective on an inter-communicator, on that rank
)

// Outcome is how a request ended, or what a probe found. It is small enough to live in registers.
type Outcome struct {
	Source, Tag int32
	Bytes       int // or Cancelled
	Err         error
}

// Cancelled is the length of the message of a receive that was cancelled.
const Cancelled = C.WEFT_CANCELLED

func outcome(r *C.weft_result) Outcome {
	return Outcome{int32(r.source), int32(r.tag), int(r.value), check(r.err)}
}

// Mutex guards package p2p and every MPI call that does not block. A run of tests ends early while others wait for it.
var Mutex progress.Mutex

func interrupt() *C.int32_t { return (*C.int32_t)(Mutex.Waiters()) }

// keep has pin hold b if its request is still pending.
//
// So MPI has had b's address for a moment in which nothing pinned it. Pinning first would close that gap, but pinning and
// unpinning cost twice what the cgo call does, and most messages are through before that call returns. The gap is safe:
//   - b is not on a stack, which could move. A pointer that is passed to C escapes to the heap, as does one that is pinned.
//   - Go's collector does not move objects on the heap.
//   - b cannot be freed, because this function still refers to it.
//
// TestLocalBufferStaysPutWhileItsStackMoves and TestTransfersSurviveCollectionAndProfiling in package mpi test that.
func (b Buffer) keep(request C.weft_handle, pin *runtime.Pinner) Handle {
	if request != 0 && b.Size > 0 {
		pin.Pin(b.data)
	}
	return Handle(request)
}

// Isend starts a send, and tests it as Test does. If it is still pending, pin holds b. Otherwise the request is null.
func Isend(comm Handle, b Buffer, dest, tag int, synchronous bool, pin *runtime.Pinner, tries int) (Handle, error) {
	r := C.weft_mpi_isend(b.address(), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(dest), C.int(tag),
		C.weft_handle(comm), flag(synchronous), C.int(tries), interrupt())
	return b.keep(r.handle, pin), check(r.err)
}

// Irecv posts a receive, and goes on as Isend does.
func Irecv(comm Handle, b Buffer, source, tag int, pin *runtime.Pinner, tries int) (Handle, Outcome) {
	r := C.weft_mpi_irecv(b.address(), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(source), C.int(tag),
		C.weft_handle(comm), C.int(tries), interrupt())
	return b.keep(r.handle, pin), Outcome{int32(r.source), int32(r.tag), int(r.value), check(r.err)}
}

// Imrecv starts to receive a message that Improbe took, and goes on as Isend does.
func Imrecv(message Handle, b Buffer, pin *runtime.Pinner, tries int) (Handle, Outcome) {
	r := C.weft_mpi_imrecv(b.address(), C.int64_t(b.Count), C.weft_handle(b.Type), C.weft_handle(message), C.int(tries), interrupt())
	return b.keep(r.handle, pin), outcome(&r)
}

// Improbe takes the oldest message that fits out of MPI's queue. The handle is null if there is none after
// the given number of tries.
func Improbe(comm Handle, source, tag, tries int) (Handle, Outcome) {
	r := C.weft_mpi_improbe(C.int(source), C.int(tag), C.weft_handle(comm), C.int(tries), interrupt())
	return Handle(r.handle), outcome(&r)
}

// Take receives the oldest message that fits, if one has come. It is for Weft's own short messages, whose data is there
// once they have been probed. The result is in buf's memory, unless that is too small.
func Take(comm Handle, source, tag int, buf []byte) (data []byte, from int, found bool, err error) {
	r := C.weft_mpi_take(address(buf[:cap(buf)]), C.int(cap(buf)), 0, C.int(source), C.int(tag), C.weft_handle(comm))
	if r.handle != 0 {
		buf = make([]byte, r.value)
		r = C.weft_mpi_take(address(buf), C.int(len(buf)), r.handle, r.source, r.tag, 0)
	}
	return buf[:r.value], int(r.source), r.flag != 0, check(r.err)
}

// Iprobe looks for the oldest message that fits, and leaves it in MPI's queue.
func Iprobe(comm Handle, source, tag int) (o Outcome, found bool) {
	r := C.weft_mpi_iprobe(C.int(source), C.int(tag), C.weft_handle(comm))
	return outcome(&r), r.flag != 0
}

// Test tests a request up to the given number of times.
func Test(request Handle, receive bool, tries int) (o Outcome, done bool) {
	r := C.weft_mpi_test(C.weft_handle(request), flag(receive), C.int(tries), interrupt())
	return outcome(&r), r.flag != 0
}

// Cancel asks MPI to withdraw a receive. The request still has to be tested.
func Cancel(request Handle) error { return failure(C.weft_mpi_cancel(C.weft_handle(request))) }

// RequestFree gives up on a request.
func RequestFree(request Handle) error {
	return failure(C.weft_mpi_request_free(C.weft_handle(request)))
}

// Set holds requests that are tested together, each with a value. The process may test one set at a time.
type Set[V any] struct {
	handles []C.weft_handle
	receive []C.char
	values  []V
	results []C.weft_result
}

// Values returns the value of each request in the set.
func (s *Set[V]) Values() []V { return s.values }

// Add adds a request.
func (s *Set[V]) Add(request Handle, receive bool, v V) {
	s.handles = append(s.handles, C.weft_handle(request))
	s.receive = append(s.receive, C.char(flag(receive)))
	s.values = append(s.values, v)
}

// Test removes the requests that have ended, and calls ended for each. That function must not touch the set.
func (s *Set[V]) Test(ended func(V, Outcome)) error { return s.TestFrom(0, ended) }

// TestFrom is Test for the requests from an index of Values on. It takes no time for those before.
func (s *Set[V]) TestFrom(first int, ended func(V, Outcome)) error {
	n := len(s.handles) - first
	if n == 0 {
		return nil
	}
	s.results = slices.Grow(s.results, n)
	// The results go as bytes, since cgo would otherwise check the pointer in each, however few are to be tested.
	out := (*C.char)(unsafe.Pointer(unsafe.SliceData(s.results)))
	r := C.weft_mpi_testsome(&s.handles[first], &s.receive[first], C.int(n), out)
	if r.value == 0 {
		return check(r.err)
	}
	for _, result := range s.results[:r.value] {
		i := first + int(result.handle)
		s.handles[i] = 0
		ended(s.values[i], outcome(&result))
	}
	kept := first
	for i := first; i < len(s.handles); i++ {
		if h := s.handles[i]; h != 0 {
			s.handles[kept], s.receive[kept], s.values[kept] = h, s.receive[i], s.values[i]
			kept++
		}
	}
	clear(s.values[kept:])
	s.handles, s.receive, s.values = s.handles[:kept], s.receive[:kept], s.values[:kept]
	return nil
}
