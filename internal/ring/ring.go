// Package ring is a queue of records in a circle of bytes, for one writer and one reader, who may be in different
// processes. It never waits, and its user owns the memory.
//
// A record is a 32-bit word that holds its kind and the length of its payload, and then the payload, padded to four
// bytes. The payload may wrap around the end. There is no tail index. The word after the last record is always zero:
// the writer clears it, and only then stores the record's own word. So a lone message costs the reader one cache miss.
// The reader publishes a Count of all that it has consumed, from which the writer works out its room.
//
//	stream  = (message | Jump | Pad)*
//	message = Whole | Begin (Part | Ref)* [Abort]
package ring

import (
	"sync/atomic"
	"unsafe"
)

// Kind says what a record is. It is 0 where none has been written yet.
type Kind uint32

// The kinds of record.
const (
	Whole Kind = iota + 1 // a message
	Begin                 // the length of a message that comes in pieces
	Part                  // a piece
	Ref                   // where a piece lies outside the ring
	Abort                 // the pieces so far are to be dropped
	Jump                  // the next record is at the start of another circle, which the ring's user knows
	Pad                   // nothing; it moves the next record's payload to a multiple of 8 bytes
)

const (
	kindBits = 3
	kindMask = 1<<kindBits - 1

	// Word is the size of a record's word, and the alignment of records.
	Word = 4
	// Reserve is the room that a writer keeps back, for the zero word and for one Abort or Jump.
	Reserve = 2 * Word
)

// Span returns the room that a record takes.
func Span(payload int) int { return Word + (payload+Word-1)&^(Word-1) }

// Decode returns the kind and the length of the payload that a record's word gives.
func Decode(word uint32) (Kind, int) { return Kind(word & kindMask), int(word >> kindBits) }

// Count is a number of bytes plus 2^32 times a number of messages, modulo 2^64. The difference of two gives both, since
// a ring holds fewer than 2^32 of either.
type Count uint64

const oneMessage Count = 1 << 32

// Bytes returns the bytes in a difference.
func (c Count) Bytes() int { return int(uint32(c)) }

// Messages returns the messages in a difference.
func (c Count) Messages() uint32 { return uint32(c >> 32) }

// Cursor is a position in a circle. Moving it frees no room.
type Cursor struct {
	base     unsafe.Pointer
	size, at int
}

// At returns a cursor for a position in a circle, whose length is a multiple of Word.
func At(circle []byte, position int) Cursor {
	return Cursor{unsafe.Pointer(&circle[0]), len(circle), position}
}

// Size returns the length of the circle.
func (c *Cursor) Size() int { return c.size }

// Position returns the offset in the circle.
func (c *Cursor) Position() int { return c.at }

// Word returns the address of the next record's word, which must be loaded atomically.
func (c *Cursor) Word() *uint32 { return (*uint32)(unsafe.Add(c.base, c.at)) }

// Peek returns the kind of the next record, and the length of its payload.
func (c *Cursor) Peek() (Kind, int) { return Decode(atomic.LoadUint32(c.Word())) }

// Empty reports whether the next record has yet to be written.
func (c *Cursor) Empty() bool { return atomic.LoadUint32(c.Word()) == 0 }

func (c *Cursor) circle() []byte { return unsafe.Slice((*byte)(c.base), c.size) }

// Read fills dst with the payload of the next record.
func (c *Cursor) Read(dst []byte) {
	if n := copy(dst, c.circle()[c.at+Word:]); n < len(dst) {
		copy(dst[n:], c.circle())
	}
}

// InPlace returns the payload of the next record, which has n bytes, where it lies. It returns nil if the record does
// not end before the circle does, or if the payload is not aligned to align bytes, which is a power of two.
func (c *Cursor) InPlace(n, align int) []byte {
	if c.at+Span(n) >= c.size || !c.Aligned(align) {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(c.base, c.at+Word)), n)
}

// Aligned reports whether the payload of the next record is aligned to align bytes, which is a power of two.
func (c *Cursor) Aligned(align int) bool {
	return (uintptr(c.base)+uintptr(c.at+Word))&uintptr(align-1) == 0
}

// Skip moves past the next record, whose payload has n bytes.
func (c *Cursor) Skip(n int) {
	if c.at += Span(n); c.at >= c.size {
		c.at -= c.size
	}
}

// Batch moves past the records that fit in some room, and stops before a Jump. It returns how many there were, and their
// bytes in two parts, of which the second has wrapped around.
func (c *Cursor) Batch(room int) (records int, first, second []byte) {
	start, size := c.at, 0
	for kind, n := c.Peek(); kind != 0 && kind != Jump && size+Span(n) <= room; kind, n = c.Peek() {
		c.Skip(n)
		records, size = records+1, size+Span(n)
	}
	first = c.circle()[start:min(start+size, c.size)]
	return records, first, c.circle()[:size-len(first)]
}

// Move copies n bytes, without a call for the commonest lengths.
func Move(dst, src unsafe.Pointer, n int) {
	switch n {
	case 4:
		*(*[4]byte)(dst) = *(*[4]byte)(src)
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
	}
}
