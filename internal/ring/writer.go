package ring

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
)

// Writer is the end that adds records. Its caller sees to it that each fits.
type Writer struct {
	Cursor
	room   int    // the bytes that are known to be free, less the Reserve
	credit uint32 // the messages that are known to fit the depth
	depth  uint32
	tail   Count // of all that has been written
	head   *atomic.Uint64
}

// NewWriter starts at the beginning of a circle whose first word is zero. head is where the reader publishes its Count,
// and depth is the most messages that may be in the ring.
func NewWriter(circle []byte, head *atomic.Uint64, depth uint32) Writer {
	return Writer{Cursor: At(circle, 0), room: len(circle) - Reserve, credit: depth, depth: depth, head: head}
}

// Room returns how many bytes are known to be free.
func (w *Writer) Room() int { return w.room }

// Fits reports whether a message is known to have the room to begin with a record of n bytes.
func (w *Writer) Fits(n int) bool { return w.credit > 0 && Span(n) <= w.room }

// Look learns how far the reader has come, and returns what is still in the ring. It costs a cache miss.
func (w *Writer) Look() Count {
	unread := w.tail - Count(w.head.Load())
	w.room, w.credit = w.size-Reserve-unread.Bytes(), w.depth-unread.Messages()
	return unread
}

// Write adds a record.
func (w *Writer) Write(kind Kind, payload []byte) {
	w.publish(uint32(len(payload))<<kindBits|uint32(kind), payload)
}

// WritePair adds two records, and the reader sees the first only once it can see the second.
func (w *Writer) WritePair(kind Kind, payload []byte, nextKind Kind, next []byte) {
	first := w.fill(payload)
	w.Write(nextKind, next)
	atomic.StoreUint32(first, uint32(len(payload))<<kindBits|uint32(kind))
}

func (w *Writer) publish(word uint32, rest []byte) { atomic.StoreUint32(w.fill(rest), word) }

// fill writes all of a record but its word, whose address it returns.
func (w *Writer) fill(rest []byte) *uint32 {
	first := w.Word()
	if n := copy(w.circle()[w.at+Word:], rest); n < len(rest) {
		copy(w.circle(), rest[n:])
	}
	w.Skip(len(rest))
	w.room, w.tail = w.room-Span(len(rest)), w.tail+Count(Span(len(rest)))
	*w.Word() = 0
	return first
}

// Pad fills the rest of the circle with a record whose payload is not written, so that the next one need not wrap around.
func (w *Writer) Pad(kind Kind) {
	first, rest := w.Word(), w.size-w.at
	w.at, w.room, w.tail = 0, w.room-rest, w.tail+Count(rest)
	*w.Word() = 0
	atomic.StoreUint32(first, uint32(rest-Word)<<kindBits|uint32(kind))
}

// EndMessage counts a message whose last record has been written.
func (w *Writer) EndMessage() { w.tail, w.credit = w.tail+oneMessage, w.credit-1 }

// JumpTo goes on in a larger circle, between two messages. What is unread in the old one counts against the new one's room.
func (w *Writer) JumpTo(circle []byte) {
	clear(circle[:Word])
	w.Write(Jump, nil)
	w.Cursor = At(circle, 0)
	w.Look()
}

// Append adds a batch of records from another ring's Cursor.Batch, all at once, and reports whether they had the room.
// The writer of that ring has counted the messages.
func (w *Writer) Append(records []byte) bool {
	if w.Look().Bytes()+len(records)+Word > w.size {
		return false
	}
	w.publish(binary.NativeEndian.Uint32(records), records[Word:])
	return true
}

// The methods below are Write and EndMessage for a Whole record that does not wrap around, in three steps that the
// compiler inlines. A call would cost a tenth of such a message's time.

// Straight reports whether a message of n bytes fits without wrapping around.
func (w *Writer) Straight(n int) bool {
	size := Span(n)
	return w.credit > 0 && size <= w.room && w.at+size < w.size
}

// Claim takes the room for such a message, and returns where its payload goes.
func (w *Writer) Claim(n int) unsafe.Pointer {
	at, size := w.at, Span(n)
	w.at, w.room, w.credit, w.tail = at+size, w.room-size, w.credit-1, w.tail+oneMessage+Count(size)
	return unsafe.Add(w.base, at+Word)
}

// Publish shows the reader the payload that has been written there. A later load may pass it, unless progress.Fence
// comes between. An atomic exchange here would let the reader take the cache line before the fence.
func Publish(payload unsafe.Pointer, n int) { PublishAs(Whole, payload, n) }

// PublishAs is Publish for a user that has its own kinds of record, from 1 to 7.
func PublishAs(kind Kind, payload unsafe.Pointer, n int) {
	*(*uint32)(unsafe.Add(payload, Span(n)-Word)) = 0
	progress.StoreRelease32((*uint32)(unsafe.Add(payload, -Word)), uint32(n)<<kindBits|uint32(kind))
}
