package main

// computingRows are for ranks whose goroutines compute, and which are free to move or each bound to a core.
func computingRows(binding string) []row {
	// Each figure takes about a second, since a try may last several of Go's time slices.
	figure := func(r *round, name, line, unit string, flags ...string) float64 {
		return r.best(r.bench(name, append(flags, "-time=200ms")...), line, unit)
	}
	var rows []row
	for _, c := range []pattern{{"Sendrecv, 4 KiB", "SendrecvDelay"}, {"Iallreduce, 8 B", "IallreduceDelay"}} {
		delay := func(label, load, unit string, judge func(float64, float64) string) row {
			return row{c.label + ", " + label, " ms", func(r *round) sample {
				ns := figure(r, c.name, "load="+load, unit)
				return sample{weft: ns, figure: ns / 1e6}
			}, judge}
		}
		spare := func(label, unit string) row {
			return row{c.label + ", busy with a spare processor, beyond idle, " + label, " ms", func(r *round) sample {
				ns := figure(r, c.name, "load=computing", unit, "-spare")
				return sample{weft: ns, figure: (ns - figure(r, c.name, "load=idle", unit)) / 1e6}
			}, atMost(0.5)}
		}
		rows = append(rows,
			delay("idle, median", "idle", "ns/op", noTarget),
			delay("idle, 90th percentile", "idle", "p90-ns", noTarget),
			delay("busy, median", "computing", "ns/op", atMost(12)),
			delay("busy, 90th percentile", "computing", "p90-ns", atMost(12)),
			spare("median", "ns/op"), spare("90th percentile", "p90-ns"))
	}
	wake := func(label string, most float64, flags ...string) row {
		return row{"a channel's Recv, " + label, " ms", func(r *round) sample {
			ns := figure(r, "ChannelBusyWake", "", "ns/op", flags...)
			return sample{weft: ns, figure: ns / 1e6}
		}, atMost(most)}
	}
	rows = append(rows, wake("busy, median", 12), wake("busy with a spare processor, median", 0.5, "-spare"),
		row{"halo, 1 MiB, complete after 5 ms", "% of tries", func(r *round) sample {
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
