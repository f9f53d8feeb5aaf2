package transport

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
)

// A frame is 8 bytes, of which the first holds these flags, and then the owner's records.
const (
	ping  = 1 << iota // answer with any frame
	leave             // the owner has closed, and no more records follow
	last              // both have left, and no more frames follow

	headerSize = 8
	maxFrame   = 48 << 10
	// maxFlying bounds a peer's frames on the wire, since MPI tests its requests one by one.
	maxFlying = 8
	maxSpares = 16
	// A peer is lost after this many ticks of silence, and is pinged after each quarter of them. Ticks are
	// counted, and not worked out from the clock, so a job that is suspended as a whole loses nobody.
	ticks = 16
)

// Peer is another rank, or this one.
type Peer struct {
	Rank int

	link        *Link
	frame       *Op   // being filled, and then the peer is in unsent
	listed      bool  // it is there
	queue       []*Op // frames that wait for the wire
	flying      int
	tag         int
	silence     int
	said, heard byte // flags
	lost        error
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
	}
	return p
}

// Greet makes this rank known to the peer, so that it says when it has closed.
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

func (p *Peer) begin() {
	l := p.link
	if last := len(l.spares) - 1; last >= 0 {
		p.frame, l.spares = l.spares[last], l.spares[:last]
	} else {
		p.frame = &Op{Buf: make([]byte, l.size)}
	}
	p.frame.Buf, p.frame.Peer, p.frame.Err = p.frame.Buf[:headerSize], p.Rank, nil
	if p.frame.Buf[0] = 0; !p.listed {
		p.listed, l.unsent = true, append(l.unsent, p)
	}
}

// say sends flags at once, after what has been written.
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

// Hold asks for a poll soon, since something has been left to be sent.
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
		l.spares = append(l.spares, f)
	}
}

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

// ErrGarbled is for an owner that cannot make sense of a frame.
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
	if p.silence, p.heard = 0, p.heard|flags; flags&leave != 0 {
		p.link.owner.Gone(p, fault.ErrPeerClosed)
	}
	if flags&ping != 0 {
		p.say(0)
	}
}

func (l *Link) countSilence() {
	now := progress.Now()
	if now-l.tick < l.timeout/ticks || l.broken != nil {
		return
	}
	l.tick = now
	for _, p := range l.peers {
		if p.lost != nil || p.heard&last != 0 || p.Rank == l.group.Rank() {
			continue
		}
		if p.silence++; p.silence > ticks {
			p.lose(fault.New(fault.ErrPeerLost, "it has been silent for %v (%s)", l.timeout, setting.PeerTimeout.Name))
		} else if p.silence%(ticks/4) == 0 {
			p.say(ping)
		}
	}
}

func (p *Peer) lose(cause error) {
	if p.lost != nil {
		return
	}
	l := p.link
	p.lost, p.queue = lostFor(cause), nil
	l.Doom(fmt.Errorf("rank %d of a mesh or a window: %w", p.Rank, p.lost))
	l.abandonBodies(p)
	l.owner.Gone(p, p.lost)
	l.Wake()
}
