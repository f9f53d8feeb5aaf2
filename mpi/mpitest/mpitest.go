// Package mpitest runs an ordinary Go test on several MPI ranks, from a plain "go test".
//
//	func TestSum(t *testing.T) {
//		mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
//			n := []int{1}
//			if err := mpi.Allreduce(world, n, n, mpi.Sum); err != nil || n[0] != 4 {
//				t.Errorf("got %d, %v; want 4", n[0], err)
//			}
//		})
//	}
//
// The launcher is the command in WEFT_MPIRUN, which may carry arguments, or else mpirun or mpiexec. It is
// allowed to run as root, and to start more ranks than there are cores. The ranks must share the test's
// temporary directory; see [TempDir].
package mpitest

import (
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// An Option adjusts [Run].
type Option func(*settings)

type settings struct {
	timeout time.Duration
	env     []string
	check   bool
}

// Timeout sets how long the body may run before it counts as hung. The default is one minute. The limit
// of "go test -timeout" shortens it.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// Env adds variables, each as NAME=value, to the environment of the launcher and the ranks.
func Env(variables ...string) Option {
	return func(s *settings) { s.env = append(s.env, variables...) }
}

// Check runs the job in check mode, as WEFT_CHECK=on does. A call that makes a mistake then returns an error, a deadlock
// ends the job, and every other finding fails the test, even a warning. Without this option findings are only logged.
// WEFT_CHECK=off turns check mode off in either case.
func Check() Option { return func(s *settings) { s.check = true } }

// What the test tells its ranks, through the environment.
const (
	dirVariable     = "WEFT_MPITEST_DIR"
	callVariable    = "WEFT_MPITEST_CALL"
	timeoutVariable = "WEFT_MPITEST_TIMEOUT"
	profileVariable = "WEFT_MPITEST_PROFILES"
)

// What a rank leaves in its verdict file. It leaves none if it is killed.
const (
	passed  = "passed"
	failed  = "failed"
	skipped = "skipped"
	hung    = "hung"
)

// A counter numbers the calls that each test makes of one function.
type counter struct {
	mu   sync.Mutex
	made map[testing.TB]int
}

var runs counter

// next names a call, in the same way in the test and in all its ranks.
func (c *counter) next(t testing.TB) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made == nil {
		c.made = map[testing.TB]int{}
	}
	c.made[t]++
	return t.Name() + "#" + strconv.Itoa(c.made[t])
}

// Run runs body on each rank of a new job, and returns when the job has ended.
//
// A failure on any rank, in any subtest, fails t and ends the job. The rank may first report more, until it has been silent
// for a second, and for five seconds at most. The output of each rank comes under its number, with the failure first. If the
// job hangs without a failure, the output holds every rank's goroutine stacks. If all ranks skip, so does t. What check
// mode finds is logged; see [Check].
//
// The flags -run and -skip select among the subtests of body as if they were those of t.
//
// Each rank is the test binary, running only this test. So the code before Run runs again on every rank,
// and what body does to variables stays in its rank.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...Option) {
	t.Helper()
	call := runs.next(t)
	if wanted, isRank := os.LookupEnv(callVariable); isRank {
		if call == wanted {
			runRank(t, body)
		}
		return
	}
	s := settings{timeout: time.Minute}
	for _, opt := range opts {
		opt(&s)
	}
	if ranks < 1 || body == nil || s.timeout <= 0 {
		t.Fatalf("mpitest: Run needs a body, at least one rank and a positive timeout; got %d ranks and %v", ranks, s.timeout)
	}
	runJob(t, call, ranks, s)
}
