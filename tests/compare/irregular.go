package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// irregularRows measure the packages pool and mailbox, and the integer sort. One row is beside mpi4py, and so runs only
// under Open MPI, for which Debian builds that.
func irregularRows(mpich bool) (rows []row) {
	const prefix = "Irregular: "
	if !mpich {
		futures := func(r *round) float64 {
			seconds := fmt.Sprint(r.pass.Seconds())
			return r.best(r.run("/usr/bin/python3", "-m", "mpi4py.futures", "tests/baseline/tasks.py", seconds), "", "ns/op")
		}
		rows = append(rows, faster("empty tasks, against mpi4py.futures", futures, irregular("PoolEmpty"), 5))
	}
	histogram := faster("histogram, against hand-batched C", baseline("histogram", "SECONDS"), irregular("MailboxHistogram"), 0)
	histogram.judge = noTarget
	return slices.Concat(under(setting{}, prefix, append(rows, histogram)...),
		// Unbound ranks would each start a worker for every core, and the ideal time assumes a core for each worker.
		under(setting{flags: "--bind-to core"}, prefix, unevenRow()),
		under(setting{env: "WEFT_DIRECT=off"}, prefix, sortRow("plain MPI")),
		under(setting{env: "WEFT_DIRECT=on"}, prefix, sortRow("direct")))
}

// irregular returns the time of a case's round. Unlike weft, it takes no size and no count of goroutines.
func irregular(name string, flags ...string) timer {
	return func(r *round) float64 { return r.best(r.bench(name, flags...), name, "ns/op") }
}

// unevenRow sets PoolUneven beside its ideal time, which is 101 ms for every 5 ms of -time. The last task can leave the
// other workers idle for 100 ms however long the map is, so the row fixes that length.
func unevenRow() row {
	const pass = 200 * time.Millisecond
	ideal := func(*round) float64 { return float64(pass / 5 * 101) }
	return slower("tasks of 1 to 100 ms, against the ideal", ideal, irregular("PoolUneven", "-time="+pass.String()), atMost(1.05))
}

// sortRow runs examples/intsort, which "make bench" builds beside the weft command.
func sortRow(mode string) row {
	example := func(r *round) float64 {
		return r.best(r.run(filepath.Join(filepath.Dir(r.weft), "intsort"), "-class=A"), "IntegerSort", "ns/op")
	}
	return slower("NAS integer sort, class A, "+mode+", against C's sort", baseline("intsort", "A"), example, noTarget)
}
