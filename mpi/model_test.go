package mpi_test

// The model tests play random sequences of operations, and compare every buffer with what plain Go predicts.
// All ranks draw the same sequence from a seed, and data is a function of who sends it to whom, so each rank
// works out what it should get without asking the others.
//
// SEEDS=n plays n seeds on each number of ranks, and SEED=k starts at seed k. This repeats one failure:
//
//	SEED=17 SEEDS=1 go test ./mpi -run ModelOfCommunication/3_ranks

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestModelOfCommunication(t *testing.T) {
	playSeeds(t, []int{1: 10, 2: 20, 3: 3, 4: 3, 5: 1}, func(s *step) {
		switch e, choice := oneOf(s.shared, modelElements...), s.shared.IntN(10); {
		case choice < 6 && s.hasTopology:
			e.playNeighbors(s)
		case choice%5 < 2:
			e.playMove(s)
		case choice%5 < 4:
			e.playReduction(s)
		case choice == 4 && !s.inter():
			e.playSlices(s)
		default:
			e.playMessages(s)
		}
	})
}

func TestModelOfFiles(t *testing.T) {
	playSeeds(t, []int{1: 1, 2: 2, 3: 1, 4: 0, 5: 0}, playFile)
}

// stalled is how long one operation may take before it counts as hung.
const stalled = 30 * time.Second

// player is one rank's state while it plays a seed.
type player struct {
	t        *testing.T
	dir      string // all ranks share it
	self     int    // the rank in the world, which is how the model names a process
	world    mpi.Group
	play     func(*step)
	pending  []*step     // the steps whose requests are still open
	trail    *os.File    // names the operations so far, in case the rank hangs or crashes
	watchdog *time.Timer // ends the rank if an operation stalls
}

// playSeeds starts a job for each number of ranks, in which it plays usual[ranks] seeds unless SEEDS is set.
// Those numbers are small for more than two ranks, which may have to take turns to spin on a core.
func playSeeds(t *testing.T, usual []int, play func(*step)) {
	first, _ := strconv.Atoi(os.Getenv("SEED")) // 0 if it is not set
	for ranks, seeds := range usual {
		if testing.Short() {
			seeds = (seeds + 1) / 3
		}
		if seeds = check.Seeds(seeds); ranks == 0 || seeds == 0 {
			continue
		}
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			dir := t.TempDir()
			defer showTrails(t, dir)
			mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
				p := &player{t: t, dir: os.Getenv("WEFT_MODEL_DIR"), self: world.Rank(), world: check.Must(world.Group()), play: play}
				p.trail = check.Must(os.OpenFile(fmt.Sprint(p.dir, "/rank ", p.self), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
				debug.SetTraceback("all")
				p.watchdog = time.AfterFunc(stalled, func() { panic("an operation has stalled") }) // it covers Finalize too
				c := &modelComm{c: world, origin: "world", groups: [2][]int{check.Sequence[int](0, ranks)}}
				for seed := first; seed < first+seeds; seed++ {
					check.OK(t, p.trail.Truncate(0))
					p.playSteps(c, fmt.Sprintf("seed %d, step ", seed), mix(uint64(seed), ranks), 0)
					p.settle(0)
				}
				check.OK(t, p.trail.Close())
			}, mpitest.Env("WEFT_MODEL_DIR="+dir), mpitest.Timeout(time.Minute+time.Duration(seeds)*5*time.Second))
		})
	}
}

// showTrails says what each rank of a failed job did last.
func showTrails(t *testing.T, dir string) {
	if !t.Failed() {
		return
	}
	for _, name := range check.Must(filepath.Glob(dir + "/rank *")) {
		lines := strings.SplitAfter(string(check.Must(os.ReadFile(name))), "\n")
		t.Logf("the last operations of %s:\n%s", filepath.Base(name), strings.Join(lines[max(len(lines)-6, 0):], ""))
	}
}

