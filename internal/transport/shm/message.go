package shm

import "unsafe"

// A control message lies in its sender's arena, and comes back to it once it has been read.
type message struct {
	_      uint64 // for the stacks
	from   int32
	length int32
	data   [MaxMessage]byte
}

const (
	// MaxMessage is the length of the longest control message.
	MaxMessage  = 496
	messageSize = int(unsafe.Sizeof(message{}))
	// maxSpares is how many slots for messages a rank keeps.
	maxSpares = 32
)

// NewMessage returns a slot for one control message. Taking it early makes sure that the message can be sent.
func (h *Host) NewMessage() (slot uint64, err error) {
	if len(h.spares) == 0 {
		h.spares, _ = h.own.messages.take(h.Segment, h.spares) // this rank has mapped its own messages
	}
	for slot, ok := h.spares.Take(); ok; slot, ok = h.spares.Take() {
		if len(h.spares) < maxSpares {
			return slot, nil
		}
		h.Free(slot, messageSize)
	}
	return h.Alloc(messageSize, messageSize)
}

// DropMessage gives back a slot that has not been sent.
func (h *Host) DropMessage(slot uint64) { h.spares.Put(slot) }

// Send sends a rank a control message of two parts, in a slot from NewMessage.
func (h *Host) Send(rank int, slot uint64, head, rest []byte) {
	m := At[message](h.Segment, slot)
	n := copy(m.data[:], head)
	m.from, m.length = int32(h.rank), int32(n+copy(m.data[n:], rest))
	h.Post(rank, slot)
}
