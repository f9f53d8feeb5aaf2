package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/setting"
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
	memory                     memory

	ctx    context.Context // that of the whole job
	world  *mpi.Comm
	mesh   *rma.Mesh
	fabric fabric // of the case in progress
	first  bool
	peer   int
}

// numbers is a flag that holds numbers, separated by commas.
type numbers struct {
	values []int
	parse  setting.Parser[int]
}

func (n *numbers) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(n.values), "[]"), " ", ",")
}

func (n *numbers) Set(list string) error {
	n.values = nil
	for field := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		v, err := n.parse(field)
		if err != nil {
			return fmt.Errorf("%q is %w", field, err)
		}
		n.values = append(n.values, v)
	}
	return nil
}

func benchFlags(flags *flag.FlagSet) func([]string) (job, error) {
	b := bench{
		sizes:      numbers{[]int{4, 1 << 10, 64 << 10, 1 << 20}, setting.Bytes(4, maxBytes)},
		goroutines: numbers{[]int{1, 8}, setting.Count(1, maxGoroutines)},
		waiters:    numbers{[]int{2000, 20000}, setting.Count(1, maxGoroutines)},
		memory:     memoryShare(),
	}
	pattern := flags.String("run", "", "run only the benchmarks whose names match this `regexp`")
	format := flags.String("format", "table", "the `form` of the report: table or benchstat")
	providers := flags.String("providers", "", "also measure package ofi on these libfabric `providers`, such as tcp,shm")
	spare := flags.Bool("spare", false, "keep one of Go's processors free for communication, as mpi.SpareProcessor does")
	transportFlag(flags, &b.over)
	flags.IntVar(&b.eager, "eager", 0, "its eager limit in `bytes`, in place of the provider's default")
	flags.DurationVar(&b.duration, "time", 200*time.Millisecond, "the least `time` that a measured pass lasts")
	flags.Var(&b.sizes, "sizes", "message sizes in `bytes`, each a multiple of 4")
	flags.Var(&b.goroutines, "goroutines", "`counts` of goroutines on each rank")
	flags.Var(&b.waiters, "waiters", "`counts` of goroutines that wait at once")
	setting.Accept(flags, "format", setting.OneOf("table", "benchstat"))
	setting.Accept(flags, "eager", setting.Bytes(0, 1<<20))
	setting.Accept(flags, "time", setting.Duration(0, 24*time.Hour))
	return func(args []string) (_ job, err error) {
		for _, size := range b.sizes.values {
			if size%4 != 0 {
				return nil, fmt.Errorf("the size %d is not a multiple of 4", size)
			}
		}
		if len(args) > 0 {
			return nil, fmt.Errorf("unexpected argument %q", args[0])
		}
		if err := b.memory.holds(slices.Max(b.waiters.values), 0); err != nil {
			return nil, fmt.Errorf("with -waiters %v, %w", &b.waiters, err)
		}
		if *spare {
			options = append(options, mpi.SpareProcessor())
		}
		b.benchstat = *format == "benchstat"
		b.providers = strings.Fields(strings.ReplaceAll(setting.Word(*providers), ",", " "))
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
	asked := b.pattern
	if err = b.runMatching(&out); err == nil && out.rows == 0 {
		// Letter case counts at first, so that Allreduce does not also choose IallreduceOverlap.
		if b.pattern, err = regexp.Compile("(?i)" + asked.String()); err == nil {
			err = b.runMatching(&out)
		}
	}
	if err == nil && out.rows == 0 {
		return fmt.Errorf("no benchmark matches %q", asked)
	}
	return cmp.Or(err, out.err)
}

// runMatching runs the benchmarks that the pattern chooses, once it has found that none is too large.
func (b *bench) runMatching(out *report) error {
	for c, t := range b.chosenTraffic {
		err := b.memory.holds(t.goroutines, t.bytes*c.buffers(b.world.Size()))
		if err == nil && c.name == "EpochStream" {
			err = checkEpochChannels(t.goroutines)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.fullName(), err)
		}
	}
	for c, t := range b.chosenTraffic {
		if err := b.measure(&t, c); err != nil {
			return fmt.Errorf("%s: %w", t.fullName(), err)
		}
		out.traffic(t)
	}
	if b.world.Size() > 2 {
		return nil
	}
	return b.runOthers(out)
}

// chosenTraffic yields each case that counts messages, with each size and count of goroutines that is chosen for it.
func (b *bench) chosenTraffic(yield func(trafficCase, traffic) bool) {
	for _, c := range slices.Concat(trafficCases, plainCases, valueCases, irregularCases, collectiveCases, persistentCases, teamCases, b.netCases(), b.fabricCases()) {
		if c.rhythm != together && b.world.Size() > 2 {
			continue
		}
		sizes, counts := b.sizes.values, b.goroutines.values
		if c.rhythm >= together {
			counts = []int{1}
		}
		if c.rhythm == fenced {
			sizes = slices.DeleteFunc(slices.Clone(sizes), func(size int) bool { return size > 1<<10 })
		}
		if strings.HasSuffix(c.name, "Barrier") {
			sizes = []int{0}
		}
		if slices.ContainsFunc(slices.Concat(valueCases, irregularCases), func(v trafficCase) bool { return v.name == c.name }) {
			sizes, counts = []int{0}, []int{1}
		}
		if c.name == "EpochStream" && !b.hasEpochs() {
			continue
		}
		for _, size := range sizes {
			for _, goroutines := range counts {
				t := traffic{name: c.name, bytes: size, goroutines: goroutines, rhythm: c.rhythm}
				if b.pattern.MatchString(t.fullName()) && !yield(c, t) {
					return
				}
			}
		}
	}
}

// runOthers runs the benchmarks that do not count messages.
func (b *bench) runOthers(out *report) error {
	for _, c := range crowdCases {
		for _, waiters := range b.waiters.values {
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
	if err := b.runDelays(out); err != nil {
		return err
	}
	if p := (haloProgress{bytes: 1 << 20, work: 5 * time.Millisecond}); b.pattern.MatchString(p.fullName()) {
		if err := b.measureProgress(&p); err != nil {
			return fmt.Errorf("%s: %w", p.fullName(), err)
		}
		out.haloProgress(p)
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
	runtime.GC() // frees the buffers of the case before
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
