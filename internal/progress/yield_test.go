package progress

import (
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestOnlyALongAbsenceWithoutVisitsShowsStarvation(t *testing.T) {
	starved.streak.Store(0)
	away := leave(-10 * time.Second)
	for range 100_000 {
		visit()
	}
	away.end()
	check.Equal(t, "behind goroutines that communicate", Starved(), false)

	leave(-10 * time.Second).end()
	leave(time.Hour).end()
	check.Equal(t, "behind goroutines that compute, and after a sleep that was cut short", starved.streak.Swap(0), 1)
}

func TestEvidenceLastsLongerWithEachSlowYield(t *testing.T) {
	var e evidence
	lasts := func(slow bool) (n int) {
		e.note(slow)
		for e.until.Store(int64(Now() + time.Hour)); e.holds(1); n++ {
			visit()
		}
		return n
	}
	check.Equal(t, "visits", []int{lasts(true), lasts(true), lasts(false), lasts(false), lasts(true)}, []int{16, 64, 0, 0, 16})
	e.note(true)
	e.until.Store(int64(Now()))
	check.Equal(t, "once that is long ago", e.holds(1), false)
}

func TestLeaderKeepsItsProcessorOnlyWithinItsShare(t *testing.T) {
	defer func(was time.Duration) { keptUntil = was }(keptUntil)
	keptUntil = -time.Hour
	check.Equal(t, "an answer that comes", keep(func() bool { return true }), true)
	check.Equal(t, "one that does not", keep(func() bool { return false }), false)
	keptUntil = Now() + time.Hour
	check.Equal(t, "with the share spent", keep(func() bool { return true }), false)
}
