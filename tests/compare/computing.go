package main

// computingRows are for ranks whose goroutines compute, and which are free to move or each bound to a core.
func computingRows(binding string) []row {
	// Each figure takes about a second, since a try may last several of Go's time slices.
	figure := func(r *round, name, line, unit string) float64 {
		return r.best(r.bench(name, "-time=200ms"), line, unit)
	}
	var rows []row
	for _, c := range []pattern{{"Sendrecv, 4 KiB", "SendrecvDelay"}, {"Iallreduce, 8 B", "IallreduceDelay"}} {
		delay := func(label, load, unit string, judge func(float64, float64) string) row {
			return row{c.label + ", " + label, " ms", func(r *round) sample {
				ns := figure(r, c.name, "load="+load, unit)
				return sample{weft: ns, figure: ns / 1e6}
			}, judge}
		}
		rows = append(rows,
			delay("idle, median", "idle", "ns/op", noTarget),
			delay("idle, 90th percentile", "idle", "p90-ns", noTarget),
			delay("busy, median", "computing", "ns/op", atMost(12)),
			delay("busy, 90th percentile", "computing", "p90-ns", atMost(12)))
	}
	rows = append(rows, row{"halo, 1 MiB, complete after 5 ms", "% of tries", func(r *round) sample {
		return sample{weft: figure(r, "HaloProgress", "", "ns/op"), figure: figure(r, "HaloProgress", "", "complete-%")}
	}, noTarget})
	return under(setting{flags: "--bind-to " + binding}, "While computing: bound to "+binding+", ", rows...)
}

// overlapRow shows the share of a long Iallreduce that hides behind one kind of work.
func overlapRow(name, unit string, judge func(float64, float64) string) row {
	return row{name, "%", func(r *round) sample {
		output := r.bench("IallreduceOverlap")
		return sample{weft: r.best(output, "Overlap", "ns/op"), figure: r.best(output, "Overlap", unit)}
	}, judge}
}
