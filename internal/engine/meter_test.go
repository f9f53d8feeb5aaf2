package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestMeterTellsWorkFromNoise(t *testing.T) {
	const empty, us = 200 * time.Nanosecond, time.Microsecond
	for _, c := range []struct {
		name         string
		first        []time.Duration // the other polls are empty
		napped, long bool
		want         time.Duration
	}{
		{name: "a machine at half speed", first: slices.Repeat([]time.Duration{2 * empty}, burst), long: true},
		{name: "cold caches", first: []time.Duration{12 * us, 2 * us}, napped: true, long: true},
		{name: "an interrupt", first: []time.Duration{empty, 15 * us}},
		{name: "window operations", first: []time.Duration{2 * us, empty, 3 * us}, want: 5 * us},
		{name: "a piece of a long message", first: []time.Duration{10 * us}, long: true, want: 10 * us},
		{name: "pieces in every poll", first: slices.Repeat([]time.Duration{2 * us}, burst), long: true, want: burst * 2 * us},
		{name: "a lost time slice", first: []time.Duration{3 * time.Millisecond}, long: true, want: maxPiece},
	} {
		m, polls := meter{empty: empty}, slices.Repeat([]time.Duration{empty}, burst)
		copy(polls, c.first)
		check.Equal(t, c.name, m.work(polls, c.napped, c.long), c.want)
	}
}
