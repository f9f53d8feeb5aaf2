package progress

import (
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestOnlyComputingInThisProcessIsEvidence(t *testing.T) {
	const slow = time.Minute
	e := evidence{slow: slow}
	// lasts returns for how many visits the evidence holds after an absence.
	lasts := func(late, used time.Duration, visited uint32) (n int) {
		a := e.leave(0)
		if a.visits -= visited; a.used != 0 {
			a.used -= used
		}
		for e.back(a, a.due+late); e.holds(suspected); n++ {
			visit()
		}
		return n
	}
	check.Equal(t, "behind goroutines that communicate", lasts(slow, slow, 5), 0)
	check.Equal(t, "behind ones that compute", []int{lasts(slow, slow, 0), lasts(slow, slow, 0), lasts(slow, slow, 0)}, []int{16, 64, 256})
	for _, step := range []struct {
		name       string
		late, used time.Duration
		streak     int32
	}{{"a sleep that was cut short", -1, 0, 3}, {"behind another process", slow, 0, 2}, {"a prompt yield", 0, 0, 1}} {
		lasts(step.late, step.used, 0)
		check.Equal(t, "the streak after "+step.name, e.streak.Load(), step.streak)
	}
	e.visits.Store(visits)
	e.until.Store(int64(Now()))
	check.Equal(t, "once the last slow one is long ago", e.holds(suspected), false)
}

func TestLeaderKeepsItsProcessorOnlyWithinItsShare(t *testing.T) {
	defer func(was time.Duration) { keptUntil = was }(keptUntil)
	keptUntil = -time.Hour
	check.Equal(t, "an answer that comes", keep(func() bool { return true }), true)
	check.Equal(t, "one that does not", keep(func() bool { return false }), false)
	keptUntil = Now() + time.Hour
	check.Equal(t, "with the share spent", keep(func() bool { return true }), false)
}
