package channel

import (
	"slices"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport"
)

// networkRoute is the route to other hosts. A channel there is two rings on Go's heap, which the link keeps alike. On
// each side a proxy plays the end that is elsewhere, and parks as an end does, so the quick paths are those of shared
// memory. This file is what proxies send, as records in the link's frames, and deliver.go is what they receive.
//
//	sender's rank                                      receiver's rank
//	  open, (data | grow)*, [failure*, shut]  ──────>
//	                                          <──────    credit*, [refusal]
//
// Data are the ring's own records. Credit is how far the receiver has come, so a ring's room comes back only when its
// messages have been received, and nothing else is ever queued for a channel.
type networkRoute struct {
	*Mesh
	peers  map[int]*peer
	behind []*peer // those for which a proxy has something to send
	payloads
}

const (
	recordOpen = iota + 1 // the channel's terms follow
	recordData
	recordGrow // the size of the full circle follows, and the ring jumps there
	recordShut
	recordCredit
	recordRefusal // the flags follow
	recordControl // a message for the Service follows
	recordFailure // a part of the error that the sender closes with follows
)

// record is followed by a payload, padded to 8 bytes.
type record struct {
	kind    uint16
	length  uint16
	channel uint32 // the sender's rank numbers them for each peer
}

const recordSize = int(unsafe.Sizeof(record{}))

func padded(n int) int { return (n + 7) &^ 7 }

type credit struct {
	head     ring.Count
	returned uint32 // bytes of payloads
}

// A send leaves at once, unless it belongs to a stream: a run of sends that each follow within runGap, or one soon after
// a batch. Those wait until any goroutine waits on the link, or for the poller.
const (
	runLength = 4
	runGap    = 3 * time.Microsecond
	batchFrom = 16
	batchGap  = progress.HoldBackoff
	maxOwing  = 64 // proxies whose credit may wait
)

// maxRemoteWhole is the longest ring record that fits every frame.
const maxRemoteWhole = transport.MinFrame - 2*recordSize

// peer is a rank that is reached through the link. The mesh's mu guards it, and every proxy.
type peer struct {
	*transport.Peer
	opened  uint32
	out, in map[uint32]*proxy
	news    []*proxy // of senders, with records to send
	owing   []*proxy // of receivers, with credit to send
	listed  bool     // it is in behind
	run     int
	hold    time.Duration // a send before this time belongs to a stream
}

// proxy stands in for a channel's end on another host.
type proxy struct {
	*pipe
	to     *peer
	number uint32
	plays  side
	listed bool // it is in news or owing
	ended  bool // this rank's end has

	// Of a sender:
	unsent  ring.Cursor // at the first record that has not crossed
	outside uint32      // bytes of payloads, modulo 2^32

	// Of a receiver:
	writer   ring.Writer
	credited credit
	payloads []*payload // that the receiver has yet to take, oldest first
}

func (r *networkRoute) peer(rank int) *peer {
	p := r.peers[rank]
	if p == nil {
		p = &peer{Peer: r.link.Peer(rank), out: map[uint32]*proxy{}, in: map[uint32]*proxy{}}
		r.peers[rank] = p
	}
	return p
}

// watch makes sure that this rank learns when another closes, or is lost. The mesh is locked.
func (r *networkRoute) watch(rank int) {
	if r.Remote(rank) && r.peers[rank] == nil {
		r.peer(rank).Greet()
	}
}

// write returns the room for a record's payload.
func (p *peer) write(kind uint16, channel uint32, length int) []byte {
	room := p.Reserve(recordSize + padded(length))
	*(*record)(unsafe.Pointer(&room[0])) = record{kind, uint16(length), channel}
	return room[recordSize:][:length]
}

func tell[T any](x *proxy, kind uint16, payload T) {
	raw := layout.One(&payload)
	copy(x.to.write(kind, x.number, len(raw)), raw)
}

func (*networkRoute) remote() bool                   { return true }
func (*networkRoute) follow(p *pipe) ([]byte, error) { return p.full, nil }

func (r *networkRoute) open(rank int) (*pipe, error) {
	r.link.Drain(false) // or else the answers to a rank that only opens, sends and closes would pile up
	p, to := newPipe(make([]byte, blockSize), r, rank), r.peer(rank)
	to.opened++
	p.proxy = &proxy{pipe: p, to: to, number: to.opened, plays: receiving, unsent: ring.At(p.first, 0)}
	p.flags.Store(receiverParked)
	to.out[to.opened] = p.proxy
	return p, nil
}

func (r *networkRoute) announce(p *pipe) {
	x := p.proxy
	tell(x, recordOpen, p.terms)
	if x.to.Flush(); r.gone[p.peer] != nil {
		p.cut(r.gone[p.peer])
		r.refused(x, 0)
	}
}

