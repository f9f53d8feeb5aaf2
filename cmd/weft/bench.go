package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// bench runs the benchmarks on one rank. Rank 0 sends first, and reports.
type bench struct {
	pattern                    *regexp.Regexp
	duration                   time.Duration
	sizes, goroutines, waiters numbers
	benchstat                  bool
	providers                  []string
	eager                      int
	over                       rma.MeshOption

	ctx    context.Context // that of the whole job
	world  *mpi.Comm
	mesh   *rma.Mesh
	fabric fabric // of the case in progress
	first  bool
	peer   int
}

// numbers is a flag that holds positive numbers, separated by commas.
type numbers []int

func (n *numbers) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*n)), "[]"), " ", ",")
}

func (n *numbers) Set(list string) error {
	*n = nil
	for field := range strings.SplitSeq(list, ",") {
		v, err := strconv.Atoi(field)
		if err != nil || v < 1 {
			return fmt.Errorf("%q is not a positive number", field)
		}
		*n = append(*n, v)
	}
	return nil
}

func benchFlags(flags *flag.FlagSet) func([]string) (job, error) {
	b := bench{sizes: numbers{4, 1 << 10, 64 << 10, 1 << 20}, goroutines: numbers{1, 8}, waiters: numbers{2000, 20000}}
	pattern := flags.String("run", "", "run only the benchmarks whose names match this `regexp`")
	format := flags.String("format", "table", "table or benchstat")
	providers := flags.String("providers", "", "also measure package ofi on these libfabric `providers`, such as tcp,shm")
	transportFlag(flags, &b.over)
	flags.IntVar(&b.eager, "eager", 0, "its eager limit in `bytes`, in place of the provider's default")
	flags.DurationVar(&b.duration, "time", 200*time.Millisecond, "the least time that a measured pass lasts")
	flags.Var(&b.sizes, "sizes", "message sizes in `bytes`, each a multiple of 4")
	flags.Var(&b.goroutines, "goroutines", "`counts` of goroutines on each rank")
	flags.Var(&b.waiters, "waiters", "`counts` of goroutines that wait at once")
	return func(args []string) (_ job, err error) {
		for _, size := range b.sizes {
			if size%4 != 0 {
				return nil, fmt.Errorf("the size %d is not a multiple of 4", size)
			}
		}
		switch b.benchstat = *format == "benchstat"; {
		case len(args) > 0:
			return nil, fmt.Errorf("unexpected argument %q", args[0])
		case !b.benchstat && *format != "table":
			return nil, fmt.Errorf("unknown format %q", *format)
		}
		b.providers = strings.FieldsFunc(*providers, func(r rune) bool { return r == ',' })
		b.pattern, err = regexp.Compile(*pattern)
		return b.run, err
	}
}

func (b *bench) run(ctx context.Context, world *mpi.Comm) (err error) {
	if world.Size() < 2 {
		return errors.New("bench needs 2 ranks, or more for collectives alone; start it with mpirun -n 2")
	}
	b.ctx, b.world, b.first, b.peer = ctx, world, world.Rank() == 0, 1-world.Rank()
	if b.mesh, err = rma.NewMesh(world, b.over); err != nil {
		return err
	}
	out := report{w: os.Stdout, benchstat: b.benchstat, muted: !b.first}

	for _, c := range slices.Concat(trafficCases, collectiveCases, teamCases, b.fabricCases()) {
		if c.rhythm != together && world.Size() > 2 {
			continue
		}
		sizes, counts := b.sizes, b.goroutines
		if c.rhythm >= together {
			counts = numbers{1}
		}
		if c.rhythm == fenced {
			sizes = slices.DeleteFunc(slices.Clone(sizes), func(size int) bool { return size > 1<<10 })
		}
		if strings.HasSuffix(c.name, "Barrier") {
			sizes = numbers{0}
		}
		if c.name == "EpochStream" && !b.hasEpochs() {
			continue
		}
		for _, size := range sizes {
			for _, goroutines := range counts {
				t := traffic{name: c.name, bytes: size, goroutines: goroutines, rhythm: c.rhythm}
				if !b.pattern.MatchString(t.fullName()) {
					continue
				}
				if err := b.measure(&t, c); err != nil {
					return fmt.Errorf("%s: %w", t.fullName(), err)
				}
				out.traffic(t)
			}
		}
	}
	if world.Size() == 2 {
		if err := b.runOthers(&out); err != nil {
			return err
		}
	}
	if out.rows == 0 {
		return fmt.Errorf("no benchmark matches %q", b.pattern)
	}
	return out.err
}

// runOthers runs the benchmarks that do not count messages.
func (b *bench) runOthers(out *report) error {
	for _, c := range crowdCases {
		for _, waiters := range b.waiters {
			w := crowd{name: c.name, waiters: waiters}
			if !b.pattern.MatchString(w.fullName()) {
				continue
			}
			if err := b.measureCrowd(&w, c); err != nil {
				return fmt.Errorf("%s: %w", w.fullName(), err)
			}
			out.crowd(w)
		}
	}
	for _, c := range wakeCases {
		w := wake{name: c.name, idle: time.Duration(c.idle) * b.duration / 10}
		if !b.pattern.MatchString(w.fullName()) {
			continue
		}
		oneHost, err := b.sharesClock()
		if err == nil && oneHost {
			err = b.measureWake(&w, c)
			out.wake(w)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", w.fullName(), err)
		}
	}
	if o := (overlap{bytes: 64 << 20}); b.pattern.MatchString(o.fullName()) {
		if err := b.measureOverlap(&o); err != nil {
			return fmt.Errorf("%s: %w", o.fullName(), err)
		}
		out.overlap(o)
	}
	if p := (idlePeers{peers: 10000}); b.pattern.MatchString(p.fullName()) && slices.Contains(b.providers, "tcp") {
		if err := measureIdlePeers(&p); err != nil {
			return fmt.Errorf("%s: %w", p.fullName(), err)
		}
		out.idlePeers(p)
	}
	return nil
}

// measure raises the count of rounds until one pass lasts long enough, and keeps the figures of that pass.
// The C baselines in tests/baseline do the same.
func (b *bench) measure(t *traffic, c trafficCase) error {
	lanes := make([]lane, t.goroutines)
	for i := range lanes {
		var err error
		if lanes[i], err = c.open(b, i, t.bytes/4); err != nil {
			return err
		}
	}
	for t.rounds = 1; ; {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if err := b.world.Barrier(); err != nil {
			return err
		}
		start := time.Now()
		if err := inParallel(len(lanes), func(i int) error { return lanes[i].run(t.rounds) }); err != nil {
			return err
		}
		took := time.Since(start)
		runtime.ReadMemStats(&after)
		worst := []int64{int64(took), int64(after.Mallocs - before.Mallocs)}
		if err := mpi.Allreduce(b.world, worst, worst, mpi.Max); err != nil {
			return err
		}
		t.took, t.allocs = time.Duration(worst[0]), int(worst[1])
		if t.took >= b.duration && t.rounds > 1 { // the first pass makes the connections
			return errors.Join(closeAll(lanes), b.world.Barrier())
		}
		t.rounds = max(2, int(float64(t.rounds)*min(10, 1.2*float64(b.duration)/float64(t.took)))+1)
	}
}