// step is one operation on a communicator. Step 3.1 is the second on the communicator that step 3 made.
type step struct {
	*player
	*modelComm
	id, operation string
	salt          uint64     // makes the step's data differ from that of every other
	shared        *rand.Rand // for what the ranks must agree on, so all must draw from it alike
	own           *rand.Rand // for what a rank decides alone
	requests      []*mpi.Request
	hasMessages   bool
	checks        []func() // run once the requests have completed
}

// playSteps plays a sequence on c. Some steps make another communicator, play a sequence on it and close it.
// Requests stay open from step to step, and those of collectives even beyond the closing of their communicator.
func (p *player) playSteps(c *modelComm, prefix string, seed uint64, depth int) {
	for i := range 10 - 2*depth {
		s := &step{player: p, modelComm: c, id: fmt.Sprint(prefix, i), salt: mix(seed, i)}
		s.shared, s.own = rand.New(rand.NewPCG(s.salt, 0)), rand.New(rand.NewPCG(s.salt, uint64(1+p.self)))
		if s.shared.IntN(10) >= 3-depth {
			p.play(s)
		} else if made := s.derive(); made != nil {
			p.playSteps(made, s.id+".", s.salt, depth+1)
			for i := len(p.pending) - 1; i >= 0; i-- {
				if p.pending[i].modelComm == made && p.pending[i].hasMessages { // Close would withdraw the receives
					p.finish(i)
				}
			}
			s.begin("Close of %s", made.origin)
			s.ok(made.c.Close())
		}
		if p.pending = append(p.pending, s); len(s.requests) == 0 {
			p.finish(len(p.pending) - 1)
		}
		p.settle(s.own.IntN(12))
	}
}

// settle finishes pending steps, in no particular order, until only some are left.
func (p *player) settle(left int) {
	for len(p.pending) > left {
		p.finish(p.pending[0].own.IntN(len(p.pending)))
	}
}

// finish waits for a pending step, and checks its results.
func (p *player) finish(i int) {
	s := p.pending[i]
	p.pending = slices.Delete(p.pending, i, i+1)
	if len(s.requests) > 0 {
		s.begin("waiting for %s", s.operation)
		s.ok(mpi.WaitAll(p.t.Context(), s.requests...))
	}
	for _, f := range s.checks {
		f()
	}
}

func (s *step) String() string {
	return fmt.Sprintf("%s: %s, on %s %v", s.id, s.operation, s.origin, s.groups)
}

// begin names the operation that comes next.
func (s *step) begin(format string, args ...any) {
	s.operation = fmt.Sprintf(format, args...)
	s.watchdog.Reset(stalled)
	check.Must(fmt.Fprintln(s.trail, s))
}

// ok ends the test on an error, since the ranks may no longer be in step.
func (s *step) ok(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatalf("%v: %v", s, err)
	}
}

func (s *step) equal(what string, got, want any) {
	s.t.Helper()
	check.Equal(s.t, fmt.Sprintf("%v: %s", s, what), got, want)
}

// started adds a request to those that the step waits for.
func (s *step) started(r *mpi.Request, err error) {
	s.ok(err)
	s.requests = append(s.requests, r)
}

// either calls the blocking or the non-blocking form of a collective.
func (s *step) either(name string, blocking func() error, start func() (*mpi.Request, error)) {
	if mix(s.salt)%3 == 0 {
		s.begin("%s", name)
		s.ok(blocking())
	} else {
		s.begin("non-blocking %s", name)
		s.started(start())
	}
}

// mix hashes some numbers into a seed.
func mix(seed uint64, numbers ...int) uint64 {
	for _, n := range numbers {
		seed = mix(seed) + uint64(n)
	}
	seed = (seed ^ seed>>30 + 1) * 0xbf58476d1ce4e5b9
	seed = (seed ^ seed>>27) * 0x94d049bb133111eb
	return seed ^ seed>>31
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func coin(rng *rand.Rand) bool { return rng.IntN(2) == 0 }

func mapped[T, U any](list []T, f func(T) U) []U {
	result := make([]U, len(list))
	for i, v := range list {
		result[i] = f(v)
	}
	return result
}
