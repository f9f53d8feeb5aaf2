package mesh

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/transport"
)

// A channel to another host is two rings on the Go heap, which a link keeps alike. On each side a mirror plays
// the end that is elsewhere, and parks as an end does, so the quick paths are those of shared memory. This file
// is what mirrors send, as notes in the link's frames.
//
//	sender's rank                      receiver's rank
//	  open, data*, [shut]  ──────────>
//	                       <──────────   credit*, [refusal]
//
// Data are the ring's own records. Credit is how far the receiver has come, so a ring's room comes back only
// when its messages have been received, and nothing else is ever queued for a channel.
const (
	noteOpen = iota + 1
	noteData
	noteShut
	noteCredit
	noteRefusal
	noteLetter // for a board
)

// note is followed by a payload, padded to 8 bytes.
type note struct {
	kind    uint16
	length  uint16
	channel uint32 // the sender's rank numbers them for each peer
}

const noteSize = 8

func padded(n int) int { return (n + 7) &^ 7 }

type opening struct {
	id          int64
	hash        uint64
	size, depth uint32
	name        [len(header{}.name)]byte
}

type credit struct {
	head  count
	taken uint32 // bytes of bodies
}

// A send leaves at once, unless it belongs to a stream: a run of sends that each follow within runGap, or one
// soon after a batch. Those wait until any goroutine waits on the link, or for the poller.
const (
	runLength = 4
	runGap    = 3 * time.Microsecond
	batchFrom = 16
	batchGap  = progress.HoldNap
	maxOwing  = 64 // mirrors whose credit may wait
)

// maxFarWhole is the longest record that fits every frame.
const maxFarWhole = transport.MinFrame - 2*noteSize

// remote is a rank that is reached through the link. The mesh's mu guards it, and every mirror.
type remote struct {
	*transport.Peer
	opened  uint32
	out, in map[uint32]*mirror
	news    []*mirror // of senders, with records to send
	owing   []*mirror // of receivers, with credit to send
	listed  bool      // in the mesh's behind
	run     int
	hold    time.Duration // a send before this time belongs to a stream
}

// mirror stands in for a channel's end on another host.
type mirror struct {
	*ring
	remote *remote
	number uint32
	plays  side
	listed bool // in news or owing
	ended  bool // this rank's end has
	at     int  // the position after the last record that has crossed
	// Of a sender:
	lent uint32 // bytes of bodies, modulo 2^32
	// Of a receiver:
	crossed  count // bytes
	credited credit
	bodies   []*body // that the receiver has yet to take, oldest first
}

func (m *Mesh) remote(rank int) *remote {
	p := m.remotes[rank]
	if p == nil {
		p = &remote{Peer: m.link.Peer(rank), out: map[uint32]*mirror{}, in: map[uint32]*mirror{}}
		m.remotes[rank] = p
	}
	return p
}

// write returns the room for a note's payload.
func (p *remote) write(kind uint16, channel uint32, length int) []byte {
	room := p.Reserve(noteSize + padded(length))
	*at[note](room, 0) = note{kind, uint16(length), channel}
	return room[noteSize:][:length]
}

func (mr *mirror) write(kind uint16, length int) []byte {
	return mr.remote.write(kind, mr.number, length)
}

func tell[T any](mr *mirror, kind uint16, payload T) {
	raw := layout.One(&payload)
	copy(mr.write(kind, len(raw)), raw)
}

// announce makes the mirror of a new sender's ring.
func (m *Mesh) announce(r *ring) {
	p := m.remote(r.peer)
	p.opened++
	r.mirror = &mirror{ring: r, remote: p, number: p.opened, plays: receiving}
	r.flags.Or(receiverParked)
	p.out[p.opened] = r.mirror
	tell(r.mirror, noteOpen, opening{r.id, r.hash, r.size, r.depth, r.name})
	p.Flush()
}

