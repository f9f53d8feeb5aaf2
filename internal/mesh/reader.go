package mesh

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/progress"
)

// reader is a receiver's place in one ring.
type reader struct {
	*ring
	quick    shortcuts
	mesh     *Mesh
	waiter   *waiter
	at       int
	consumed count
	caughtUp count // what it had consumed when it last saw the ring empty
}

// advance passes a record with a payload of n bytes, which may end a message, and frees its room.
func (rd *reader) advance(n int, messages count) {
	rd.at = rd.wrap(rd.at + span(n))
	rd.consumed += count(span(n)) + messages*oneMessage
	rd.head.Store(uint64(rd.consumed))
	rd.mesh.wakeIfParked(rd.ring, sending)
}

// takeWhole appends the message of n bytes in the next record to buf, which has the capacity.
func (rd *reader) takeWhole(buf []byte, n int) []byte {
	rd.read(rd.at, buf[len(buf):len(buf)+n])
	rd.advance(n, 1)
	return buf[:len(buf)+n]
}

// takeBegin returns the length of the message that the next record begins.
func (rd *reader) takeBegin() int {
	var payload [beginSize]byte
	rd.read(rd.at, payload[:])
	rd.advance(beginSize, 0)
	return int(binary.LittleEndian.Uint64(payload[:]))
}

// takePiece copies the part or chunk in the next record to the start of rest, and returns its length.
func (rd *reader) takePiece(kind uint32, n int, rest []byte) (size int, err error) {
	var offset uint64
	if size = n; kind == chunk {
		offset, size = rd.readChunk(rd.at)
	}
	switch {
	case kind == part:
		rd.read(rd.at, rest[:n])
	case rd.mirror != nil:
		err = rd.takeBody(rest[:size])
	default:
		copy(rest[:size], rd.chunks.mem[offset:])
		rd.chunks.giveBack(offset)
		rd.chunksDone.Add(1)
	}
	if size == len(rest) {
		rd.advance(n, 1)
	} else {
		rd.advance(n, 0)
	}
	return size, err
}

// linger returns the next record's word, or 0. If messages have been coming one by one, it gives the next a moment.
func (rd *reader) linger() uint32 {
	if (rd.consumed-rd.caughtUp).messages() != 1 || rd.offset == 0 {
		return 0
	}
	rd.caughtUp = rd.consumed
	return progress.Linger(rd.word(rd.at))
}

func (rd *reader) empty() bool {
	kind, _ := rd.peek(rd.at)
	return kind == 0
}

// drained reports whether the sender has closed, and everything before that has been read.
func (rd *reader) drained() bool { return rd.flags.Load()&senderClosed != 0 && rd.empty() }
