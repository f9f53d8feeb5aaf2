package p2p

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

// This file carries what the ranks tell each other in check mode: the auditor's notes, and the deadlock detector's
// messages. They travel on the tallies' communicator. The notes take the rings where there are any, which is faster, and
// has each there before a message that takes them too.

const (
	messageTag   = 1
	agreementTag = 2
	detectorTag  = 3
	noteContext  = math.MinInt64 + 1 // on a ring; it is neither a communicator's context nor the complement of one

	// noteDelay is how long a receive looks for its note. A note that is missing then may be of a message that C code has
	// sent. Or it lies behind thousands of others, each of which MPI finds only by searching all unexpected messages.
	noteDelay = 250 * time.Millisecond
)

// notes is guarded by mu.
var notes struct {
	sentTo         []int64 // by world rank, how many messages of either kind have gone through MPI
	taken          int64   // how many such have come
	sent, received uint64  // the notes, by either way
	closed         bool    // nothing more is sent
	out, in, ring  []byte
}

// noteWire implements audit.Wire. mu is held.
type noteWire struct{}

func (noteWire) Send(rank int, note []byte, aboutMessage bool) {
	if notes.closed {
		return
	}
	if notes.sent++; onThisHost(rank) && (aboutMessage || finding.Strict()) { // advisory mode makes no ring that the program would not
		if p, e := rings.link.Peer(rank), (direct.Envelope{Context: noteContext}); p.Connect() == nil {
			if !p.Quick(e, note) {
				p.Send(e, direct.Buffer{Mem: slices.Clone(note)}, 0, noteSent{})
				pace.Resume()
			}
			return
		}
	}
	if aboutMessage {
		sendAside(rank, messageTag, note)
	} else {
		sendAside(rank, agreementTag, note)
	}
}

func (noteWire) Expect(rank int, found func() bool) {
	if onThisHost(rank) && !rings.reading {
		_, _, _ = passNotes(rings.link.Peer(rank), false)
	} else {
		takeNote(rank, messageTag)
	}
	if found() {
		return
	}
	for end, misses := progress.Now()+noteDelay, 0; !found() && progress.Now() < end; {
		if takeRingNotes(); found() || takeNote(rank, messageTag) {
			misses = 0
		} else if misses++; misses%LoneTries == 0 {
			time.Sleep(progress.MinBackoff)
		}
	}
}

// passNotes delivers the notes that are next in a ring, and then is direct.Peer.Peek.
func passNotes(p *direct.Peer, linger bool) (e direct.Envelope, data []byte, ok bool) {
	for e, data, ok = p.Peek(linger); ok && e.Context == noteContext; e, data, ok = p.Peek(linger) {
		deliverNote(data)
		p.Pass(data)
	}
	return e, data, ok
}

// takeRingNotes reads all rings.
func takeRingNotes() {
	if rings.link != nil && rings.link.Held() < maxHeld && !rings.reading {
		if err := advanceRings(true); err != nil {
			late = errors.Join(late, fault.Wrap("Check", fault.None, err))
		}
	}
}

// sendAside sends a copy of data through MPI.
func sendAside(rank, tag int, data []byte) {
	notes.sentTo[rank]++
	notes.out = append(notes.out[:0], data...)
	h, err := libmpi.Isend(tallies.comm, receiveBuffer(notes.out), rank, tag, false, &checks.pin, 1)
	if h != 0 {
		r := newRequest("Check", rank)
		r.pin, checks.pin, notes.out = checks.pin, r.pin, nil
		r.started(h, nil)
		r.enlist()
	}
	if err != nil {
		late = errors.Join(late, fault.Wrap("Check", rank, err))
	}
}

// takeAside receives a message that sendAside has sent, if one has come. The data is valid until the next call.
func takeAside(source, tag int) (rank int, data []byte, ok bool) {
	data, rank, ok, err := libmpi.Take(tallies.comm, source, tag, notes.in)
	if notes.in = data; ok {
		notes.taken++
	}
	if err != nil {
		late = errors.Join(late, fault.Wrap("Check", rank, err))
	}
	return rank, data, ok && err == nil
}

// takeNote gives the auditor the next note that has come through MPI from a source, which may be Any.
func takeNote(source, tag int) bool {
	_, note, ok := takeAside(source, tag)
	if ok {
		deliverNote(note)
	}
	return ok
}

// advanceAgreements takes a bounded number of notes, and acts on them. mu is held.
func advanceAgreements() {
	ended := checks.auditor.Advance()
	for i := 0; i < 256 && checks.auditor.Pending() > 0 && !checks.auditor.OnRings() && takeNote(libmpi.Any, agreementTag); i++ {
		if i < 4 || i == 255 { // a wait for one note then ends without a further probe
			ended = checks.auditor.Advance() || ended
		}
	}
	if ended {
		completions++
	}
}

// noteArrived takes a note from a ring. It is short, so it has been received when Receive returns.
func noteArrived(m *direct.Message) {
	size := m.Size
	m.Receive(direct.Buffer{Mem: notes.ring}, nil)
	deliverNote(notes.ring[:size])
}

func deliverNote(note []byte) {
	if notes.received++; checks.auditor != nil {
		checks.auditor.Deliver(note)
	}
}

// noteSent is the request for a note that has had to wait for room in its ring.
type noteSent struct{}

func (noteSent) Moved(direct.Envelope, int, error) {}

const _ = uint(direct.MinShort - audit.MaxNote) // compiles only if every note is a short message

// detectorWire implements deadlock.Job.
type detectorWire struct{}

func (detectorWire) Send(rank int, data []byte) {
	mu.Lock()
	defer mu.Unlock()
	if !notes.closed {
		sendAside(rank, detectorTag, data)
	}
}

func (detectorWire) Receive() (rank int, data []byte, ok bool) {
	mu.Lock()
	defer mu.Unlock()
	for try := 0; try < 2 && !ok && !notes.closed; try++ { // the first may only make progress
		rank, data, ok = takeAside(libmpi.Any, detectorTag)
	}
	return rank, slices.Clone(data), ok
}

func (detectorWire) Traffic() (sent, received uint64, moving bool) {
	mu.Lock()
	defer mu.Unlock()
	if notes.closed {
		return notes.sent, notes.received, false
	}
	for end := progress.Now() + time.Millisecond; takeNote(libmpi.Any, messageTag) || takeNote(libmpi.Any, agreementTag); {
		if progress.Now() > end {
			return notes.sent, notes.received, true
		}
	}
	takeRingNotes()
	return notes.sent, notes.received, checks.auditor.Moving() || anyUseMoving()
}
