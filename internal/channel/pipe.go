package channel

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
)

// A channel starts with one block, which holds its header and a small circle for its ring. When its messages reach the
// end of that, the sender gets the full circle, and jumps there. So a channel that has carried little costs little.
const (
	blockSize  = 1 << 10
	headerSize = 256
	firstSize  = blockSize - headerSize
)

type side int

const (
	receiving side = iota
	sending
)

// The bits of header.flags. park.go has the protocol for the first two and for unfenced.
const (
	receiverParked = 1 << receiving
	senderParked   = 1 << sending
	senderClosed   = 1 << 2
	refused        = 1 << 3 // the receiver has closed, or will never open
	wrongType      = 1 << 4 // with refused
	announced      = 1 << 5 // the receiver's rank knows of the channel
	unfenced       = 1 << 6 // the ends' quick paths publish without a fence
	senderFailed   = 1 << 7 // it closes with an error
)

// terms is what a sender says about its channel.
type terms struct {
	id    int64
	hash  uint64 // of the element type
	depth uint32
	name  [52]byte // of the element type
}

func (t *terms) typeName() string { return string(bytes.TrimRight(t.name[:], "\x00")) }

// header is the state that both ends see. It takes two pairs of cache lines, since processors fetch them in pairs.
type header struct {
	// Seldom written:
	nodes [2]struct { // for posting the channel to the rank on each side
		_      uint64
		posted atomic.Uint32
	}
	flags atomic.Uint32
	refs  atomic.Int32 // one for each end, and for each node that is posted; the last frees the memory
	terms
	from     int32
	fullSize uint32 // of the full circle, once there is one
	fullAt   uint64 // its offset, in shared memory

	// Written by the receiver:
	head     atomic.Uint64 // the ring's Count
	returned atomic.Uint32 // the credit for pieces that it has read
	stopped  uint32        // its position, once it has closed
	jumped   bool          // that is in the full circle

	// Written by a sender that closes with an error, in shared memory:
	reportSize uint32
	reportAt   uint64
	_          [96]byte
}

var _ [headerSize]byte = [unsafe.Sizeof(header{})]byte{}

// pipe is a process's view of a channel.
type pipe struct {
	*header
	first, full []byte // the circles; the reader may use full once it has seen the Jump
	route       route
	peer        int
	offset      uint64 // of the block, in shared memory
	proxy       *proxy // on the network route
	report      []byte // the error that the sender has closed with, unless that is in shared memory

	sender atomic.Pointer[progress.Signal] // these are set for the ends in this process
	reader atomic.Pointer[reader]
	lost   atomic.Pointer[error] // why the other end will never be heard from again

	// For the receiving side, guarded by the mesh's mu:
	places [2]match.Place[*pipe] // in the pairing's queues
	index  int                   // in its receiver's pipes
	taken  bool                  // a reader has begun, or the channel has been refused
}

func newPipe(block []byte, r route, peer int) *pipe {
	return &pipe{header: (*header)(unsafe.Pointer(&block[0])), first: block[headerSize:], route: r, peer: peer}
}

// route is how a channel reaches its other end. The mesh is locked in the calls that say so.
type route interface {
	// remote reports whether that is the link, which waiters have to poll.
	remote() bool
	// open makes a channel to a rank, and announce tells that rank of it. The mesh is locked.
	open(peer int) (*pipe, error)
	announce(p *pipe)
	// grow gives p its full circle. Unless that is needed to send, it leaves ample memory for others.
	grow(p *pipe, size int, need urgency) error
	// follow returns the full circle to a reader that has reached the Jump.
	follow(p *pipe) ([]byte, error)
	// wake wakes the end on one side, which had parked. To wake an end on another host, the mesh must not be locked.
	wake(p *pipe, s side)
	// fail passes on the encoded error of a sender that is about to close. The mesh is locked.
	fail(p *pipe, report []byte) error
	// failure returns that to the receiving side, once the sender has closed.
	failure(p *pipe) ([]byte, error)
	// closeSender ends the sending side. The mesh is locked.
	closeSender(p *pipe)
	// refuse ends the receiving side, for the reason in flags. The mesh is locked.
	refuse(p *pipe, flags uint32)

	// The pieces of a long message move outside the ring, while the sender has credit for them.

	// capacity returns the most bytes that can be outside the ring at once, and the most in one piece.
	capacity() (all, piece int)
	// reserve takes the credit for a piece of least to n bytes, or returns a grant of no size.
	reserve(s *Sender, n, least int) grant
	// cancel gives back a grant that was not used.
	cancel(s *Sender, g grant)
	// put sends the start of rest with a grant. It waits for the piece to leave only if ctx is not nil.
	put(ctx context.Context, s *Sender, g grant, rest []byte)
	// take copies a piece to dst, which has its size, and reports whether it has come. Only if direct is set may it wait
	// for that, or leave dst with a library meanwhile.
	take(rd *reader, at uint64, dst []byte, direct bool) (bool, error)
	// fetch reports whether the next piece has come. If it has not, the reader is woken when it does.
	fetch(rd *reader) bool

	// Where both ends see the same memory, a whole message can be one piece, which is written and read in place.

	// reserveBlock takes the credit and the memory for such a message of n bytes. If it returns no block, later says
	// whether to wait for the receiver and try again.
	reserveBlock(s *Sender, n int) (g grant, block []byte, later bool)
	// inPlace returns the memory of a piece, or nil if that has to be copied with take.
	inPlace(g grant) []byte
	// giveBack returns the memory and the credit of a piece that has been read in place.
	giveBack(p *pipe, g grant)
}

