package direct

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/internal/ring"
)

// The kinds of record. None wraps around the end of the circle, so each is written and read where it lies.
const (
	short    ring.Kind = iota + 1 // an Envelope and data
	announce                      // an announceRecord
	answer                        // an answerRecord
	piece                         // data
	pushed                        // an int: the sender has written so many bytes to the address for them
	padding                       // the rest of the circle
)

// The tags with which a ring is posted.
const (
	newTag = iota + 1
	knockTag
)

// Envelope is what a message is matched by.
type Envelope struct {
	Context     int64 // the communicator's
	Source, Tag int32
}

type announceRecord struct {
	Envelope
	id      uint64
	size    int
	address uintptr // or 0 if the buffer has gaps
	waits   bool    // the sender has nothing else to do
}

type answerRecord struct {
	id uint64
	span
	address uintptr // of the receive's buffer, or 0
	last    bool
}

// span is a range of a message's bytes.
type span struct{ at, end int }

const (
	envelopeSize = int(unsafe.Sizeof(Envelope{}))
	cacheLine    = 64
	// Data of alignFrom bytes or more starts on a cache line, where copying is faster. Its record has a line to spare.
	alignFrom = 256
)

// roomFor returns what n bytes of data take in a record.
func roomFor(n int) int {
	if n >= alignFrom {
		return n + cacheLine
	}
	return n
}

// dataIn returns the data that lies in some room.
func dataIn(start unsafe.Pointer, room int) []byte {
	if room >= alignFrom {
		start, room = unsafe.Add(start, -uintptr(start)%cacheLine), room-cacheLine
	}
	return unsafe.Slice((*byte)(start), room)
}

// Records are aligned to four bytes only, so their fields are copied as bytes.

func put[T any](at unsafe.Pointer, v T) {
	copy(unsafe.Slice((*byte)(at), unsafe.Sizeof(v)), layout.One(&v))
}

func get[T any](at unsafe.Pointer) (v T) {
	copy(layout.One(&v), unsafe.Slice((*byte)(at), unsafe.Sizeof(v)))
	return v
}

// split divides the memory of a ring.
func split(mem []byte) (*head, []byte) {
	return (*head)(unsafe.Pointer(&mem[0])), mem[unsafe.Sizeof(head{}):]
}

// Buffer is the memory of a send or a receive.
type Buffer struct {
	Mem      []byte
	View     *layout.View // nil unless there are gaps; Mem is then what it spans
	ElemSize int
}

// Size returns how many bytes b holds.
func (b *Buffer) Size() int {
	if b.View == nil {
		return len(b.Mem)
	}
	return b.View.Count * b.ElemSize
}

// address returns where b lies, or 0 if it has gaps.
func (b *Buffer) address() uintptr {
	if b.View != nil {
		return 0
	}
	return layout.Address(b.Mem)
}

// store copies data to an offset in b, as far as it fits.
func (b *Buffer) store(at int, data []byte) {
	switch size := b.Size(); {
	case at >= size:
	case b.View == nil:
		race.Copy(b.Mem[at:], data)
	default:
		b.View.Unpack(b.Mem, data[:min(len(data), size-at)], at, b.ElemSize)
	}
}

// transfer is what a send and a receive have in common.
type transfer struct {
	Envelope
	Buffer
	request Request
	open    int // how many of its parts have not ended
}

// queue is first in, first out.
type queue[T any] struct {
	items []T
	first int
}

func (q *queue[T]) len() int { return len(q.items) - q.first }

func (q *queue[T]) peek() *T { return &q.items[q.first] }

func (q *queue[T]) push(item T) { q.items = append(q.items, item) }

func (q *queue[T]) pop() (item T) {
	item, q.items[q.first] = q.items[q.first], item
	if q.first++; 2*q.first >= len(q.items) {
		n := copy(q.items, q.items[q.first:])
		clear(q.items[n:])
		q.items, q.first = q.items[:n], 0
	}
	return item
}
