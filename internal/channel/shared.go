package channel

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

// sharedRoute is the route to the other ranks of the host. A channel lies in its sender's arena. The sender posts it to
// the receiver's rank once, and after that messages move through the ring alone. It is posted again to wake an end that
// has parked, when the sender closes, and in the end to the sender's rank, which frees it.
type sharedRoute struct {
	*Mesh
	chunks
	pipes map[uint64]*pipe // those that have an end here, by offset
}

// The tags of what is posted: a node of the header, for the end on its side, or the block, to be freed.
const (
	tagNode = 1
	tagFree = 2

	nodeSize = uint64(unsafe.Sizeof(header{}.nodes[0]))
)

// view returns a new view of the block at an offset.
func (r *sharedRoute) view(offset uint64, peer int) *pipe {
	p := newPipe(shm.At[[blockSize]byte](r.host.Segment, offset)[:], r, peer)
	p.offset = offset
	return p
}

func (r *sharedRoute) open(peer int) (*pipe, error) {
	r.receive() // which may free memory, or show that the peer has left
	offset, err := r.host.Alloc(blockSize, blockSize)
	if err != nil {
		return nil, err
	}
	clear(shm.At[[headerSize + 4]byte](r.host.Segment, offset)[:])
	r.pipes[offset] = r.view(offset, peer)
	return r.pipes[offset], nil
}

func (r *sharedRoute) announce(p *pipe) {
	if r.gone[p.peer] == nil {
		r.wake(p, receiving)
	} else {
		p.flags.Or(refused)
		p.refs.Add(-1)
	}
}

var errScarce = errors.New("shared memory is scarce")

func (r *sharedRoute) grow(p *pipe, size int, need urgency) (err error) {
	if need == forSpeed && !shm.Roomy(2, size) || need == forRoom && !shm.Roomy(shm.Reserve, size) {
		return errScarce
	}
	if p.fullAt, err = r.host.Alloc(size, size); err == nil {
		p.fullSize = uint32(size)
		p.full, err = r.follow(p)
	}
	return err
}

func (r *sharedRoute) follow(p *pipe) ([]byte, error) { return r.host.Bytes(p.fullAt, int(p.fullSize)) }

func (r *sharedRoute) wake(p *pipe, s side) {
	if p.nodes[s].posted.CompareAndSwap(0, 1) {
		p.refs.Add(1)
		r.host.Post(p.peer, p.offset+uint64(s)*nodeSize+tagNode)
	}
}

func (r *sharedRoute) fail(p *pipe, report []byte) error {
	if len(report) > blockSize && !shm.Roomy(shm.Reserve, len(report)) {
		return errNoRoomForError
	}
	at, err := r.host.Alloc(len(report), len(report))
	if err == nil {
		p.reportAt, p.reportSize = at, uint32(len(report))
		room, _ := r.failure(p) // this rank has mapped it
		copy(room, report)
	}
	return err
}

var errNoRoomForError = fault.New(fault.ErrNoMemory, "there is no room for the sender's error")

func (r *sharedRoute) failure(p *pipe) ([]byte, error) {
	if p.reportSize == 0 {
		return nil, errNoRoomForError
	}
	return r.host.Bytes(p.reportAt, int(p.reportSize))
}

func (r *sharedRoute) closeSender(p *pipe) {
	if p.flags.Or(senderClosed)&refused == 0 {
		r.wake(p, receiving) // its rank may compact the channel
	}
	r.drop(p)
}

func (r *sharedRoute) refuse(p *pipe, flags uint32) {
	p.flags.Or(refused | flags)
	p.wakeIfParked(sending)
	r.drop(p)
}

func (r *sharedRoute) drop(p *pipe) {
	delete(r.pipes, p.offset)
	r.release(p.header, p.offset)
}

// release drops one reference to a block. The last gives it back to the sender's rank.
func (r *sharedRoute) release(h *header, offset uint64) {
	switch owner := int(h.from); {
	case h.refs.Add(-1) > 0:
	case owner == r.rank:
		r.free(offset)
	default:
		r.host.Post(owner, offset+tagFree)
	}
}

func (r *sharedRoute) free(offset uint64) {
	p := r.view(offset, r.rank)
	if p.fullSize != 0 {
		p.full, _ = r.follow(p) // this rank has mapped it
		defer r.host.Free(p.fullAt, len(p.full))
	}
	if p.reportSize != 0 {
		r.host.Free(p.reportAt, int(p.reportSize))
	}
	r.putUnread(p)
	r.host.Free(offset, blockSize)
}

func (r *sharedRoute) giveBack(p *pipe, g grant) {
	r.host.PutFor(p.peer, g.at)
	p.returned.Add(chunksIn(g.size))
}

// receive deals with all that has been posted to this rank. The mesh is locked, here and below.
func (r *sharedRoute) receive() {
	if r.host != nil {
		r.host.Receive(r)
	}
}

// Posted implements shm.Handler.
func (r *sharedRoute) Posted(item uint64) {
	offset, s := item&^(blockSize-1), side(item%blockSize/nodeSize)
	if item&shm.TagMask == tagFree {
		r.free(offset)
		return
	}
	h, p := shm.At[header](r.host.Segment, offset), r.pipes[offset]
	h.nodes[s].posted.Store(0)
	if p == nil && s == receiving && h.flags.Or(announced)&announced == 0 {
		p = r.view(offset, int(h.from))
		r.pipes[offset] = p
		r.offer(p)
	}
	if p != nil && s == receiving {
		p.compact()
	}
	if p != nil {
		p.signal(s)
	}
	r.release(h, offset)
}

// Control implements shm.Handler.
func (r *sharedRoute) Control(from int, message []byte) { r.service.Control(from, message) }

// Departed implements shm.Handler.
func (r *sharedRoute) Departed(rank int, cause error) {
	if r.gone[rank] != nil {
		return
	}
	if cause != nil {
		cause = transport.LostFor(cause)
		for _, p := range r.pipes {
			if p.peer == rank {
				p.cut(cause)
				p.signal(receiving)
			}
		}
	}
	r.departed(rank, cmp.Or(cause, fault.ErrPeerClosed))
}
