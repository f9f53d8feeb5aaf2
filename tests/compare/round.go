package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/mpirun"
)

// setting is how a row's jobs run.
type setting struct {
	transport string // if set, across two hosts
	ranks     int    // 2 unless set
	flags     string // for the launcher
	env       string // NAME=VALUE, for the job
}

// round runs each program at most once, when a row first asks for it.
type round struct {
	ctx                       context.Context // that of the whole comparison
	launcher, baselines, weft string
	pass                      time.Duration
	hosts                     string // the script that makes two
	setting

	outputs map[string]string
	allocs  float64 // the most that any of Weft's runs has shown, since withAllocations cleared it
	err     error   // the first failure, after which nothing runs
}

func (r *round) run(args ...string) string {
	launcher, ranks := r.launcher+" "+r.flags, cmp.Or(r.ranks, 2)
	if r.transport != "" {
		launcher = r.hosts + " " + launcher
	}
	key := strings.TrimSpace(fmt.Sprintf("%s %s -n %d %s", r.env, launcher, ranks, strings.Join(args, " ")))
	if output, ok := r.outputs[key]; ok || r.err != nil {
		return output
	}
	output, err := r.launch(launcher, ranks, args)
	if errors.Is(err, context.DeadlineExceeded) && args[0] != r.weft {
		log.Printf("%s hung; trying again", key)
		output, err = r.launch(launcher, ranks, args)
	}
	if err != nil || strings.HasPrefix(string(output), "hosts: no privilege") {
		r.err = fmt.Errorf("%s failed (%v):\n%s", key, err, output) //nolint:errorlint // there may be none
	}
	if r.outputs == nil {
		r.outputs = map[string]string{}
	}
	r.outputs[key] = string(output)
	return string(output)
}

func (r *round) launch(launcher string, ranks int, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute+100*r.pass)
	defer cancel()
	cmd, err := mpirun.Command(ctx, launcher, ranks, args...)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, strings.Fields(r.env)...)
	output, err := cmd.CombinedOutput()
	return output, cmp.Or(ctx.Err(), err)
}

// best returns the least figure with the given unit, among the benchmark lines that hold name.
func (r *round) best(output, name, unit string) float64 {
	best := math.Inf(1)
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		for i := 3; strings.HasPrefix(line, "Benchmark") && strings.Contains(line, name) && i < len(fields); i += 2 {
			if v, err := strconv.ParseFloat(fields[i-1], 64); err == nil && fields[i] == unit {
				best = min(best, v)
			}
		}
	}
	if math.IsInf(best, 1) && r.err == nil {
		r.err = fmt.Errorf("found no %s for %q in:\n%s", unit, name, output)
	}
	return best
}

// c returns a baseline's time for each message. In its arguments, SECONDS stands for the length of a pass.
func (r *round) c(program, format string, args ...any) float64 {
	line := strings.ReplaceAll(fmt.Sprintf(format, args...), "SECONDS", fmt.Sprint(r.pass.Seconds()))
	return r.best(r.run(append([]string{filepath.Join(r.baselines, program)}, strings.Fields(line)...)...), "", "ns/op")
}

func (r *round) bench(name string, flags ...string) string {
	if r.transport != "" {
		flags = append(flags, "-transport="+r.transport)
	}
	return r.run(append([]string{r.weft, "bench", "-format=benchstat", "-providers=tcp,shm", "-time=" + r.pass.String(), "-run=^" + name + "/"}, flags...)...)
}

// traffic returns Weft's time for each message.
func (r *round) traffic(name string, bytes, goroutines int) float64 {
	output := r.bench(name, fmt.Sprint("-sizes=", bytes), fmt.Sprint("-goroutines=", goroutines))
	r.allocs = max(r.allocs, r.best(output, name, "allocs/op"))
	return r.best(output, name, "ns/op")
}

// crowd returns a figure for that many waiters, of 2,000 and 20,000.
func (r *round) crowd(name string, waiters int, unit string) float64 {
	return r.best(r.bench(name, "-waiters=2000,20000"), fmt.Sprintf("waiters=%d ", waiters), unit)
}

// wall returns how long a whole job takes.
func (r *round) wall(args ...string) float64 {
	start := time.Now()
	r.run(args...)
	return float64(time.Since(start))
}
