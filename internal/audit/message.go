package audit

import (
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/site"
)

// This file compares each message with its receive. A note goes ahead of every message. The messages from one source with
// one tag are matched in the order of their notes, by receives in the order in which those were started. Receives may
// complete in another order, so each finds its note by counting the older ones that are still in progress.

// messages is the part of a Context for that.
type messages struct {
	lanes     map[match.Pattern]*lane
	recent    *lane        // the one that was last looked up
	unmatched int          // how many notes the lanes hold
	wild      int          // how many of their receives have a wildcard
	unsure    map[int]bool // the sources whose messages and notes have been seen to differ, as when C code sends some
}

// sender is an origin, as its own rank knows it.
type sender struct {
	layout *layout.Layout
	site   *site.Site
}

// maxIdleLanes is how many lanes are kept when they are empty.
const maxIdleLanes = 64

const maxSpareNotes = 4096

// lane holds the receives of one pattern and, if that has no wildcard, the notes of the messages that fit it.
type lane struct {
	pattern             match.Pattern
	firstNote, lastNote *sent
	first, last         *Receive
}

type sendHeader struct {
	Type     uint64
	ElemSize int32
	Rank     int32 // in the world
}

// origin is what the messages from one line, with one type, have in common.
type origin struct {
	sendHeader
	texts string // of the site and the type
}

// sent is a note of a message.
type sent struct {
	*origin
	next     *sent
	bytes    int
	doubtful bool // a receive may have taken the wrong one of several notes, among them this one
}

// Receive is one that is in progress.
type Receive struct {
	Site      *site.Site
	Layout    *layout.Layout
	Order     uint64 // grows with each receive that the rank starts
	Cancelled bool   // it is being withdrawn, and so may get no message

	lane       *lane
	prev, next *Receive
}

// Sending tells a rank of the world about a message. source is this rank in the communicator.
func (c *Context) Sending(to, source, tag, bytes int, l *layout.Layout, at *site.Site) {
	if c.shared {
		return
	}
	h := header{Kind: messageNote, Number: uint64(source)<<32 | uint64(tag), Step: int64(bytes)}
	if last := &c.auditor.lastSent[to]; *last != (sender{l, at}) {
		*last = sender{l, at}
		var room [2*maxText + 32]byte
		body := append(room[:0], layout.One(&sendHeader{typeOf(l), int32(l.Size), int32(c.auditor.rank)})...)
		c.send(to, h, appendText(appendText(body, at.Text), l.Name))
	} else {
		c.send(to, h, nil)
	}
}

// originOf reads the body of a message's note.
func (a *Auditor) originOf(h header, body []byte) *origin {
	if len(body) == 0 {
		return a.lastReceived[h.From]
	}
	o := a.origins[string(body)]
	if o == nil {
		o = &origin{texts: string(body[unsafe.Sizeof(sendHeader{}):])}
		o.sendHeader, _ = layout.Read[sendHeader](body)
		a.origins[string(body)] = o
	}
	a.lastReceived[h.From] = o
	return o
}

func (c *Context) noteMessage(h header, o *origin) {
	a, from := c.auditor, int(h.Number>>32)
	if c.shared || c.unsure[from] {
		return
	}
	s, ok := a.spareNotes.Take()
	if !ok {
		s = new(sent)
	}
	*s = sent{origin: o, bytes: int(h.Step)}
	l := c.lane(match.Pattern{Source: from, Tag: int(uint32(h.Number))})
	if l.firstNote == nil {
		l.firstNote = s
	} else {
		l.lastNote.next = s
	}
	l.lastNote = s
	c.unmatched++
}

func (c *Context) lane(p match.Pattern) *lane {
	if l := c.recent; l != nil && l.pattern == p {
		return l
	}
	l := c.lanes[p]
	if l == nil {
		if c.lanes == nil {
			c.lanes = map[match.Pattern]*lane{}
		}
		var ok bool
		if l, ok = c.auditor.spareLanes.Take(); !ok {
			l = new(lane)
		}
		*l = lane{pattern: p}
		c.lanes[p] = l
	}
	c.recent = l
	return l
}

func (l *lane) wild() bool { return l.pattern.Source == match.Any || l.pattern.Tag == match.Any }

func (c *Context) tidy(l *lane) {
	if l.first == nil && l.firstNote == nil && len(c.lanes) > maxIdleLanes && c.lanes[l.pattern] == l {
		delete(c.lanes, l.pattern)
		c.recent = nil
		if spares := &c.auditor.spareLanes; len(*spares) < maxIdleLanes {
			spares.Put(l)
		}
	}
}

// Post adds a receive.
func (c *Context) Post(r *Receive, p match.Pattern) {
	l := c.lane(p)
	if r.lane, r.prev, r.next = l, l.last, nil; l.last == nil {
		l.first = r
	} else {
		l.last.next = r
	}
	if l.last = r; l.wild() {
		c.wild++
	}
}

// Withdraw removes a receive that has ended.
func (c *Context) Withdraw(r *Receive) {
	l := r.lane
	if r.prev == nil {
		l.first = r.next
	} else {
		r.prev.next = r.next
	}
	if r.next == nil {
		l.last = r.prev
	} else {
		r.next.prev = r.prev
	}
	if l.wild() {
		c.wild--
	}
	r.lane, r.prev, r.next = nil, nil, nil
	c.tidy(l)
}