func (*networkRoute) grow(p *pipe, size int, _ urgency) error {
	p.full, p.fullSize = make([]byte, size), uint32(size)
	return nil
}

func (r *networkRoute) wake(p *pipe, s side) {
	x := p.proxy
	if x.plays != s {
		p.signal(s)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.list(x); {
	case x.plays == sending:
		if x.due() {
			r.catchUp(x.to, false)
		}
	case x.to.streams():
		r.holding.Store(true)
		r.link.Hold()
	default:
		r.catchUp(x.to, false)
	}
}

func (p *peer) streams() bool {
	if p.run++; progress.Now() > p.hold {
		p.run = 0
	}
	return p.run >= runLength
}

// list notes that a proxy has something to send.
func (r *networkRoute) list(x *proxy) {
	p := x.to
	switch {
	case x.listed:
	case x.plays == receiving:
		p.news = append(p.news, x)
	default:
		p.owing = append(p.owing, x)
	}
	if x.listed = true; !p.listed {
		p.listed, r.behind = true, append(r.behind, p)
	}
}

// due reports whether the sender may be waiting for this credit. Any other is left to the poller.
func (x *proxy) due() bool {
	gain := ring.Count(x.head.Load()) - x.credited.head
	return gain.Bytes() >= x.writer.Size()/4 || gain.Messages() > (x.depth-1)/2 || x.owed() > maxPayload
}

// owed returns the bytes of payloads that have been received since the last credit.
func (x *proxy) owed() uint32 { return x.returned.Load() - x.credited.returned }

// Gather implements transport.Owner: it flushes batched data and credit.
func (r *networkRoute) Gather(idle bool) {
	r.spill()
	behind := r.behind[:0]
	for _, p := range r.behind {
		r.catchUp(p, idle)
		if p.listed = len(p.owing) > 0; p.listed {
			behind = append(behind, p)
		}
	}
	if r.behind = behind; r.holding.Load() {
		r.holding.Store(false)
	}
}

// catchUp sends a peer the records that its proxies have, and the credit that is due or, with all, any.
func (r *networkRoute) catchUp(p *peer, all bool) {
	if all || len(p.owing) > maxOwing || slices.ContainsFunc(p.owing, (*proxy).due) {
		for _, x := range p.owing {
			x.sendCredit()
		}
		clear(p.owing)
		p.owing = p.owing[:0]
	}
	records := 0
	for _, x := range p.news {
		records += x.sendData()
	}
	clear(p.news)
	p.news = p.news[:0]
	switch p.Flush(); {
	case records >= batchFrom:
		p.run, p.hold = runLength, progress.Now()+batchGap
	case records > 0:
		p.hold = progress.Now() + runGap
	}
}

func (x *proxy) sendCredit() {
	if x.listed = false; x.ended {
		return
	}
	x.flags.Or(senderParked)
	if now := (credit{ring.Count(x.head.Load()), x.returned.Load()}); now != x.credited {
		x.credited = now
		tell(x, recordCredit, now)
	}
}

// sendData sends the ring's records that are new, and returns how many there were.
func (x *proxy) sendData() (records int) {
	x.listed = false
	x.flags.Or(receiverParked)
	for !x.ended {
		switch kind, n := x.unsent.Peek(); {
		case kind == 0:
			return records
		case kind == ring.Jump:
			tell(x, recordGrow, x.fullSize)
			x.unsent = ring.At(x.full, 0)
			continue
		case ring.Span(n) > x.to.Room()-recordSize:
			x.to.Seal()
		}
		count, first, second := x.unsent.Batch(x.to.Room() - recordSize)
		data := x.to.write(recordData, x.number, len(first)+len(second))
		copy(data[copy(data, first):], second)
		records += count
	}
	return records
}

func (*networkRoute) fail(p *pipe, report []byte) error {
	x := p.proxy
	x.sendData()
	for part := range slices.Chunk(report, maxRemoteWhole) {
		copy(x.to.write(recordFailure, x.number, len(part)), part)
	}
	return nil
}

func (*networkRoute) failure(p *pipe) ([]byte, error) { return p.report, nil }

// closeSender lets the ring go. The proxy stays until the credit for its payloads has come back.
func (r *networkRoute) closeSender(p *pipe) {
	x := p.proxy
	r.list(x)
	x.sendData()
	x.to.write(recordShut, x.number, 0)
	x.ended = true
	r.catchUp(x.to, false)
	if x.outside == x.returned.Load() {
		delete(x.to.out, x.number)
	}
}

func (r *networkRoute) refuse(p *pipe, flags uint32) {
	x := p.proxy
	x.ended = true
	for _, b := range x.payloads {
		r.drop(b)
	}
	x.payloads = nil
	tell(x, recordRefusal, flags)
	x.to.Flush()
}
