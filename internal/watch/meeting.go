package watch

import (
	"context"
	"sync/atomic"
)

// Meeting counts this rank's collective calls on one handle. A collective waits for the ranks whose counts are lower.
type Meeting struct {
	ID      int64 // the same on all of its ranks, and on no other handle
	Ranks   []int // of the world
	entered atomic.Uint64
}

// NewMeeting returns the meeting of a handle, which closes it when it is freed.
func NewMeeting(id int64, ranks []int) *Meeting { return &Meeting{ID: id, Ranks: ranks} }

// Enter counts a collective call, and returns its number, from 1.
func (m *Meeting) Enter() uint64 { return m.entered.Add(1) }

// Close forgets m, which may be nil.
func (m *Meeting) Close() {}

// Endless notes that ctx cannot end while the program waits, although it can be cancelled.
func Endless(ctx context.Context) {}
