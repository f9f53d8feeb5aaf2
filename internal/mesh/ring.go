package mesh

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/progress"
)

// A ring is a header and then a circle of records. A record is a 32-bit word that holds its kind and the
// length of its payload, then the payload, padded to four bytes. The payload may wrap around the end.
//
// There is no tail index. The word after the last record is always zero: the sender clears it, and only then
// stores the record's own word. So a lone message costs the receiver one cache miss.
//
//	message = whole | begin (part | chunk)* [abort]
const (
	whole = iota + 1 // the message
	begin            // its length, in 8 bytes
	part             // a piece of it
	chunk            // where a piece lies in the sender's pool, in 8 bytes, and its length, in 4
	abort            // the Send was cancelled: the pieces so far are to be dropped

	kindBits = 3
	kindMask = 1<<kindBits - 1

	wordSize  = 4
	beginSize = 8
	chunkRef  = 12
)

// span returns the room that a record takes.
func span(payload int) int { return wordSize + (payload+wordSize-1)&^(wordSize-1) }

// count is a number of bytes plus 2^32 times a number of messages, modulo 2^64. The difference of two gives
// both, since a ring holds fewer than 2^32 of either.
type count uint64

const oneMessage count = 1 << 32

func (c count) bytes() int       { return int(uint32(c)) }
func (c count) messages() uint32 { return uint32(c >> 32) }

type side int

const (
	receiving side = iota
	sending
)

// The bits of header.flags. An end parks by setting its bit and looking again. The other end publishes,
// then loads the flags, and wakes it if the bit is set.
const (
	receiverParked = 1 << receiving
	senderParked   = 1 << sending
	senderClosed   = 1 << 2
	refused        = 1 << 3 // the receiver has closed, or will never open
	wrongType      = 1 << 4 // with refused
	announced      = 1 << 5 // the receiver's rank has taken the ring in
)

// node queues a ring at the doorbell of one side's rank.
type node struct {
	next   atomic.Uint64
	queued atomic.Uint32
	_      uint32
}

// header takes two pairs of cache lines, since processors fetch them in pairs.
type header struct {
	// Seldom written:
	nodes [2]node
	flags atomic.Uint32
	refs  atomic.Int32 // one for each end, and for each queued node; the last gives the memory back
	id    int64
	hash  uint64 // of the element type
	from  int32
	size  uint32
	depth uint32
	name  [60]byte // of the element type

	// Written by the receiver:
	head       atomic.Uint64 // the count of all that it has consumed
	chunksDone atomic.Uint32
	position   uint32 // where it stopped, once it has closed
	_          [112]byte
}

const headerSize = 256

var _ [headerSize]byte = [unsafe.Sizeof(header{})]byte{}

func (h *header) typeName() string { return string(bytes.TrimRight(h.name[:], "\x00")) }

// ring is a process's view of a ring. A rank's ring to itself is on the Go heap, and both ends share the view.
type ring struct {
	*header
	data   []byte
	offset uint64 // in the segment, or 0 on the heap
	peer   int
	chunks *chunks
	wakes  [2]atomic.Pointer[progress.Signal] // of the ends in this process
	mirror *mirror                            // if the other end is reached through the link
	lost   atomic.Pointer[error]              // why that end will never be heard from again
}

func newRing(mem []byte, offset uint64, peer int, c *chunks) *ring {
	return &ring{header: (*header)(unsafe.Pointer(&mem[0])), data: mem[headerSize:], offset: offset, peer: peer, chunks: c}
}

// shortcuts spare the quick paths a chain of loads after each atomic instruction.
type shortcuts struct {
	base  unsafe.Pointer // of the data
	size  int
	flags *atomic.Uint32
	head  *atomic.Uint64
}

func (r *ring) shortcuts() shortcuts {
	return shortcuts{unsafe.Pointer(&r.data[0]), len(r.data), &r.flags, &r.head}
}

// move copies n bytes, without a call for the commonest lengths.
func move(dst, src unsafe.Pointer, n int) {
	switch n {
	case 4:
		*(*[4]byte)(dst) = *(*[4]byte)(src)
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
	}
}

func (r *ring) word(at int) *uint32 { return (*uint32)(unsafe.Pointer(&r.data[at])) }

func (r *ring) wrap(at int) int {
	if at >= len(r.data) {
		return at - len(r.data)
	}
	return at
}

// write adds a record at a position, and returns the next. There must be room for it and one more word.
func (r *ring) write(at int, kind uint32, payload []byte) int {
	if n := copy(r.data[at+wordSize:], payload); n < len(payload) {
		copy(r.data, payload[n:])
	}
	next := r.wrap(at + span(len(payload)))
	*r.word(next) = 0
	atomic.StoreUint32(r.word(at), uint32(len(payload))<<kindBits|kind)
	return next
}

// peek returns the kind and payload length of the record at a position. The kind is 0 if there is none yet.
func (r *ring) peek(at int) (kind uint32, n int) {
	w := atomic.LoadUint32(r.word(at))
	return w & kindMask, int(w >> kindBits)
}

// read fills dst with the payload of the record at a position.
func (r *ring) read(at int, dst []byte) {
	if n := copy(dst, r.data[at+wordSize:]); n < len(dst) {
		copy(dst[n:], r.data)
	}
}

// readChunk returns the chunk to which the record at a position refers, and the length of its piece.
func (r *ring) readChunk(at int) (offset uint64, n int) {
	var ref [chunkRef]byte
	r.read(at, ref[:])
	return binary.LittleEndian.Uint64(ref[:]), int(binary.LittleEndian.Uint32(ref[8:]))
}

func chunkRecord(offset uint64, n int) []byte {
	var ref [chunkRef]byte
	binary.LittleEndian.PutUint64(ref[:], offset)
	binary.LittleEndian.PutUint32(ref[8:], uint32(n))
	return ref[:]
}

// loss returns why the other end will never be heard from again, or nil.
func (r *ring) loss() error {
	if cause := r.lost.Load(); cause != nil {
		return *cause
	}
	return nil
}

// returnUnread gives back the chunks that the receiver never read. Both ends have closed.
func (r *ring) returnUnread() {
	at := int(r.position)
	for kind, n := r.peek(at); kind != 0; kind, n = r.peek(at) {
		if kind == chunk {
			offset, _ := r.readChunk(at)
			r.chunks.giveBack(offset)
		}
		at = r.wrap(at + span(n))
	}
}

// signal wakes an end in this process.
func (r *ring) signal(s side) {
	if wake := r.wakes[s].Load(); wake != nil {
		wake.Wake()
	}
}
