package collective

import (
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// A control message goes from a segment to the same team's segment on another rank, in order. It is an envelope, and for
// some kinds more bytes.
const (
	hello    = iota + 1 // value is where the sender's segment lies, and label its terms
	wake                // the segment had parked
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
	_              uint16
	rank           int32 // of the sender
	slot, at, size uint32
	_              uint32
	value          uint64
	label          Label
}

const envelopeSize = int(unsafe.Sizeof(envelope{}))

// unexpected is a control message that has come before its team was made.
type unexpected struct {
	envelope
	enclosed []byte
}

// send sends a control message. spare is as for Mesh.Send.
func (r *registry) send(rank int, e envelope, enclosed []byte, spare *uint64) error {
	err := r.mesh.Send(rank, layout.One(&e), enclosed, spare)
	if e.kind < signal {
		r.mesh.Flush(rank)
	}
	return err
}

// Control implements channel.Service. It takes a message to its segment, or keeps it for that, or answers for one that
// has gone.
func (r *registry) Control(from int, message []byte) {
	if len(message) < envelopeSize {
		return
	}
	e, enclosed := at[envelope](message, 0), message[envelopeSize:]
	e.rank = int32(from)
	switch b := r.segments[e.key]; {
	case b != nil && (!b.closed || b.contacts[from] != nil):
		b.receive(e, enclosed)
	case e.key.generation >= r.generations.count(e.key.teamName):
		r.early[e.key] = append(r.early[e.key], unexpected{*e, slices.Clone(enclosed)})
		if b := r.teams[int(e.key.id)]; b != nil && e.kind == hello {
			b.suspect(e)
		}
	case e.kind == hello && !r.mesh.Closed():
		// This only lets the sender free its segment. If it has to fail, this rank's neighbours in the team know why.
		_ = r.send(from, envelope{key: e.key, kind: bye, value: healthy}, nil, nil)
	}
}

// local returns a member's place among those on this host.
func (b *Segment) local(member int) int {
	i, _ := slices.BinarySearch(b.locals, member)
	return i
}
