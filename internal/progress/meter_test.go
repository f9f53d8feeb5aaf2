package progress

import (
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestMeterTellsWorkFromNoise(t *testing.T) {
	const empty, us = 200 * time.Nanosecond, time.Microsecond
	for _, c := range []struct {
		name  string
		first []time.Duration // the other polls are empty
		slept bool
		load  Load
		want  time.Duration
	}{
		{name: "a machine at half speed", first: slices.Repeat([]time.Duration{2 * empty}, burst), load: Transfer},
		{name: "cold caches", first: []time.Duration{12 * us, 2 * us}, slept: true, load: Transfer},
		{name: "an interrupt", first: []time.Duration{empty, 15 * us}, load: Accesses},
		{name: "housekeeping", first: []time.Duration{us, empty, us}},
		{name: "a backlog", first: []time.Duration{3 * us, 3 * us}, want: 6 * us},
		{name: "window operations", first: []time.Duration{2 * us, empty, 3 * us}, load: Accesses, want: 5 * us},
		{name: "a piece of a long message", first: []time.Duration{10 * us}, load: Transfer, want: 10 * us},
		{name: "pieces in every poll", first: slices.Repeat([]time.Duration{2 * us}, burst), load: Transfer, want: burst * 2 * us},
		{name: "a lost time slice", first: []time.Duration{3 * time.Millisecond}, load: Transfer, want: maxPiece},
	} {
		m, polls := meter{empty: empty}, slices.Repeat([]time.Duration{empty}, burst)
		copy(polls, c.first)
		check.Equal(t, c.name, m.work(polls, c.slept, c.load), c.want)
	}
}

func TestMeterSoonLearnsThatALibraryIsSlowWithoutWork(t *testing.T) {
	const stalled = 100 * time.Microsecond
	m, work := meter{empty: 60}, time.Duration(0)
	for range 50 {
		work = m.work(slices.Repeat([]time.Duration{stalled}, m.polls(Retries)), false, Retries)
	}
	check.Equal(t, "work", work, 0)
	check.Equal(t, "the percentage of a core", 100*time.Duration(m.polls(Retries))*stalled/m.longestBackoff(), 3)
	m.work([]time.Duration{stalled, 60}, true, Retries)
	check.Equal(t, "the longest backoff once it is quick again", m.longestBackoff(), MaxBackoff)
}
