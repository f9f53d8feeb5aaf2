package main

import "fmt"

// persistentRows set a start and a wait of a persistent collective beside the blocking call, and beside the non-blocking one
// and its wait. The three share a launch.
func persistentRows(prefix, direct string) (rows []row) {
	for _, name := range []string{"Barrier", "Bcast", "Allreduce", "Allgather", "Alltoall"} {
		for _, size := range []struct {
			label string
			bytes int
		}{{", 8 B", 8}, {", 64 KiB", 64 << 10}, {", 1 MiB", 1 << 20}} {
			timed := func(form string) timer {
				return func(r *round) float64 {
					return r.best(r.bench("(|Started|Persistent)"+name, fmt.Sprint("-sizes=", size.bytes)), "Benchmark"+form+name+"/", "ns/op")
				}
			}
			if name != "Barrier" || size.bytes == 8 {
				rows = append(rows, slower(name+size.label+", against the blocking call", timed(""), timed("Persistent"), atMost(1)),
					slower(name+size.label+", against the non-blocking call", timed("Started"), timed("Persistent"), atMost(1)))
			}
		}
	}
	return under(setting{env: "WEFT_DIRECT=" + direct}, prefix, rows...)
}
