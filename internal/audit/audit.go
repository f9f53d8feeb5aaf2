// Package audit is the bookkeeping of check mode: it compares the ranks' collectives, compares each message with its
// receive, and keeps track of the buffers that operations own. It knows nothing of MPI, and its owner's lock guards it.
//
// The ranks tell each other what they do in notes, which travel beside the program's messages and change none of them.
package audit

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
)

// Wire carries notes between the ranks of the world.
type Wire interface {
	// Send copies the note, and never waits. The notes about messages keep their order among themselves.
	Send(rank int, note []byte, aboutMessage bool)
	// Expect delivers notes from a rank until found returns true, or a short time has passed.
	Expect(rank int, found func() bool)
}

// MaxNote bounds the length of a note.
const MaxNote = 2048

// maxText bounds each of a note's texts.
const maxText = 400

// Auditor is one rank's state.
type Auditor struct {
	wire     Wire
	rank     int
	contexts map[int64]*Context
	recent   *Context   // the one that was last looked up
	busy     []*Context // those that have agreements in progress
	scratch  []byte
	awaited  **sent // what found looks at
	found    func() bool
	origins  map[string]*origin // by the body of their notes

	// A note that repeats the line and the type of the last between its two ranks leaves them out, and then fits in a cache line.
	lastSent     []sender
	lastReceived []*origin

	spareNotes      handle.Spares[*sent]
	spareLanes      handle.Spares[*lane]
	spareAgreements handle.Spares[*agreement]
}

// New returns the auditor of a rank of the world.
func New(rank, size int, wire Wire) *Auditor {
	a := &Auditor{
		wire: wire, rank: rank, contexts: map[int64]*Context{},
		origins: map[string]*origin{}, lastSent: make([]sender, size), lastReceived: make([]*origin, size),
	}
	a.found = func() bool { return *a.awaited != nil }
	return a
}

// Context is the state for one communicator. Notes may come for it before it opens and after it closes.
type Context struct {
	auditor *Auditor
	id      int64
	open    bool
	oneHost bool
	shared  bool  // code that sends no notes may use it, so nothing is checked
	told    bool  // this rank has passed that on
	members []int // the world ranks of both groups, in the same order on all of them
	place   int   // this rank's, among those

	messages
	collectives
}

func (a *Auditor) context(id int64) *Context {
	if a.recent != nil && a.recent.id == id {
		return a.recent
	}
	c := a.contexts[id]
	if c == nil {
		c = &Context{auditor: a, id: id}
		a.contexts[id] = c
	}
	a.recent = c
	return c
}

// Open returns the context of a communicator that has the same id on all its ranks.
// oneHost says that all its notes come over rings.
func (a *Auditor) Open(id int64, members []int, place int, oneHost bool) *Context {
	c := a.context(id)
	c.open, c.members, c.place, c.oneHost = true, members, place, oneHost
	return c
}

// Close lets go of c once nothing is left in it.
func (c *Context) Close() {
	c.open = false
	c.collect()
}

func (c *Context) collect() {
	if !c.open && c.unmatched == 0 && len(c.agreements) == 0 {
		delete(c.auditor.contexts, c.id)
		c.auditor.recent = nil
	}
}

// Share ends all checks on c, on every rank, because other code may now communicate on it.
func (c *Context) Share() {
	c.markShared()
	if c.told || c.members == nil {
		return
	}
	c.told = true
	for round := range c.rounds() { // to the ranks that could be waiting for this one, which do the same
		c.send(c.partner(round, 1), header{Kind: sharedNote}, nil)
	}
}

func (c *Context) markShared() { c.shared, c.lanes, c.recent, c.unmatched = true, nil, nil, 0 }

// The kinds of note.
const (
	messageNote    = iota // a sendHeader and a description
	collectiveNote        // a side
	conflictNote          // a text
	sharedNote            // nothing
)

type header struct {
	Context int64
	Kind    int32
	From    int32  // the sender's rank in the world
	Number  uint64 // of a collective; of a message, the source in the upper half and the tag in the lower
	Step    int64  // of an agreement; the length of a message
}

func (c *Context) send(rank int, h header, body []byte) {
	a := c.auditor
	h.Context, h.From = c.id, int32(a.rank)
	a.scratch = append(append(a.scratch[:0], layout.One(&h)...), body...)
	if rank == a.rank {
		a.Deliver(a.scratch)
	} else {
		a.wire.Send(rank, a.scratch, h.Kind == messageNote)
	}
}

// Deliver takes in a note. It keeps no reference to it, sends nothing, and calls nobody back.
func (a *Auditor) Deliver(note []byte) {
	h, _ := layout.Read[header](note)
	switch c, body := a.context(h.Context), note[unsafe.Sizeof(h):]; {
	case h.Kind == sharedNote:
		c.markShared()
	case h.Kind == messageNote:
		c.noteMessage(h, a.originOf(h, body))
	case c.shared:
	default:
		c.agreement(h.Number).keep(h, body)
	}
}

// appendText adds a text to a note. Of one that is too long it keeps the end, which has the file's name and the line.
func appendText(note []byte, text string) []byte {
	return append(append(note, text[max(len(text)-maxText, 0):]...), 0)
}

func cutText(note []byte) (text string, rest []byte) {
	first, rest, _ := bytes.Cut(note, []byte{0})
	return string(first), rest
}

// typeOf returns what the two sides of a transfer must agree on. It is 0 for bytes, which match anything.
func typeOf(l *layout.Layout) uint64 {
	if l.Kind == reflect.Uint8 {
		return 0
	}
	return l.Signature
}

func typesDiffer(a, b uint64) bool { return a != b && a != 0 && b != 0 }

// elements describes so many bytes of a type, as in "3 float64".
func elements(bytes, size int, name string) string {
	if size == 0 || bytes%size != 0 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%d × %s", bytes/size, name)
}
