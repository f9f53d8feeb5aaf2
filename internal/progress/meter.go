package progress

import (
	"slices"
	"time"
)

// An MPI library reports nothing while it moves the pieces of a long message, drains a backlog of short ones, or answers
// window operations. A back-off between those steps would slow them a hundredfold. So the poller times a burst of polls,
// and polls that look like work earn it a multiple of their time without a back-off.
const (
	// burst is how many polls are timed together.
	burst = 16
	// credit is that multiple.
	credit = 8
	// slow is how many times longer than an empty poll a poll must take to count as work.
	slow = 4
	// coldPoll is how long cold caches may make an empty poll take, straight after a sleep.
	coldPoll = 25 * time.Microsecond
	// maxPiece bounds what one poll counts for, since the thread may have lost its core during it.
	maxPiece = 30 * time.Microsecond
	// minBacklog is the least work in a burst that counts as a Backlog. Less is the library's housekeeping.
	minBacklog = 4 * time.Microsecond
)

// Load is the kind of work that a library may have.
type Load uint8

// The loads.
const (
	Backlog  Load = iota // short messages that the library has queued; any wait may be behind some
	Retries              // the same, where this rank has many requests, which the library may retry in every poll
	Accesses             // operations of other ranks on a window
	Transfer             // the pieces of a long message
)

// meter infers a library's work from the time that its polls take.
type meter struct {
	empty  time.Duration // what a poll takes when there is nothing to do
	bursts int
}

// A library that retries thousands of stalled sends in every poll is slow even when it moves nothing. polls and
// longestBackoff then keep a long wait near 3% of a core.

// polls returns how many polls to time.
func (m *meter) polls(load Load) int {
	if load > Retries {
		return burst
	}
	return min(max(int(maxPiece/(m.empty+1)), 2), burst)
}

// longestBackoff returns MaxBackoff, unless an empty poll takes over 30 µs.
func (m *meter) longestBackoff() time.Duration { return max(MaxBackoff, 64*m.empty) }

// work returns the time that a burst of polls spent on work. slept says that the burst has followed a back-off.
func (m *meter) work(polls []time.Duration, slept bool, load Load) (work time.Duration) {
	// The estimate falls at once and rises slowly, since in a stream every poll may have work.
	switch fastest := slices.Min(polls); {
	case m.empty == 0 || fastest < m.empty:
		m.empty = fastest
	case load == Backlog: // each poll may take in just one of a hundred thousand messages
		if m.bursts++; m.bursts%64 == 0 {
			m.empty += min(fastest-m.empty, m.empty)/64 + 1
		}
	case load == Retries:
		m.empty += min(fastest-m.empty, m.empty) / 4
	default:
		m.empty += min(fastest-m.empty, m.empty) / 64
	}
	if slept {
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
	if count < 2 && load != Transfer || work < minBacklog && load <= Retries {
		return 0
	}
	return work
}
