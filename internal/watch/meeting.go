package watch

import (
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/layout"
)

// Meeting counts this rank's collective calls on one handle. A collective waits for the ranks whose counts are lower.
// Outside check mode a handle's meeting is nil, on which the methods do nothing.
type Meeting struct {
	ID      int64 // the same on all of its ranks, and on no other handle
	Ranks   []int // of the world
	entered atomic.Uint64
	owner   Owner // guarded by mu
}

// Owner is a handle that has more to tell other ranks than its count of collectives. Its methods are called like Subject.Needs.
type Owner interface {
	// Count returns the count of a topic, if it can be had now.
	Count(kind, index int) (count uint64, known bool)
	// Moving reports whether an operation is in progress that needs no call on any rank.
	Moving() bool
}

// Topic names a count that each rank of a meeting keeps. Kind 0 is that of its collectives, and the others are its Owner's.
type Topic struct {
	Meeting     int64
	Kind, Index int
}

// Need says that a wait cannot end while any of some other ranks has a count below Number.
type Need struct {
	Ranks []int // of the world
	Topic
	Number uint64
	Unsure bool // the library may not need it
}

// maxClosed is how many closed meetings have their counts kept, at least.
const maxClosed = 1024

// Guarded by mu:
var (
	meetings = map[int64]*Meeting{}
	closed   = [2]map[int64]uint64{{}} // the latest, and those before them
	forgot   bool                      // some have been dropped
)

// NewMeeting returns the meeting of a handle, which closes it when it is freed.
func NewMeeting(id int64, ranks []int) *Meeting {
	m := &Meeting{ID: id, Ranks: ranks}
	mu.Lock()
	defer mu.Unlock()
	meetings[id] = m
	return m
}

// Derive returns the meeting of a handle that the collective in progress on m makes, among some ranks of m, or all of them.
func (m *Meeting) Derive(ranks ...int) *Meeting {
	if m == nil {
		return nil
	}
	return m.Named(ranks, -1, int64(m.entered.Load()))
}

// Named returns the meeting of a handle that some ranks of m make apart from each other, or with nil all of them. They pass
// the same name.
func (m *Meeting) Named(ranks []int, name ...int64) *Meeting {
	if m == nil {
		return nil
	}
	id := fnv.New64a()
	_, _ = id.Write(layout.Bytes(append([]int64{m.ID}, name...))) // it cannot fail
	return NewMeeting(int64(id.Sum64()), m.World(ranks))
}

// World returns some ranks of m as ranks of the world, or with nil all of them.
func (m *Meeting) World(ranks []int) []int {
	if m == nil {
		return nil
	}
	if ranks == nil {
		return m.Ranks
	}
	world := make([]int, len(ranks))
	for i, rank := range ranks {
		world[i] = m.Ranks[rank]
	}
	return world
}

// SetOwner has o answer for m until that is closed.
func (m *Meeting) SetOwner(o Owner) {
	if m != nil {
		mu.Lock()
		defer mu.Unlock()
		m.owner = o
	}
}

// Enter counts a collective call, and returns its number, from 1.
func (m *Meeting) Enter() uint64 {
	if m == nil {
		return 0
	}
	return m.entered.Add(1)
}

// Next counts a collective call of some form, and returns its subject.
func (m *Meeting) Next(form string) Subject {
	s := Nothing
	s.Meeting, s.Number, s.Form = m, m.Enter(), form
	return s
}

// Close forgets m, apart from its count, for which other ranks may still wait.
func (m *Meeting) Close() {
	if m == nil {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	if meetings[m.ID] != m {
		return
	}
	delete(meetings, m.ID)
	if m.owner = nil; len(closed[0]) == maxClosed {
		closed, forgot = [2]map[int64]uint64{{}, closed[0]}, closed[1] != nil
	}
	closed[0][m.ID] = m.entered.Load()
}

// Count returns this rank's count of a topic, if that is known. A meeting that it has yet to make has had no collectives.
func Count(t Topic) (count uint64, known bool) {
	mu.Lock()
	m := meetings[t.Meeting]
	if m != nil && m.owner != nil && t.Kind != 0 {
		owner := m.owner
		mu.Unlock()
		return owner.Count(t.Kind, t.Index)
	}
	defer mu.Unlock()
	if t.Kind != 0 {
		return 0, false
	}
	if m != nil {
		return m.entered.Load(), true
	}
	for _, counts := range closed {
		if count, known = counts[t.Meeting]; known {
			return count, true
		}
	}
	return 0, !forgot
}

// moving reports whether any Owner is.
func moving() bool {
	var owners []Owner
	mu.Lock()
	for _, m := range meetings {
		if m.owner != nil {
			owners = append(owners, m.owner)
		}
	}
	mu.Unlock()
	return slices.ContainsFunc(owners, Owner.Moving)
}