// urgency says why a sender wants its full circle.
type urgency int

const (
	forSpeed urgency = iota
	forRoom
	asOption // the program has asked for it
)

// grant is the right to send one piece outside the ring.
type grant struct {
	at   uint64 // what the route knows it by
	size int
}

// A Begin record holds the message's length in 8 bytes. A Ref record holds a grant: 8 bytes of at, and 4 of size.
const (
	beginSize = 8
	refSize   = 12
)

func beginRecord(size int) []byte {
	var begin [beginSize]byte
	binary.LittleEndian.PutUint64(begin[:], uint64(size))
	return begin[:]
}

// sizeAt returns the length of the message that the Begin record at c begins.
func sizeAt(c *ring.Cursor) int {
	var begin [beginSize]byte
	c.Read(begin[:])
	return int(binary.LittleEndian.Uint64(begin[:]))
}

func (g grant) record() []byte {
	var ref [refSize]byte
	binary.LittleEndian.PutUint64(ref[:], g.at)
	binary.LittleEndian.PutUint32(ref[8:], uint32(g.size))
	return ref[:]
}

func grantIn(ref []byte) grant {
	return grant{binary.LittleEndian.Uint64(ref), int(binary.LittleEndian.Uint32(ref[8:]))}
}

func grantAt(c *ring.Cursor) grant {
	var ref [refSize]byte
	c.Read(ref[:])
	return grantIn(ref[:])
}

// signal wakes an end in this process.
func (p *pipe) signal(s side) {
	if s == sending {
		if sender := p.sender.Load(); sender != nil {
			sender.Wake()
		}
	} else if rd := p.reader.Load(); rd != nil {
		rd.wake()
	}
}

// cut records why the other end will never be heard from again, unless it has simply closed.
func (p *pipe) cut(cause error) {
	if errors.Is(cause, fault.ErrPeerLost) {
		lost := cause
		p.lost.Store(&lost)
	}
}

// loss returns what cut has recorded, or nil.
func (p *pipe) loss() error {
	if cause := p.lost.Load(); cause != nil {
		return *cause
	}
	return nil
}

// unread yields a cursor at each record that the receiver has not read, other than a Jump. The sender has closed, and
// full is there if the sender has jumped.
func (p *pipe) unread(yield func(*ring.Cursor) bool) {
	c := ring.At(p.first, int(p.stopped))
	if p.jumped {
		c = ring.At(p.full, int(p.stopped))
	}
	for kind, n := c.Peek(); kind != 0; kind, n = c.Peek() {
		switch {
		case kind == ring.Jump:
			c = ring.At(p.full, 0)
		case !yield(&c):
			return
		default:
			c.Skip(n)
		}
	}
}

// compact moves a closed channel that no reader has begun to a block on the heap that just holds its messages. So
// channels that close faster than they are read keep only their data. The mesh is locked.
func (p *pipe) compact() {
	if p.taken || p.flags.Load()&senderClosed == 0 {
		return
	}
	if p.fullSize != 0 {
		var err error
		if p.full, err = p.route.follow(p); err != nil {
			return
		}
	}
	size := 0
	for c := range p.unread {
		kind, n := c.Peek()
		// Credit bounds the channels that have pieces outside the ring, and a long circle that is half full is not waste.
		if size += ring.Span(n); kind == ring.Ref || size > max(defaultSize, len(p.full)/2) {
			return
		}
	}
	if p.flags.Load()&senderFailed != 0 {
		report, err := p.route.failure(p)
		if err != nil {
			return
		}
		p.report = bytes.Clone(report)
	}
	small := newPipe(make([]byte, headerSize+size+ring.Reserve), closedRoute{}, p.peer)
	small.terms = p.terms
	small.flags.Store(p.flags.Load() & (senderClosed | senderFailed))
	w, payload := ring.NewWriter(small.first, &small.head, p.depth), make([]byte, size)
	for c := range p.unread {
		kind, n := c.Peek()
		c.Read(payload[:n])
		w.Write(kind, payload[:n])
	}
	p.route.refuse(p, 0)
	p.header, p.first, p.full, p.route, p.proxy = small.header, small.first, nil, small.route, nil
}

// closedRoute is the route of a channel that has been compacted. It has no sender, no Jump and no Ref, so its reader
// calls none of the other methods.
type closedRoute struct{ route }

func (closedRoute) remote() bool                    { return false }
func (closedRoute) refuse(*pipe, uint32)            {}
func (closedRoute) failure(p *pipe) ([]byte, error) { return p.report, nil }
