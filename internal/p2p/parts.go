package p2p

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file moves the parts of a partitioned message as ordinary messages. They travel on the tallies' communicator, where
// no receive or probe of the program's can see them. Everything in it is called with mu held.
//
// Each start of a receive sends a word that asks for the message. Only then does the sender send, for each run of parts
// that are ready, a word with its place and then its bytes. The receiver posts a receive for each word in turn, so one tag
// serves for all bytes, and no message waits in MPI's queue for an operation that has not started.

const (
	partWordTag  = 16
	partBytesTag = 17

	// maxRuns is how many runs a send has on their way. The parts that wait behind them join into longer runs.
	maxRuns = 16
)

// pairKey names one side of a partitioned message. MPI pairs the two sides in the order in which they were made.
type pairKey struct {
	comm, number int64
	peer, tag    int32 // peer is a rank of the world
	receives     bool
}

// partWord is for the side that its key names, in which the receiver fills in the peer.
type partWord struct {
	key        pairKey
	total      int // the bytes in the buffer of the side that sends the word
	at, length int
}

// run is some bytes of the buffer on their way.
type run struct {
	at, length int
	request    *operation
}

// pair is one side of such a message.
type pair struct {
	key      pairKey
	buf      []byte
	parts    int
	partSize int

	// Of the latest request:
	runs    []run
	left    int   // the parts that a send has yet to send, or the bytes for which a receive has had no word
	heard   bool  // a word has come
	waiting []int // a send's parts that are ready and have not gone
	got     []int // a receive's bytes in each part
	err     error
}

var pairs = struct {
	started map[pairKey]*pair
	asked   map[pairKey]int // the totals of receives that have started before their sends
}{map[pairKey]*pair{}, map[pairKey]int{}}

// newPair returns nil unless the peer is known to make a pair too.
func (c *Comm) newPair(m *Message, parts int) *pair {
	peer := c.worldRank(m.Peer)
	key := pairKey{comm: c.id, peer: int32(peer), tag: int32(m.Tag), receives: m.Mode == Receive}
	switch {
	case !c.ownRanks() || c.outside || tallies.comm == 0 || !c.named && !c.predefined:
		return nil
	case !c.named: // Self
		key.comm = -1
	}
	made := c.kept().pairs
	made[key]++
	key.number = made[key]
	return &pair{key: key, buf: m.Buf, parts: parts, partSize: len(m.Buf) / parts}
}

// start returns the probe for a request.
func (p *pair) start() func(int) (bool, error) {
	p.left, p.heard, p.waiting, p.err, pairs.started[p.key] = p.parts, false, p.waiting[:0], nil, p
	if p.key.receives {
		p.left, p.got = len(p.buf), append(p.got[:0], make([]int, p.parts)...)
		p.tell(0, 0)
	} else if total, asked := pairs.asked[p.key]; asked {
		delete(pairs.asked, p.key)
		p.hear(&partWord{total: total})
	}
	return p.advance
}

// advance reports whether the request has ended.
func (p *pair) advance(int) (bool, error) {
	if !p.heard || p.key.receives && p.left > 0 {
		takePartWords()
	}
	p.collect()
	if p.send(); len(p.runs) > 0 || p.err == nil && (p.left > 0 || !p.heard) {
		return false, nil
	}
	delete(pairs.started, p.key)
	return true, p.err
}

// ready sends parts, or has them wait.
func (p *pair) ready(parts []int) {
	if p.waiting = append(p.waiting, parts...); !p.heard {
		takePartWords()
	}
	p.collect()
	p.send()
}

func (p *pair) arrived(part int) bool {
	p.collect()
	return p.heard && p.err == nil && p.got[part] == p.partSize
}

// send sends what is waiting, as far as it may.
func (p *pair) send() {
	if len(p.waiting) == 0 || !p.heard || p.err != nil || len(p.runs) >= maxRuns {
		return
	}
	if len(p.buf) == 0 { // one word is all of the message, and ends the receive
		if p.left, p.waiting = p.left-len(p.waiting), p.waiting[:0]; p.left == 0 {
			p.tell(0, 0)
		}
		return
	}
	slices.Sort(p.waiting)
	for len(p.waiting) > 0 && len(p.runs) < maxRuns {
		first, n := p.waiting[0], 1
		for n < len(p.waiting) && p.waiting[n] == first+n {
			n++
		}
		p.left, p.waiting = p.left-n, p.waiting[n:]
		p.tell(first*p.partSize, n*p.partSize)
		p.move(first*p.partSize, n*p.partSize)
	}
}

func (p *pair) tell(at, length int) {
	word := &partWord{p.key, len(p.buf), at, length}
	word.key.receives = !p.key.receives
	if r := moveBytes(tallies.comm, layout.One(word), int(p.key.peer), partWordTag, false, 1); r != nil {
		p.err = cmp.Or(p.err, errors.Unwrap(r.err))
	}
}

func (p *pair) move(at, length int) {
	if r := moveBytes(tallies.comm, p.buf[at:][:length], int(p.key.peer), partBytesTag, p.key.receives, 1); r != nil {
		p.runs = append(p.runs, run{at, length, r})
	} else {
		p.count(at, length)
	}
}

// collect drops the runs that have ended.
func (p *pair) collect() {
	p.runs = slices.DeleteFunc(p.runs, func(r run) bool {
		if r.request.stage != finished {
			return false
		}
		p.err = cmp.Or(p.err, errors.Unwrap(r.request.err)) // the program's request names the operation
		p.count(r.at, r.length)
		return true
	})
}

// count adds bytes that have been moved to a receive's parts, which need not be those of the send.
func (p *pair) count(at, length int) {
	if !p.key.receives {
		return
	}
	traffic.received.Add(length)
	for end := at + length; at < end; {
		part := at / p.partSize
		n := min(end, (part+1)*p.partSize) - at
		p.got[part], at = p.got[part]+n, at+n
	}
}

// hear acts on a word from the other side.
func (p *pair) hear(word *partWord) {
	switch p.heard = true; {
	case word.total != len(p.buf):
		p.err = fault.New(fault.ErrMismatch, "the buffer has %d bytes, and that of the other side has %d", len(p.buf), word.total)
		if !p.key.receives {
			p.tell(0, 0) // so that the receive fails too
		}
	case word.length > 0:
		p.left -= word.length
		p.move(word.at, word.length)
	}
}

// takePartWords acts on a bounded number of the words that have come.
func takePartWords() {
	word := &partWordIn
	for range 64 {
		_, from, found, err := libmpi.Take(tallies.comm, libmpi.Any, partWordTag, layout.One(word))
		if !found || err != nil {
			late = errors.Join(late, fault.Wrap("Persistent.Start", fault.None, err))
			return
		}
		completions++
		word.key.peer = int32(from)
		// A send that has heard is over as far as its receive is concerned, so the word is for its next start.
		if p := pairs.started[word.key]; p != nil && (p.key.receives || !p.heard) {
			p.hear(word)
			p.send()
		} else {
			pairs.asked[word.key] = word.total
		}
	}
}

var partWordIn partWord