// rouse tells a mirror that this rank's end has published something. mu is not held.
func (m *Mesh) rouse(mr *mirror) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list(mr)
	switch p := mr.remote; {
	case mr.plays == sending:
		if mr.due() {
			m.catchUp(p, false)
		}
	case p.streams():
		m.holding.Store(true)
		m.link.Hold()
	default:
		m.catchUp(p, false)
	}
}

func (p *remote) streams() bool {
	if p.run++; progress.Now() > p.hold {
		p.run = 0
	}
	return p.run >= runLength
}

func (m *Mesh) list(mr *mirror) {
	p := mr.remote
	switch {
	case mr.listed:
	case mr.plays == receiving:
		p.news = append(p.news, mr)
	default:
		p.owing = append(p.owing, mr)
	}
	if mr.listed = true; !p.listed {
		p.listed, m.behind = true, append(m.behind, p)
	}
}

// due reports whether the sender may be waiting for this credit. Any other is left to the poller.
func (mr *mirror) due() bool {
	gain := count(mr.head.Load()) - mr.credited.head
	return gain.bytes() >= len(mr.data)/4 || gain.messages() > (mr.depth-1)/2 || mr.owed() > maxBody
}

// owed returns the bytes of bodies that have been received since the last credit.
func (mr *mirror) owed() uint32 { return mr.chunksDone.Load() - mr.credited.taken }

// Gather is for the link.
func (m *Mesh) Gather(idle bool) {
	m.spill()
	behind := m.behind[:0]
	for _, p := range m.behind {
		m.catchUp(p, idle)
		if p.listed = len(p.owing) > 0; p.listed {
			behind = append(behind, p)
		}
	}
	if m.behind = behind; m.holding.Load() {
		m.holding.Store(false)
	}
}

// catchUp sends a peer the records that its mirrors have, and the credit that is due or, with all, any.
func (m *Mesh) catchUp(p *remote, all bool) {
	if all || len(p.owing) > maxOwing || slices.ContainsFunc(p.owing, (*mirror).due) {
		for _, mr := range p.owing {
			mr.sendCredit()
		}
		clear(p.owing)
		p.owing = p.owing[:0]
	}
	records := 0
	for _, mr := range p.news {
		records += mr.sendData()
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

func (mr *mirror) sendCredit() {
	mr.listed = false
	mr.flags.Or(senderParked)
	if now := (credit{count(mr.head.Load()), mr.chunksDone.Load()}); now != mr.credited && !mr.ended {
		mr.credited = now
		tell(mr, noteCredit, now)
	}
}

// sendData sends the records that are new, and returns how many there were.
func (mr *mirror) sendData() (records int) {
	mr.listed = false
	mr.flags.Or(receiverParked)
	for !mr.ended {
		kind, n := mr.peek(mr.at)
		if kind == 0 {
			break
		}
		room := mr.remote.Room() - noteSize
		if span(n) > room {
			mr.remote.Seal()
			room = mr.remote.Room() - noteSize
		}
		start, size := mr.at, 0
		for ; kind != 0 && size+span(n) <= room; kind, n = mr.peek(mr.at) {
			mr.at, size = mr.wrap(mr.at+span(n)), size+span(n)
			records++
		}
		data := mr.write(noteData, size)
		copy(data[copy(data, mr.data[start:]):], mr.data)
	}
	return records
}

// shut ends the mirror of a sender that has closed. The ring can go, but bodies still have to be paid for.
func (m *Mesh) shut(mr *mirror) {
	p := mr.remote
	m.list(mr)
	mr.sendData()
	mr.write(noteShut, 0)
	mr.ended = true
	m.catchUp(p, false)
	if mr.lent == mr.chunksDone.Load() {
		delete(p.out, mr.number)
	}
}

// reject ends the mirror of a receiver that has closed, or will never open.
func (m *Mesh) reject(mr *mirror, flags uint32) {
	mr.ended = true
	for _, b := range mr.bodies {
		m.drop(b)
	}
	mr.bodies = nil
	tell(mr, noteRefusal, flags)
	mr.remote.Flush()
}
