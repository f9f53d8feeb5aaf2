package channel

import (
	"errors"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
)

// errAborted is not for the program: a Recv that meets it goes on to the next message.
var errAborted = errors.New("the sender withdrew the message")

// reader is a receiver's place in one channel. The receiver's lock guards it, apart from idle.
type reader struct {
	ring     ring.Reader
	parked   *atomic.Uint32 // the pipe's flags, which spares Quick a chain of loads
	caughtUp ring.Count     // what it had consumed when it last saw the ring empty
	*pipe
	owner  *Receiver
	jumped bool

	// A long message whose sender has stalled waits here, so that its Recv can return or turn to other senders.
	partial []byte
	filled  int
	awaited *atomic.Bool // set once the next piece has come, if that is on its way outside the ring

	// An inbox stops looking at a channel that stays empty, and has its sender say when there is more.
	misses int
	idle   atomic.Bool
}

// wake tells the receiver that the channel has news. Any goroutine may call it.
func (rd *reader) wake() {
	r := rd.owner
	if rd.idle.Load() && rd.idle.Swap(false) {
		r.wokenMu.Lock()
		r.woken = append(r.woken, rd)
		r.wokenMu.Unlock()
		r.news.Store(true)
	}
	r.Wake()
}

// advance frees the room of the next record, whose payload has n bytes, and which may be the last of a message.
func (rd *reader) advance(n int, last bool) {
	rd.ring.Advance(n, last)
	rd.wakeIfParked(sending)
}

// follow passes a Jump.
func (rd *reader) follow() error {
	full, err := rd.route.follow(rd.pipe)
	if err == nil {
		rd.ring.Follow(full)
		rd.jumped = true
		rd.dropFences()
		rd.wakeIfParked(sending)
	}
	return err
}

// takeWhole appends the message of n bytes in the next record to buf, which has the capacity.
func (rd *reader) takeWhole(buf []byte, n int) []byte {
	rd.ring.Read(buf[len(buf) : len(buf)+n])
	rd.advance(n, true)
	return buf[:len(buf)+n]
}

// takeBegin returns the length of the message that the next record begins.
func (rd *reader) takeBegin() int {
	size := sizeAt(&rd.ring.Cursor)
	rd.advance(beginSize, false)
	rd.filled = 0
	return size
}

// taking says how takePieces treats the pieces.
type taking int

const (
	copied     taking = iota
	direct            // as for route.take
	allButLast        // the last stays in the ring, so that no later message can be received first
)

// takePieces copies the pieces that have come into msg, from filled on, and reports whether the last has come.
func (rd *reader) takePieces(msg []byte, how taking) (bool, error) {
	for rd.filled < len(msg) {
		kind, n := rd.ring.Peek()
		rest, piece := msg[rd.filled:], grant{size: n}
		if kind == ring.Ref {
			piece = grantAt(&rd.ring.Cursor)
		}
		switch {
		case kind == 0:
			return false, rd.loss()
		case kind == ring.Abort:
			rd.advance(0, false)
			return false, errAborted
		case piece.size > len(rest):
			return false, transport.ErrGarbled
		case piece.size == len(rest) && how == allButLast:
			return kind != ring.Ref || rd.route.fetch(rd), nil
		case kind == ring.Ref:
			if come, err := rd.route.take(rd, piece.at, rest[:piece.size], how == direct); !come {
				return false, err
			}
		default:
			rd.ring.Read(rest[:n])
		}
		rd.filled += piece.size
		rd.advance(n, rd.filled == len(msg))
	}
	return true, nil
}

// gather reports whether the next message, which has begun, can be received without waiting. If only some of it has
// come, it puts that aside, which makes room for the rest.
func (rd *reader) gather() (done bool, err error) {
	if rd.partial == nil {
		if rd.complete() {
			return true, nil
		}
		size := rd.takeBegin()
		rd.partial = layout.Grow(nil, size)[:size]
	}
	if done, err = rd.takePieces(rd.partial, allButLast); err != nil {
		rd.partial = nil
	}
	return done, err
}

// complete reports whether all of the message that the next record begins is in this host's memory.
func (rd *reader) complete() bool {
	c := rd.ring.Cursor
	kind, n := c.Peek()
	if kind == ring.Whole {
		return true
	}
	for missing := sizeAt(&c); missing > 0; {
		c.Skip(n)
		switch kind, n = c.Peek(); {
		case kind == ring.Part:
			missing -= n
		case kind == ring.Ref && !rd.route.remote():
			missing -= grantAt(&c).size
		default:
			return false
		}
	}
	return true
}

// linger returns the next record's word, or 0. If messages have been coming one by one, it gives the next a moment.
func (rd *reader) linger() uint32 {
	if (rd.ring.Consumed()-rd.caughtUp).Messages() != 1 || rd.offset == 0 {
		return 0
	}
	rd.caughtUp = rd.ring.Consumed()
	return progress.Linger(rd.ring.Word())
}

// ready reports whether a look at the channel would achieve anything.
func (rd *reader) ready() bool {
	if rd.awaited != nil {
		return rd.awaited.Load()
	}
	return !rd.ring.Empty() || rd.ended()
}

// ended reports whether the sender will write no more.
func (rd *reader) ended() bool { return rd.parked.Load()&senderClosed != 0 || rd.lost.Load() != nil }
