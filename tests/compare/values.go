package main

import "fmt"

// valueRows are beside mpi4py under Open MPI, for which Debian builds that.
func valueRows(mpich bool) (rows []row) {
	python := func(r *round) float64 {
		return r.best(r.run("/usr/bin/python3", "tests/baseline/values.py", fmt.Sprint(r.pass.Seconds())), "", "ns/op")
	}
	for _, codec := range []string{"Gob", "Binary"} {
		ours, judge := weft(codec+"PingPong", 4, 1), noTarget
		if codec == "Binary" {
			judge = atMost(2)
		}
		rows = append(rows, row{codec + ", one way", " µs", func(r *round) sample {
			ns := ours(r)
			return sample{weft: ns, figure: ns / 1e3}
		}, judge})
		if !mpich {
			beside := faster(codec+", against mpi4py", python, ours, 1)
			if codec == "Gob" {
				beside.judge = noTarget
			}
			rows = append(rows, beside)
		}
	}
	return under(setting{}, "Values: ", rows...)
}
