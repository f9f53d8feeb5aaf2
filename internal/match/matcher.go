package match

import (
	"cmp"
	"iter"
	"slices"
)

// Any is the wildcard, for a source or a tag.
const Any = -1

// Pattern is the source and the tag that a receive asks for. A message's envelope is a Pattern with no wildcard.
type Pattern struct{ Source, Tag int }

// Anything fits every message.
var Anything = Pattern{Any, Any}

// fitting returns the four patterns that fit a message with this envelope.
func (p Pattern) fitting() [4]Pattern {
	return [4]Pattern{p, {Any, p.Tag}, {p.Source, Any}, Anything}
}

// wild returns 1 if p has a wildcard, and otherwise 0.
func (p Pattern) wild() int {
	if p.Source == Any || p.Tag == Any {
		return 1
	}
	return 0
}

// overlaps reports whether one message could fit both patterns.
func (p Pattern) overlaps(q Pattern) bool {
	meet := func(a, b int) bool { return a == b || a == Any || b == Any }
	return meet(p.Source, q.Source) && meet(p.Tag, q.Tag)
}

// Receive is the part of a receive that a Matcher uses. It lives inside the caller's R, so posting allocates nothing.
type Receive[R any] struct {
	Pattern
	place Place[R]
}

// Unexpected is a message that arrived before any receive fitted it.
type Unexpected[M any] struct {
	Envelope Pattern
	Value    M
	places   [4]Place[*Unexpected[M]]
}

// Matcher pairs receives of type R with messages of type M by MPI's rules (MPI 3.1, section 3.5): a message goes to the
// oldest receive that fits it, and a receive takes the oldest message that fits it. Either takes constant time, with
// any mix of wildcards. The zero Matcher is ready, and its owner's lock guards it.
type Matcher[R, M any] struct {
	receives   Queues[Pattern, R]              // each receive is queued under its own pattern
	unexpected Queues[Pattern, *Unexpected[M]] // each message is queued under the four patterns that fit it
	wild       int                             // the receives that have a wildcard
}

// Empty reports whether m holds neither a receive nor a message.
func (m *Matcher[R, M]) Empty() bool { return m.receives.Len()+m.unexpected.Len() == 0 }

// Post takes the oldest unexpected message that fits want, and returns it. If there is none, it queues r, which holds
// entry, and returns nil.
func (m *Matcher[R, M]) Post(want Pattern, entry *Receive[R], r R) *Unexpected[M] {
	u := m.Take(want)
	if u == nil {
		entry.Pattern = want
		m.receives.Push(want, &entry.place, r)
		m.wild += want.wild()
	}
	return u
}

// Withdraw removes a receive that is queued.
func (m *Matcher[R, M]) Withdraw(entry *Receive[R]) { m.remove(entry.Pattern, &entry.place) }

func (m *Matcher[R, M]) remove(want Pattern, place *Place[R]) {
	m.receives.Remove(want, place)
	m.wild -= want.wild()
}

// Deliver takes the oldest receive that fits a message, and returns it. If there is none, it keeps the message.
func (m *Matcher[R, M]) Deliver(envelope Pattern, message M) (r R, matched bool) {
	if want, place := m.claimant(envelope); place != nil {
		r = place.Value
		m.remove(want, place)
		return r, true
	}
	u := &Unexpected[M]{Envelope: envelope, Value: message}
	for i, p := range envelope.fitting() {
		m.unexpected.Push(p, &u.places[i], u)
	}
	return r, false
}

// claimant returns the pattern and the place of the oldest receive that fits a message. The place is nil if none does.
func (m *Matcher[R, M]) claimant(envelope Pattern) (want Pattern, oldest *Place[R]) {
	if m.wild == 0 {
		return envelope, m.receives.Oldest(envelope)
	}
	for _, p := range envelope.fitting() {
		if place := m.receives.Oldest(p); place != nil && (oldest == nil || place.Order < oldest.Order) {
			want, oldest = p, place
		}
	}
	return want, oldest
}

// Peek returns the oldest unexpected message that fits want, or nil.
func (m *Matcher[R, M]) Peek(want Pattern) *Unexpected[M] {
	if place := m.unexpected.Oldest(want); place != nil {
		return place.Value
	}
	return nil
}

// Messages yields the unexpected messages that fit want, oldest first. None may be taken during the loop.
func (m *Matcher[R, M]) Messages(want Pattern) iter.Seq[*Unexpected[M]] {
	return func(yield func(*Unexpected[M]) bool) {
		head := m.unexpected.Oldest(want)
		for p := head; p != nil && yield(p.Value) && p.next != head; {
			p = p.next
		}
	}
}

// Take is Peek that also removes the message.
func (m *Matcher[R, M]) Take(want Pattern) *Unexpected[M] {
	u := m.Peek(want)
	if u != nil {
		for i, p := range u.Envelope.fitting() {
			m.unexpected.Remove(p, &u.places[i])
		}
	}
	return u
}

// Wanted reports whether a queued receive could take a message that fits p. If p has a wildcard, that takes time in
// line with NumPatterns.
func (m *Matcher[R, M]) Wanted(p Pattern) bool {
	switch {
	case m.receives.Len() == 0:
		return false
	case p.wild() == 0:
		_, place := m.claimant(p)
		return place != nil
	}
	for queued := range m.receives.Keys {
		if queued.overlaps(p) {
			return true
		}
	}
	return false
}

// First reports whether a queued receive is sure to get the next message that fits it. With a wildcard, that is known
// only if no other pattern is queued.
func (m *Matcher[R, M]) First(entry *Receive[R]) bool {
	_, place := m.claimant(entry.Pattern)
	return place == &entry.place && (entry.Source != Any && entry.Tag != Any || m.receives.Len() == 1)
}

// NumPatterns returns how many different patterns the queued receives have.
func (m *Matcher[R, M]) NumPatterns() int { return m.receives.Len() }

// Patterns yields each of those patterns once. Receives may be removed during the loop.
func (m *Matcher[R, M]) Patterns() iter.Seq[Pattern] { return m.receives.Keys }

// Waiting reports whether a receive is queued with exactly this pattern.
func (m *Matcher[R, M]) Waiting(p Pattern) bool { return m.receives.Oldest(p) != nil }

// Receives returns the queued receives, oldest first.
func (m *Matcher[R, M]) Receives() (all []R) {
	var places []*Place[R]
	for key := range m.receives.Keys {
		head := m.receives.Oldest(key)
		places = append(places, head)
		for p := head.next; p != head; p = p.next {
			places = append(places, p)
		}
	}
	slices.SortFunc(places, func(a, b *Place[R]) int { return cmp.Compare(a.Order, b.Order) })
	for _, p := range places {
		all = append(all, p.Value)
	}
	return all
}

// Next is for messages that wait in a queue outside m, such as MPI's, and that should leave it only for a receive. It
// returns the pattern with which to take one such message for Deliver, on behalf of the receives that wait with p.
// probe returns the envelope of the oldest message there that fits a pattern.
//
// The oldest message that fits p may belong to an older receive, whose own oldest message may be yet another. Next
// follows that chain to a message and a receive that are each other's oldest.
func (m *Matcher[R, M]) Next(p Pattern, probe func(Pattern) (envelope Pattern, found bool)) (_ Pattern, found bool) {
	for m.receives.Len() > 1 {
		envelope, found := probe(p)
		older, _ := m.claimant(envelope)
		if !found || older == p {
			return envelope, found
		}
		p = older
	}
	return p, true
}
