// Package direct carries MPI's messages between the ranks of a host, without MPI. Each ordered pair of ranks has one ring in
// shared memory, which the sender makes when it first needs it. The package keeps the order of the messages and moves
// their data, and its owner matches them. It never waits. The owner polls it, and the owner's lock guards all of it.
//
// A short message is one record, with its envelope and its data. A long or a synchronous one is a rendezvous:
//
//	sender                                      receiver
//	announce: envelope, length, address   ──>   a receive matches
//	                                      <──   answer: a range of the bytes, and the address for it
//	writes them there, or as pieces       ──>   reads the other bytes from the sender's address
//	                                      <──   last answer: any bytes that it could not read
//
// So each byte is copied once if the ranks can reach each other's memory, and a sender that waits copies half of them.
// Otherwise there is just the last answer, for all the bytes. Pieces come in the order of the answers, and need no label.
//
// A rank reads its rings only while it waits for something, since a message that stays in the ring until its receive comes
// is copied once less. So a sender that has got nowhere for a while knocks: it posts the ring to the reader's mailbox.
package direct

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/copier"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/ring"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

const (
	minRing = 16 << 10
	maxRing = 128 << 10
	// MinShort is the length up to which a message is short, whatever the size of the ring.
	MinShort = minRing / 4
	// maxShort is the length of the longest short message, unless the ring is small.
	maxShort = 8 << 10
	// maxPiece is the most data in one record. The two ranks' copies of the pieces overlap in time.
	maxPiece = 16 << 10
	// minShared is the length from which both ranks copy. A shorter message is not worth the second system call.
	minShared = 32 << 10
	// maxAttach is the most that one system call copies, so that the owner's lock is released soon.
	maxAttach = 1 << 20
	// knockAfter is how long a sender gets nowhere before it knocks.
	knockAfter = 200 * time.Microsecond
)

// Handler is the owner of a Link. Its methods are called with the lock held.
type Handler interface {
	// Arrived takes a new message. It calls the message's Receive or Drop, now or later.
	Arrived(m *Message)
	// Wants reports whether a receive is waiting for a message.
	Wants() bool
	// Knocked says that another rank cannot go on until this one reads. It should call Advance.
	Knocked()
}

// Request is the owner's part in a send or a receive.
type Request interface {
	// Moved says that the buffer is no longer in use. size is the length of the whole message, even if it did not fit.
	Moved(e Envelope, size int, err error)
}

// Link is one rank's rings.
type Link struct {
	host                   *shm.Host
	handler                Handler
	rank                   int
	ringSize, piece, short int
	peers                  map[int]*Peer

	readers    []*Peer // the peers that have a ring to this rank
	turn       int     // the reader to begin with
	writers    []*Peer // the peers for which this rank has something left to do
	unfinished int     // sends, and receives that have matched
	held       int     // the memory that unexpected messages take
	knocked    bool
	err        error // why this rank cannot read what it is sent

	sends    handle.Spares[*send]
	messages handle.Spares[*Message]
}

// Peer is the two rings between this rank and one on its host, which may be itself.
type Peer struct {
	link *Link
	rank int

	out       ring.Writer
	outHead   *head // nil until there is a ring
	outOffset uint64
	copier    copier.Copier
	waiting   queue[*send] // sends that have yet to be written, or announced
	answers   queue[reply]
	streams   queue[stream]
	announced map[uint64]*send // those that are to get another answer
	lastID    uint64
	writing   bool          // it is among the link's writers
	stalled   time.Duration // since when it has got nowhere, or 0

	in      ring.Reader
	inHead  *head
	unfreed int // the bytes that Pass has not told the writer of
	reach   reach
	pulls   queue[*Message] // those that this rank is reading from the sender's memory
	asked   queue[part]
}

// head lies before a ring's circle. What the two ranks write lies on different pairs of cache lines.
type head struct {
	_      uint64 // for the mailbox
	from   int64  // the writer's rank
	owner  identity
	posted atomic.Bool // the ring is in the reader's mailbox
	_      [84]byte
	read   atomic.Uint64
	_      [120]byte
}

