package ring

import (
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
)

// Reader is the end that consumes records.
type Reader struct {
	Cursor
	consumed Count
	head     *atomic.Uint64
}

// NewReader starts at the beginning of a circle. head is as for NewWriter.
func NewReader(circle []byte, head *atomic.Uint64) Reader {
	return Reader{Cursor: At(circle, 0), head: head}
}

// Consumed returns the Count of all that has been.
func (r *Reader) Consumed() Count { return r.consumed }

// Advance frees the room of the next record, whose payload has n bytes, and which may be the last of a message.
func (r *Reader) Advance(n int, last bool) {
	r.Skip(n)
	if r.consumed += Count(Span(n)); last {
		r.consumed += oneMessage
	}
	r.Free()
}

// Follow passes a Jump, to the circle that the writer has gone on in.
func (r *Reader) Follow(circle []byte) {
	r.Advance(0, false)
	r.Cursor = At(circle, 0)
}

// The methods below are Read and Advance for a Whole record that does not wrap around, in steps that the compiler inlines.

// Straight reports whether the next record, with a payload of n bytes, ends before the circle does.
func (r *Reader) Straight(n int) bool { return r.at+Span(n) < r.size }

// Take passes such a record, and returns where its payload lies, until Free.
func (r *Reader) Take(n int) unsafe.Pointer {
	at, size := r.at, Span(n)
	r.at, r.consumed = at+size, r.consumed+oneMessage+Count(size)
	return unsafe.Add(r.base, at+Word)
}

// Free tells the writer what has been consumed.
func (r *Reader) Free() { r.head.Store(uint64(r.consumed)) }

// Release is Free with a cheaper store. A later load may pass it, unless progress.Fence comes between.
func (r *Reader) Release() {
	progress.StoreRelease((*uint64)(unsafe.Pointer(r.head)), uint64(r.consumed))
}
