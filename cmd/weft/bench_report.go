package main

import (
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// traffic is the result of a stream, a ping-pong or a collective.
type traffic struct {
	name                      string
	bytes, goroutines, rounds int
	rhythm                    rhythm
	took                      time.Duration
	allocs                    int // on the rank that made more
}

func (t traffic) fullName() string {
	return fmt.Sprintf("%s/bytes=%d/goroutines=%d", t.name, t.bytes, t.goroutines)
}

// crowd is the result of many goroutines' waiting.
type crowd struct {
	name             string
	waiters, threads int
	idleShare        float64 // of one core
	took             time.Duration
}

func (c crowd) fullName() string { return fmt.Sprintf("%s/waiters=%d", c.name, c.waiters) }

// wake is the result of sending to a receiver that has been waiting.
type wake struct {
	name       string
	idle, took time.Duration
}

func (w wake) fullName() string { return fmt.Sprintf("%s/idle=%dms", w.name, w.idle.Milliseconds()) }

// delay is the result of timing single operations under a load.
type delay struct {
	name, load   string
	bytes, tries int
	median, p90  time.Duration
}

func (d delay) fullName() string { return fmt.Sprintf("%s/bytes=%d/load=%s", d.name, d.bytes, d.load) }

// haloProgress is the result of computing while a halo is under way.
type haloProgress struct {
	bytes, tries int
	work, left   time.Duration
	complete     float64 // the share of the tries, on both ranks
}

func (p haloProgress) fullName() string {
	return fmt.Sprintf("HaloProgress/bytes=%d/work=%v", p.bytes, p.work)
}

// overlap is the result of working while a collective runs.
type overlap struct {
	bytes               int
	alone               time.Duration
	sleeping, computing float64 // the share of that time which hides behind each
}

func (o overlap) fullName() string { return fmt.Sprintf("IallreduceOverlap/bytes=%d", o.bytes) }

// idlePeers is the result of adding many peers.
type idlePeers struct{ peers, bytes int }

func (p idlePeers) fullName() string { return fmt.Sprintf("FabricIdlePeers/tcp/peers=%d", p.peers) }

// report prints each result as it comes, as a table or in benchstat's format.
type report struct {
	w                io.Writer
	benchstat, muted bool
	rows             int
	heading          string
	err              error
}

func (r *report) printf(format string, args ...any) {
	if !r.muted && r.err == nil {
		_, r.err = fmt.Fprintf(r.w, format, args...)
	}
}

func (r *report) beginRow(heading string) {
	if r.rows++; r.rows == 1 {
		r.printf("goos: %s\ngoarch: %s\nmpi: %s\ngomaxprocs: %d\n", runtime.GOOS, runtime.GOARCH, libmpi.Version(), runtime.GOMAXPROCS(0))
	}
	if !r.benchstat && heading != r.heading {
		r.heading = heading
		r.printf("\n%s\n", heading)
	}
}

func (r *report) traffic(t traffic) {
	const columns = "%-22s %9v %11v %13v %13v %10v %7v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "bytes", "goroutines", "latency (µs)", "messages/s", "MB/s", "allocs"))
	messages, latency := t.rounds*t.goroutines, "-"
	switch t.rhythm {
	case bounce:
		messages *= 2
	case fenced:
		messages *= perFence
	case burst:
		messages *= perBurst
	}
	if t.rhythm == bounce || t.rhythm == together {
		latency = fmt.Sprintf("%.3f", t.took.Seconds()*1e6/float64(messages/t.goroutines))
	}
	rate := float64(messages) / t.took.Seconds()
	bandwidth, allocs := rate*float64(t.bytes)/1e6, t.allocs/messages
	if r.benchstat {
		r.printf("Benchmark%s %d %.2f ns/op %.2f MB/s %d allocs/op\n", t.fullName(), messages, 1e9/rate, bandwidth, allocs)
	} else {
		r.printf(columns+"\n", t.name, t.bytes, t.goroutines, latency, int(rate), fmt.Sprintf("%.1f", bandwidth), allocs)
	}
}

func (r *report) crowd(c crowd) {
	const columns = "%-16s %9v %11v %13v %13v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "waiters", "new threads", "idle CPU (%)", "served (ms)"))
	if r.benchstat {
		r.printf("Benchmark%s 1 %d ns/op %d threads %.2f idle-cpu-%%\n", c.fullName(), c.took, c.threads, 100*c.idleShare)
	} else {
		r.printf(columns+"\n", c.name, c.waiters, c.threads, fmt.Sprintf("%.2f", 100*c.idleShare), fmt.Sprintf("%.2f", c.took.Seconds()*1e3))
	}
}

func (r *report) wake(w wake) {
	const columns = "%-16s %9v %13v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "idle", "latency (µs)"))
	if r.benchstat {
		r.printf("Benchmark%s 1 %d ns/op\n", w.fullName(), w.took)
	} else {
		r.printf(columns+"\n", w.name, w.idle, w.took.Microseconds())
	}
}

func (r *report) delay(d delay) {
	const columns = "%-16s %9v %11v %7v %13v %21v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "bytes", "load", "tries", "median (µs)", "90th percentile (µs)"))
	if r.benchstat {
		r.printf("Benchmark%s %d %d ns/op %d p90-ns\n", d.fullName(), d.tries, d.median, d.p90)
	} else {
		r.printf(columns+"\n", d.name, d.bytes, d.load, d.tries, d.median.Microseconds(), d.p90.Microseconds())
	}
}

func (r *report) haloProgress(p haloProgress) {
	const columns = "%-16s %9v %11v %7v %13v %15v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "bytes", "computing", "tries", "complete (%)", "time left (µs)"))
	if r.benchstat {
		r.printf("Benchmark%s %d %d ns/op %.1f complete-%%\n", p.fullName(), p.tries, p.left, 100*p.complete)
	} else {
		r.printf(columns+"\n", "HaloProgress", p.bytes, p.work, p.tries, fmt.Sprintf("%.1f", 100*p.complete), p.left.Microseconds())
	}
}

func (r *report) overlap(o overlap) {
	const columns = "%-17s %8v %11v %21v %22v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "bytes", "alone (ms)", "hidden, sleeping (%)", "hidden, computing (%)"))
	if r.benchstat {
		r.printf("Benchmark%s 1 %d ns/op %.1f hidden-%% %.1f hidden-computing-%%\n", o.fullName(), o.alone, 100*o.sleeping, 100*o.computing)
	} else {
		r.printf(columns+"\n", "IallreduceOverlap", o.bytes, fmt.Sprintf("%.1f", o.alone.Seconds()*1e3),
			fmt.Sprintf("%.1f", 100*o.sleeping), fmt.Sprintf("%.1f", 100*o.computing))
	}
}

func (r *report) idlePeers(p idlePeers) {
	const columns = "%-22s %9v %11v"
	r.beginRow(fmt.Sprintf(columns, "benchmark", "peers", "bytes each"))
	if r.benchstat {
		r.printf("Benchmark%s 1 %d B/peer\n", p.fullName(), p.bytes)
	} else {
		r.printf(columns+"\n", "FabricIdlePeers/tcp", p.peers, p.bytes)
	}
}