// Open is collective over g. It returns nil if this rank shares memory with no other.
func Open(g bootstrap.Group, lock sync.Locker, h Handler) (*Link, error) {
	host, err := shm.Join(g)
	if host == nil {
		return nil, err
	}
	l := &Link{host: host, handler: h, rank: g.Rank(), peers: map[int]*Peer{}}
	for _, rank := range host.Ranks() {
		l.peers[rank] = &Peer{link: l, rank: rank}
	}
	// A rank's rings together are as large as its pool for channels may be, unless they would be too small.
	l.ringSize = 1 << (bits.Len(uint(min(max(host.Size/len(l.peers), minRing), maxRing))) - 1)
	l.piece = min(l.ringSize/4, maxPiece)
	l.short = min(l.piece, maxShort)
	host.Attend(func() {
		lock.Lock()
		defer lock.Unlock()
		if host.Receive((*mail)(l)); l.knocked {
			h.Knocked()
		}
		l.knocked = false
	})
	return l, nil
}

// Peer returns the way to a rank of the group, or nil if that is on another host.
func (l *Link) Peer(rank int) *Peer { return l.peers[rank] }

// Ranks returns the ranks of the host, in order.
func (l *Link) Ranks() []int { return l.host.Ranks() }

// Unfinished returns the number of operations that only Advance can finish.
func (l *Link) Unfinished() int {
	if l == nil {
		return 0
	}
	return l.unfinished
}

// Held returns how many bytes the messages take that have been read before their receives.
func (l *Link) Held() int { return l.held }

// Advance writes what is waiting, and reads for as long as anything is wanted, or with all in any case. It does at most
// a ring's worth of each for a peer, and reports whether it has done anything.
func (l *Link) Advance(all bool) (moved bool, err error) {
	if l.host.Pending() {
		l.host.Receive((*mail)(l))
	}
	all, l.knocked = all || l.knocked, false
	for range l.readers {
		if l.turn++; l.turn >= len(l.readers) {
			l.turn = 0
		}
		if p := l.readers[l.turn]; !p.in.Empty() || p.unfreed > 0 && all {
			moved = p.read(all) || moved
			if !all && !l.wants() { // the next call begins with the next peer, so that none starves
				break
			}
		}
	}
	kept := 0
	for i := 0; i < len(l.writers); i++ { // a request that ends may add to them
		p := l.writers[i]
		if pulled := p.pullNext(); p.write() || pulled {
			moved, p.stalled = true, 0
		} else {
			p.knockIfStalled()
		}
		if p.writing = p.waiting.len()+p.answers.len()+p.streams.len()+len(p.announced)+p.pulls.len() > 0; p.writing {
			l.writers[kept] = p
			kept++
		}
	}
	l.writers = l.writers[:kept]
	return moved, l.err
}

// wants reports whether there is a reason to read. A rank whose sends are stuck reads too, since others may be stuck on it.
func (l *Link) wants() bool { return l.unfinished > 0 || l.handler.Wants() }

// mail is the Link as a shm.Handler.
type mail Link

// Posted takes a ring that is new, or whose writer has knocked.
func (l *mail) Posted(item uint64) {
	mem, err := l.host.Bytes(item&^shm.TagMask, l.ringSize)
	if err != nil {
		l.err = err
		return
	}
	h, circle := split(mem)
	if p := l.peers[int(h.from)]; p.inHead == nil {
		p.inHead, p.in = h, ring.NewReader(circle, &h.read)
		l.readers = append(l.readers, p)
	}
	l.knocked = l.knocked || item&shm.TagMask == knockTag
	h.posted.Store(false)
}

func (*mail) Control(int, []byte) {} // nobody sends one

func (l *mail) Departed(_ int, cause error) {
	if cause != nil {
		l.err = cause
	}
}

// abandoned keeps the buffers of abandoned operations, which other ranks may use until the process ends.
var abandoned []Buffer

// Abandon ends every unfinished operation with a cause. Only Close may follow.
func (l *Link) Abandon(cause error) {
	abandon := func(t *transfer) {
		if r := t.request; r != nil {
			t.request, abandoned = nil, append(abandoned, t.Buffer)
			r.Moved(t.Envelope, 0, cause)
		}
	}
	for _, p := range l.peers {
		for _, s := range p.announced {
			abandon(&s.transfer)
		}
		for p.waiting.len() > 0 {
			abandon(&p.waiting.pop().transfer)
		}
		for p.streams.len() > 0 {
			abandon(&p.streams.pop().send.transfer)
		}
		for p.answers.len() > 0 {
			abandon(&p.answers.pop().message.transfer)
		}
		for p.pulls.len() > 0 {
			abandon(&p.pulls.pop().transfer)
		}
		for p.asked.len() > 0 {
			abandon(&p.asked.pop().message.transfer)
		}
	}
	l.readers, l.writers, l.unfinished = nil, nil, 0
}

// Close is called without the lock. What this rank has written stays for the others.
func (l *Link) Close() error { return l.host.Close() }
