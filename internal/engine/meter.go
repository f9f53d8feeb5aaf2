package engine

import (
	"slices"
	"time"
)

// A library says nothing while it moves the pieces of a long message, or answers a window operation, and a
// nap between pieces would slow those a hundredfold. So the poller times a burst of polls, and what looks
// like work earns it a multiple of that time without a nap.
const (
	burst  = 16
	credit = 8
	// slow is how many times as long as an empty poll one takes that has had work.
	slow = 4
	// coldPoll is the most that a poll is taken to last for want of warm caches, straight after a nap.
	coldPoll = 25 * time.Microsecond
	// maxPiece bounds what one poll counts for, since the thread may have lost its core during it.
	maxPiece = 30 * time.Microsecond
)

// meter tells work from the time that polls take.
type meter struct {
	empty time.Duration // what a poll takes when there is nothing to do
}

// work returns the time that a burst of polls spent on work. long says that a long message is pending.
func (m *meter) work(polls []time.Duration, napped, long bool) (work time.Duration) {
	// This falls at once and rises slowly, since in a transfer every poll may have work.
	if fastest := slices.Min(polls); m.empty == 0 || fastest < m.empty {
		m.empty = fastest
	} else {
		m.empty += min(fastest-m.empty, m.empty) / 64
	}
	if napped {
		polls[1], polls = polls[0]+polls[1]-coldPoll, polls[1:]
	}
	count := 0
	for _, took := range polls {
		if took > slow*m.empty {
			count++
			work += min(took, maxPiece)
		}
	}
	// One slow poll may be an interrupt, and only a long message can put all its work into one.
	if count < 2 && !long {
		return 0
	}
	return work
}