// wildLanes returns the lanes with wildcards that a message fits. Any may be nil.
func (c *Context) wildLanes(p match.Pattern) (lanes [3]*lane) {
	if c.wild > 0 {
		lanes = [3]*lane{c.lanes[match.Anything], c.lanes[match.Pattern{Source: p.Source, Tag: match.Any}], c.lanes[match.Pattern{Source: match.Any, Tag: p.Tag}]}
	}
	return lanes
}

// older counts the receives in progress that have an earlier message of l's than r has, and those that may have.
func (c *Context) older(r *Receive, l *lane) (sure, maybe int) {
	for o := l.first; o != nil && o.Order < r.Order; o = o.next {
		if o.Cancelled {
			maybe++
		} else {
			sure++
		}
	}
	for _, w := range c.wildLanes(l.pattern) {
		if w != nil {
			for o := w.first; o != nil && o.Order < r.Order; o = o.next {
				maybe++
			}
		}
	}
	return sure, maybe
}

// Received takes the note of the message that r has got, and describes the mistake if the types differ. bytes is negative
// if the message has been truncated, and from is its sender's rank in the world.
func (c *Context) Received(r *Receive, envelope match.Pattern, from, bytes int) (mistake string) {
	if c.shared || c.unsure[envelope.Source] {
		return ""
	}
	l := r.lane
	if l.pattern != envelope {
		l = c.lane(envelope)
		defer c.tidy(l)
	}
	sure, maybe := c.older(r, l)
	want := typeOf(r.Layout)
	s, ok := c.take(l, from, sure, maybe, func(s *sent) bool { return bytes < 0 || s.bytes == bytes })
	if !ok || s.doubtful || s.bytes == 0 || !typesDiffer(s.Type, want) {
		return ""
	}
	return fmt.Sprintf("the message with tag %d is received as another type than it was sent as:\n\trank %d: %s\n\trank %d: %s, into %s",
		envelope.Tag, from, s.describe(), c.auditor.rank, r.Site.Text, r.Layout.Name)
}

// take removes a note that fits from l: the one after the first skip, or else one of the next few. It waits for notes that
// are late. If none comes, it gives up on checking that source.
func (c *Context) take(l *lane, from, skip, few int, fits func(*sent) bool) (taken sent, ok bool) {
	var before *sent
	for i := 0; i <= skip+few; i++ {
		link := &l.firstNote
		if before != nil {
			link = &before.next
		}
		if a := c.auditor; *link == nil && !c.shared && from != a.rank {
			a.awaited = link
			a.wire.Expect(from, a.found)
		}
		s := *link
		if s == nil || c.shared {
			break
		}
		if i < skip || !fits(s) {
			before = s
			continue
		}
		if taken, *link = *s, s.next; l.lastNote == s {
			l.lastNote = before
		}
		if i < skip+few { // it may be an older receive's, which will then get a later note
			taken.doubtful = true
			l.doubt(skip + few)
		}
		c.unmatched--
		if spares := &c.auditor.spareNotes; len(*spares) < maxSpareNotes {
			spares.Put(s)
		}
		return taken, true
	}
	c.distrust(l.pattern.Source)
	return sent{}, false
}

// doubt marks the first n notes as doubtful.
func (l *lane) doubt(n int) {
	for s := l.firstNote; s != nil && n > 0; s, n = s.next, n-1 {
		s.doubtful = true
	}
}

// distrust ends the checks of one source.
func (c *Context) distrust(source int) {
	if c.unsure == nil {
		c.unsure = map[int]bool{}
	}
	c.unsure[source] = true
	for p, l := range c.lanes {
		for ; p.Source == source && l.firstNote != nil; l.firstNote = l.firstNote.next {
			c.unmatched--
		}
	}
}

func (s *sent) describe() string {
	at, rest := cutText([]byte(s.texts))
	name, _ := cutText(rest)
	return at + ", with " + elements(s.bytes, int(s.ElemSize), name)
}

// Dropped takes the note of a message that nothing has received, on a communicator that may have closed. It describes the
// message, if it has a note.
func (a *Auditor) Dropped(id int64, envelope match.Pattern, from, bytes int) (mistake string) {
	c := a.context(id)
	defer c.collect()
	if c.shared || c.unsure[envelope.Source] {
		return ""
	}
	l := c.lane(envelope)
	defer c.tidy(l)
	sure, maybe := c.older(&Receive{Order: ^uint64(0)}, l)
	s, ok := c.take(l, from, 0, sure+maybe, func(s *sent) bool { return s.bytes == bytes })
	if !ok {
		return ""
	}
	return fmt.Sprintf("rank %d never received a message with tag %d from rank %d: %s", a.rank, envelope.Tag, s.Rank, s.describe())
}

// Unmatched counts the messages that have been noted, and neither received nor dropped.
func (a *Auditor) Unmatched() (n int) {
	for _, c := range a.contexts {
		n += c.unmatched
	}
	return n
}

// Moving reports whether some receive in progress has a message.
func (a *Auditor) Moving() bool {
	for _, c := range a.contexts {
		for p, l := range c.lanes {
			if l.firstNote == nil {
				continue
			}
			wild := c.wildLanes(p)
			for _, w := range append(wild[:], l) {
				if w != nil && w.first != nil {
					return true
				}
			}
		}
	}
	return false
}

// Checks reports whether the messages that come on c have notes.
func (c *Context) Checks() bool { return c != nil && !c.shared && len(c.unsure) == 0 }
