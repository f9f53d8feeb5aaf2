package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

// pattern is the label of a row, and the name of its case in "weft bench".
type pattern struct{ label, name string }

// plainPatterns are those of an ordinary MPI program, which plain.c has under the same names. The patterns of one size
// share a launch on each side, which saves start-ups and still keeps each of Weft's times within about a second of C's.
var plainPatterns = []struct {
	bytes    int
	patterns []pattern
}{
	{8, []pattern{{"ping-pong, 8 B", "SendPingPong"}, {"64 short sends and an answer", "SendBurst"},
		{"all-reduce, 8 B", "DoubleAllreduce"}, {"barrier", "Barrier"}}},
	{4 << 10, []pattern{{"halo, 4 KiB", "Halo"}, {"all-to-all, 4 KiB", "Alltoall"}}},
	{64 << 10, []pattern{{"ping-pong, 64 KiB", "SendPingPong"}, {"broadcast, 64 KiB", "FixedBcast"}}},
	{1 << 20, []pattern{{"ping-pong, 1 MiB", "SendPingPong"}, {"all-reduce, 1 MiB", "DoubleAllreduce"}}},
}

// plainRows have a row for each pattern and one for their geometric mean. Each set has its own runs of the C. With
// direct empty, they compare that with the same C at MPI_THREAD_MULTIPLE, and have no targets.
func plainRows(prefix, direct string, each, mean float64) []row {
	var rows []row
	for _, group := range plainPatterns {
		var names []string
		for _, p := range group.patterns {
			names = append(names, p.name)
		}
		for _, p := range group.patterns {
			line := "Benchmark" + p.name + "/"
			c := func(flags ...string) timer {
				return func(r *round) float64 {
					program, args := []string{filepath.Join(r.baselines, "plain")}, []string{fmt.Sprint(r.pass.Seconds()), fmt.Sprint(group.bytes)}
					return r.best(r.run(slices.Concat(program, flags, args, names)...), line, "ns/op")
				}
			}
			other := func(r *round) float64 {
				return r.best(r.bench("("+strings.Join(names, "|")+")", fmt.Sprint("-sizes=", group.bytes), "-goroutines=1"), line, "ns/op")
			}
			if direct == "" {
				other = c("-multiple")
			}
			rows = append(rows, faster(p.label+", against plain C", c(), other, each))
		}
	}
	rows = append(slices.Clone(rows), geometricMean(rows, mean))
	for i := 0; direct == "" && i < len(rows); i++ {
		rows[i].judge = noTarget
	}
	return under(setting{env: "WEFT_DIRECT=" + direct}, prefix, rows...)
}

// crowdedDirectRows have four ranks, which on two cores is how a CI container runs them. MPICH's C then never yields.
func crowdedDirectRows(mpich bool) []row {
	target := 1.0
	if mpich {
		target = 100
	}
	return under(setting{env: "WEFT_DIRECT=on", ranks: 4}, "Direct: 4 ranks, ",
		faster("all-reduce, 8 B, against C's collective", baseline("collective", "SECONDS Allreduce 8"), weft("Allreduce", 8, 1), target))
}

// checkRows compare check mode with the same program outside it, for short messages.
func checkRows(prefix, direct string) (rows []row) {
	for _, p := range plainPatterns[0].patterns {
		timed := func(mode string) timer {
			return func(r *round) float64 {
				r.setting = setting{env: "WEFT_DIRECT=" + direct + " WEFT_CHECK=" + mode}
				return weft(p.name, 8, 1)(r)
			}
		}
		rows = append(rows, slower(p.label, timed("off"), timed("on"), atMost(3)))
	}
	return under(setting{}, prefix, rows...)
}

func geometricMean(rows []row, target float64) row {
	return row{"geometric mean", rows[0].unit, func(r *round) sample {
		product := 1.0
		for _, row := range rows {
			product *= row.measure(r).figure
		}
		return sample{figure: math.Pow(product, 1/float64(len(rows)))}
	}, atLeast(target)}
}
