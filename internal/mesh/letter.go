package mesh

import (
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// A letter goes from a board to the same team's board on another rank, in order. On this host it lies in the
// sender's arena, and comes back once it has been read. To another, it is a note.
const (
	hello    = iota + 1 // value is where the sender's segment lies, and label its terms
	knock               // the board had parked
	probe               // value and label are those of an operation that has waited for long
	failure             // from the operation in value on; the cause follows, and at is the rank where it arose
	bye                 // the sender has closed before the operation in value, and writes no more
	signal              // between hosts only
	fragment            // likewise; its bytes follow
)

// teamKey is the same on every member of a team, and on no other team that they have had.
type teamKey struct {
	teamName
	generation uint64
}

type teamName struct {
	id      int64
	members uint64 // a hash of the set
}

type envelope struct {
	key            teamKey
	kind           uint16
	length         uint16 // of what follows
	rank           int32  // of the sender
	slot, at, size uint32
	_              uint32
	value          uint64
	label          Label
}

const envelopeSize = int(unsafe.Sizeof(envelope{}))

type letter struct {
	_ [letterMark + 8]byte // for the stacks
	envelope
	enclosed [letterSize - letterMark - 8 - envelopeSize]byte
}

const (
	letterSize = 512
	// letterMark is where a letter is linked into a post, which tells it from the nodes of a ring.
	letterMark = 8
)

// mailroom is a mesh's part in letters. Its mu guards it.
type mailroom struct {
	blank []*letter
	early map[teamKey][]letter // for teams that this rank has yet to make
}

func (m *Mesh) offsetOf(l *letter) uint64 {
	return uint64(uintptr(unsafe.Pointer(l)) - layout.Address(m.file.Mem))
}

func (m *Mesh) blankLetter() (*letter, error) {
	if len(m.blank) == 0 {
		for _, offset := range m.own.opened.take(m.file.Mem, nil) {
			m.blank = append(m.blank, at[letter](m.file.Mem, offset))
		}
	}
	if len(m.blank) == 0 {
		const batch = 8
		start, err := m.arena.alloc(batch*letterSize, batch*letterSize)
		if err != nil {
			return nil, err
		}
		for i := range uint64(batch) {
			m.blank = append(m.blank, at[letter](m.file.Mem, start+i*letterSize))
		}
	}
	l := m.blank[len(m.blank)-1]
	m.blank = m.blank[:len(m.blank)-1]
	return l, nil
}

// post sends a letter. If there is no memory for it, it takes *spare, or else fails.
func (m *Mesh) post(rank int, e envelope, enclosed []byte, spare **letter) error {
	e.rank, e.length = int32(m.rank), uint16(len(enclosed))
	if m.far(rank) {
		room := m.remote(rank).write(noteLetter, 0, envelopeSize+len(enclosed))
		*at[envelope](room, 0) = e
		if copy(room[envelopeSize:], enclosed); e.kind < signal {
			m.remote(rank).Flush()
		}
		return nil
	}
	l, err := m.blankLetter()
	if err != nil {
		if spare == nil || *spare == nil {
			return err
		}
		l, *spare = *spare, nil
	}
	l.envelope = e
	copy(l.enclosed[:], enclosed)
	peer := m.neighbours[rank]
	peer.ready.push(m.file.Mem, m.offsetOf(l)+letterMark)
	peer.bell.Ring()
	return nil
}

// openLetter reads one that a rank on this host has sent, and gives it back.
func (m *Mesh) openLetter(offset uint64) {
	l := at[letter](m.file.Mem, offset)
	m.sort(&l.envelope, l.enclosed[:l.length])
	m.neighbours[int(l.rank)].opened.push(m.file.Mem, offset)
}

// sort takes a letter to its board, or keeps it for that, or answers for one that has gone.
func (m *Mesh) sort(e *envelope, enclosed []byte) {
	switch b := m.boards[e.key]; {
	case b != nil && (!b.closed || b.contacts[int(e.rank)] != nil):
		b.receive(e, enclosed)
	case e.key.generation >= m.generations[e.key.teamName]:
		l := letter{envelope: *e}
		l.length = uint16(copy(l.enclosed[:], enclosed))
		m.early[e.key] = append(m.early[e.key], l)
		if b := m.teams[int(e.key.id)]; b != nil && e.kind == hello {
			b.suspect(e)
		}
	case e.kind == hello && !m.closed:
		// This only lets the sender free its segment. If it has to fail, this rank's neighbours in the team know why.
		_ = m.post(int(e.rank), envelope{key: e.key, kind: bye, value: healthy}, nil, nil)
	}
}

// local returns a member's place among those on this host.
func (b *Board) local(member int) int {
	i, _ := slices.BinarySearch(b.locals, member)
	return i
}
