package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// curve is a line of a plot, which goes as far as an x.
type curve struct {
	label string
	last  int
	time  func(x int) timer
}

// plot shows a figure, which follows from the time for each message, against the size or the pairs of goroutines.
type plot struct {
	file, xTitle, yTitle string
	xs                   []int
	figure               func(x int, ns float64) float64
	curves               []curve
}

func plots() []plot {
	const all = 4 << 20
	sizes := []int{4, 64, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, all}
	bySize := func(name string) func(int) timer { return func(bytes int) timer { return weft(name, bytes, 1) } }
	always := func(t timer) func(int) timer { return func(int) timer { return t } }
	return []plot{
		{"latency.svg", "bytes", "time one way (µs)", sizes, func(_ int, ns float64) float64 { return ns / 1e3 }, []curve{
			{"channel", all, bySize("ChannelPingPong")},
			{"mpi.Send", all, bySize("SendPingPong")},
			{"C's MPI_Send", all, twoSidedBounce},
			{"limit: cache line", 1 << 10, always(cacheLine)},
		}},
		{"bandwidth.svg", "bytes", "GB/s", sizes, func(bytes int, ns float64) float64 { return float64(bytes) / ns }, []curve{
			{"channel", all, bySize("ChannelStream")},
			{"mpi.Send", all, bySize("SendStream")},
			{"C's MPI_Send", all, blocking},
			{"limit: memcpy", all, memcpy},
		}},
		{"rate.svg", "pairs of goroutines or threads", "million messages a second", []int{1, 2, 8, 32, 128, 1000},
			func(_ int, ns float64) float64 { return 1e3 / ns }, []curve{
				{"channels", 1000, func(pairs int) timer { return weft("ChannelStream", 4, pairs) }},
				{"C's thread_test", 8, reference},
				{"best two-sided C", 8, twoSided},
				{"limit: bare ring", 1000, always(bareRing)},
			}},
	}
}

// draw measures the plots in some rounds, and writes the medians into a directory.
func draw(dir string, rounds []*round) error {
	for _, p := range plots() {
		c := chart{xTitle: p.xTitle, yTitle: p.yTitle, xs: p.xs}
		samples := map[[2]int][]sample{}
		for _, r := range rounds {
			for i, x := range p.xs {
				for j, curve := range p.curves {
					if x <= curve.last {
						samples[[2]int{i, j}] = append(samples[[2]int{i, j}], sample{figure: p.figure(x, curve.time(x)(r))})
					}
				}
			}
			if r.err != nil {
				return r.err
			}
		}
		for j, curve := range p.curves {
			l := line{label: curve.label}
			for i := 0; i < len(p.xs) && p.xs[i] <= curve.last; i++ {
				median, _, _ := spread(samples[[2]int{i, j}], func(s sample) float64 { return s.figure })
				l.ys = append(l.ys, median)
			}
			c.lines = append(c.lines, l)
		}
		path := filepath.Join(dir, p.file)
		if err := os.WriteFile(path, []byte(c.svg()), 0o644); err != nil {
			return err
		}
		fmt.Println("drew", path)
	}
	return nil
}
