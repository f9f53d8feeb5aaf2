package transport

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// A frame is a header of 8 bytes, followed by the owner's records. The first byte of the header holds these flags.
const (
	pong  = 1 << iota // the frame answers a ping
	leave             // the owner has closed, and no more records follow
	last              // both sides have left, and no more frames follow but a pong

	headerSize = 8
	maxFrame   = 48 << 10
	// maxFlying bounds a peer's frames on the wire, since MPI tests its requests one by one.
	maxFlying = 8
	maxSpares = 16
)

// Peer is another rank, or this one.
type Peer struct {
	Rank int

	link        *Link
	frame       *Op   // the frame that is being filled
	listed      bool  // the peer is in its link's unsent list
	queue       []*Op // sealed frames that wait for the wire
	flying      int   // frames that the wire has not finished sending
	tag         int   // of the latest payload
	silence     int   // ticks since its last frame
	pinged      bool  // a ping has yet to be answered
	said, heard byte  // the flags that have been sent and received
	lost        error // why the peer has been given up
}

// Peer returns the peer that has a rank. From then on, its silence is noticed.
func (l *Link) Peer(rank int) *Peer {
	p := l.peers[rank]
	if p == nil {
		p = &Peer{Rank: rank, link: l}
		l.peers[rank] = p
		if l.broken != nil {
			p.lose(l.broken)
		} else if l.closed {
			p.say(leave)
		}
		p.watch()
	}
	return p
}

// Greet makes this rank known to the peer, so that it says when it has closed. A ping does not do that.
func (p *Peer) Greet() { p.say(0) }

// Room returns how many bytes Reserve can give without starting another frame.
func (p *Peer) Room() int {
	if p.frame == nil {
		return p.link.size - headerSize
	}
	return p.link.size - len(p.frame.Buf)
}

// Reserve returns n bytes, a multiple of 8, to be filled with records before the next call on the link. They
// leave with the next Flush or poll, or when their frame is full.
func (p *Peer) Reserve(n int) []byte {
	if p.frame == nil || n > p.Room() || p.link.closed {
		if p.Seal(); p.link.closed {
			return make([]byte, n)
		}
		p.begin()
	}
	f := p.frame
	f.Buf = f.Buf[:len(f.Buf)+n]
	return f.Buf[len(f.Buf)-n:]
}

// begin starts an empty frame.
func (p *Peer) begin() {
	l := p.link
	if p.frame, _ = l.spares.Take(); p.frame == nil {
		p.frame = &Op{Buf: make([]byte, l.size)}
	}
	p.frame.Buf, p.frame.Peer, p.frame.Err = p.frame.Buf[:headerSize], p.Rank, nil
	if p.frame.Buf[0] = 0; !p.listed {
		p.listed, l.unsent = true, append(l.unsent, p)
	}
}

// say sends flags at once, behind the records that have been written.
func (p *Peer) say(flags byte) {
	if p.said&last != 0 {
		return
	}
	if p.frame == nil {
		p.begin()
	}
	p.frame.Buf[0] |= flags
	p.said |= flags
	p.Flush()
}

// Flush sends what has been written to any peer.
func (l *Link) Flush() {
	for i := 0; i < len(l.unsent); i++ { //nolint:intrange // losing a peer may lengthen the list
		p := l.unsent[i]
		p.listed = false
		p.Flush()
	}
	l.unsent = l.unsent[:0]
}

// Hold asks the poller to come soon, because the caller has left batched data for it to send.
func (l *Link) Hold() {
	l.asked.Store(true)
	l.pace.Hold()
}

// Flush sends what has been written to the peer. While the wire has a backlog, the frame goes on filling.
func (p *Peer) Flush() {
	if p.flying < maxFlying || p.lost != nil {
		p.Seal()
	}
}

// Seal ends the frame, so that the next has all its room.
func (p *Peer) Seal() {
	f, l := p.frame, p.link
	if f != nil && p.lost == nil && l.counted {
		traffic.sent.Add(1)
	}
	switch p.frame = nil; {
	case f == nil:
	case p.lost != nil:
		l.recycle(f)
	case p.Rank == l.group.Rank():
		l.looped = append(l.looped, f)
		l.busy++
	default:
		p.queue = append(p.queue, f)
		p.transmit()
	}
}

// transmit gives the wire as many sealed frames as it may have.
func (p *Peer) transmit() {
	for len(p.queue) > 0 && p.flying < maxFlying {
		f := p.queue[0]
		p.queue = slices.Delete(p.queue, 0, 1)
		if p.link.wire.Start(f) {
			p.sent(f)
		} else {
			p.flying++
			p.link.busy++
			p.link.Hold()
		}
	}
}

func (p *Peer) sent(f *Op) {
	if f.Err != nil {
		p.lose(f.Err)
	} else {
		p.link.recycle(f)
	}
}

func (l *Link) recycle(f *Op) {
	if len(l.spares) < maxSpares {
		l.spares.Put(f)
	}
}

// endFrame takes a frame that has been sent. One that this rank has sent to itself arrives at the same time.
func (l *Link) endFrame(f *Op) {
	p := l.peers[f.Peer]
	if l.busy--; p.Rank == l.group.Rank() {
		p.arrived(f.Buf, nil)
	} else {
		p.flying--
	}
	p.sent(f)
	p.transmit()
	p.Flush()
}

// ErrGarbled is what an owner returns for a frame that it cannot parse.
var ErrGarbled = errors.New("it sent a frame that makes no sense; do all ranks run the same version of Weft?")

func (p *Peer) arrived(frame []byte, err error) {
	switch {
	case p.lost != nil:
		return
	case err != nil:
	case len(frame) < headerSize || len(frame)%8 != 0:
		err = ErrGarbled
	case len(frame) > headerSize:
		err = p.link.owner.Deliver(p, frame[headerSize:])
	}
	if err != nil {
		p.lose(err)
		return
	}
	flags := frame[0]
	if p.silence = 0; p.link.counted && flags&pong == 0 {
		traffic.received.Add(1)
	}
	p.heard |= flags
	if flags&pong != 0 {
		p.pinged = false
	}
	if flags&leave != 0 {
		p.link.owner.Gone(p, fault.ErrPeerClosed)
	}
	if flags&last != 0 && p.link.watcher != nil {
		p.link.watcher.Unwatch(p.Rank)
	}
}

// lose fails all that waits for the peer. The error is sticky.
func (p *Peer) lose(cause error) {
	if p.lost != nil {
		return
	}
	l := p.link
	p.lost, p.queue = LostFor(cause), nil
	l.SetSticky(fmt.Errorf("rank %d of a mesh or a window: %w", p.Rank, p.lost))
	l.abandonPayloads(p)
	l.owner.Gone(p, p.lost)
	l.Wake()
}
