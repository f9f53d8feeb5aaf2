package progress

import (
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestOnlyALongAbsenceWithoutVisitsShowsStarvation(t *testing.T) {
	starved.Store(0)
	away := leave(-10 * time.Second)
	for range 100_000 {
		visit()
	}
	away.end()
	check.Equal(t, "behind goroutines that communicate", Starved(), false)

	leave(-10 * time.Second).end()
	for range calmAfter {
		leave(time.Hour).end()
	}
	check.Equal(t, "behind goroutines that compute, and after sleeps that were cut short", starved.Load(), calmAfter)
	starvedUntil.at.Store(int64(Now()))
	check.Equal(t, "once that is long ago", Starved(), false)
}

func TestLeaderKeepsItsProcessorOnlyWithinItsShare(t *testing.T) {
	defer func(was time.Duration) { keptUntil = was }(keptUntil)
	keptUntil = -time.Hour
	check.Equal(t, "an answer that comes", keep(func() bool { return true }), true)
	check.Equal(t, "one that does not", keep(func() bool { return false }), false)
	keptUntil = Now() + time.Hour
	check.Equal(t, "with the share spent", keep(func() bool { return true }), false)
}
