// Command compare runs "weft bench" beside the C baselines, and prints each speed target's ratio with its
// spread. "make bench" builds what it needs and runs it.
//
// The speed of a shared machine changes from minute to minute. So each round runs Weft straight after its
// baseline, and the ratios are taken within a round. The ratio of each side's best time is shown too.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 7, "how many times to run everything")
	pass := flag.Duration("time", 100*time.Millisecond, "the least time that a measured pass lasts")
	weft := flag.String("weft", "build/weft", "the weft command")
	hosts := flag.String("hosts", "tests/bin/hosts", "the script that makes two hosts")
	only := flag.String("run", "", "measure only the rows that match this `regexp`")
	plotDir := flag.String("plots", "", "also draw the plots into this `directory`, under the first launcher, unless -run is given")
	flag.Usage = func() {
		log.Print("usage: compare [FLAG...] LAUNCHER=DIRECTORY...\nEach directory holds the baselines, built for that launcher.")
		flag.PrintDefaults()
	}
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err != nil || flag.NArg() == 0 || *rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}

	newRound := func(arg string) *round {
		launcher, dir, _ := strings.Cut(arg, "=")
		return &round{ctx: context.Background(), launcher: launcher, baselines: dir, weft: *weft, pass: *pass, hosts: *hosts}
	}
	for _, arg := range flag.Args() {
		launcher := newRound(arg).launcher
		chosen := slices.DeleteFunc(rows(strings.Contains(launcher, "mpich")), func(r row) bool { return !pattern.MatchString(r.name) })
		samples := make([][]sample, len(chosen))
		for i := range *rounds {
			log.Printf("%s: round %d of %d", launcher, i+1, *rounds)
			r := newRound(arg)
			for j, row := range chosen {
				samples[j] = append(samples[j], row.measure(r))
			}
			if r.err != nil {
				log.Fatal(r.err)
			}
		}
		if err := report(launcher, chosen, samples); err != nil {
			log.Fatal(err)
		}
	}
	if first := flag.Arg(0); *plotDir != "" && *only == "" {
		if err := draw(*plotDir, []*round{newRound(first), newRound(first), newRound(first)}); err != nil {
			log.Fatal(err)
		}
	}
}

// spread returns the median, least and greatest of a figure.
func spread(samples []sample, figure func(sample) float64) (median, least, greatest float64) {
	var values []float64
	for _, s := range samples {
		values = append(values, figure(s))
	}
	slices.Sort(values)
	n := len(values)
	return (values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]
}

func nanoseconds(ns float64) string {
	switch {
	case ns == 0:
		return "-"
	case ns < 1e3:
		return fmt.Sprintf("%.0f ns", ns)
	case ns < 1e6:
		return fmt.Sprintf("%.3g µs", ns/1e3)
	}
	return fmt.Sprintf("%.3g ms", ns/1e6)
}

func report(launcher string, rows []row, samples [][]sample) error {
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s\tC\tWeft\tmedian\tleast to greatest\tof the best times\ttarget\t\n", launcher)
	for i, row := range rows {
		c, bestC, _ := spread(samples[i], func(s sample) float64 { return s.c })
		weft, bestWeft, _ := spread(samples[i], func(s sample) float64 { return s.weft })
		median, least, greatest := spread(samples[i], func(s sample) float64 { return s.figure })
		best := "-"
		if formula := samples[i][0].formula; formula != nil {
			best = round3(formula(bestC, bestWeft))
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s%s\t%s to %s\t%s\t%s\n",
			row.name, nanoseconds(c), nanoseconds(weft), round3(median), row.unit, round3(least), round3(greatest), best, row.judge(median, c))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := table.Write([]byte(text.String())); err != nil {
		return err
	}
	return table.Flush()
}

// round3 prints three significant digits, or all of those before the point.
func round3(v float64) string {
	if math.Abs(v) >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}
