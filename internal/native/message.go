package native

// #include "weft_mpi.h"
import "C"

import (
	"slices"
	"unsafe"
)

// Any matches every source or tag.
const Any = C.WEFT_ANY

// Outcome is how a request ended, or what a probe found.
type Outcome struct {
	Source, Tag, Bytes int
	Cancelled          bool
	Err                error
}

func outcome(r C.weft_result) Outcome {
	return Outcome{int(r.source), int(r.tag), int(r.value), r.flag == C.WEFT_CANCELLED, check(r)}
}

// Isend starts a send. The request is null if it has completed already.
func Isend(comm Handle, b Buffer, dest, tag int) (Handle, error) {
	return made(C.weft_mpi_isend(
		address(b.Bytes), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(dest), C.int(tag), C.weft_handle(comm)))
}

// Irecv posts a receive.
func Irecv(comm Handle, b Buffer, source, tag int) (Handle, error) {
	return made(C.weft_mpi_irecv(
		address(b.Bytes), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(source), C.int(tag), C.weft_handle(comm)))
}

// Improbe takes the oldest unmatched message of comm out of MPI's queue. The handle is null if there is none.
func Improbe(comm Handle) (Handle, Outcome) {
	r := C.weft_mpi_improbe(C.weft_handle(comm))
	return Handle(r.handle), outcome(r)
}

// Imrecv starts to receive a message that Improbe took.
func Imrecv(message Handle, b Buffer) (Handle, error) {
	return made(C.weft_mpi_imrecv(address(b.Bytes), C.int64_t(b.Count), C.weft_handle(b.Type), C.weft_handle(message)))
}

// Test tests a request up to the given number of times.
func Test(request Handle, receive bool, tries int) (o Outcome, done bool) {
	r := C.weft_mpi_test(C.weft_handle(request), flag(receive), C.int(tries))
	return outcome(r), r.flag != C.WEFT_PENDING
}

// Cancel asks MPI to withdraw a receive. The request still has to be tested.
func Cancel(request Handle) error { return check(C.weft_mpi_cancel(C.weft_handle(request))) }

// RequestFree gives up on a request.
func RequestFree(request Handle) error { return check(C.weft_mpi_request_free(C.weft_handle(request))) }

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
func (s *Set[V]) Test(ended func(V, Outcome)) error {
	n := len(s.handles)
	if n == 0 {
		return nil
	}
	s.results = slices.Grow(s.results, n)
	r := C.weft_mpi_testsome(&s.handles[0], &s.receive[0], C.int(n), unsafe.SliceData(s.results))
	if r.value == 0 {
		return check(r)
	}
	for _, result := range s.results[:r.value] {
		s.handles[result.handle] = 0
		ended(s.values[result.handle], outcome(result))
	}
	kept := 0
	for i, h := range s.handles {
		if h != 0 {
			s.handles[kept], s.receive[kept], s.values[kept] = h, s.receive[i], s.values[i]
			kept++
		}
	}
	clear(s.values[kept:])
	s.handles, s.receive, s.values = s.handles[:kept], s.receive[:kept], s.values[:kept]
	return nil
}
