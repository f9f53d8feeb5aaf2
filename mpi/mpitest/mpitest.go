// Package mpitest runs an ordinary Go test on several MPI ranks, from a plain "go test".
//
//	package sum_test
//
//	import (
//		"testing"
//
//		"github.com/weft-hpc/weft/mpi"
//		"github.com/weft-hpc/weft/mpi/mpitest"
//	)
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
// [Run] starts the ranks with the command in WEFT_MPIRUN, which may include arguments. If that is not set, it uses
// mpirun or mpiexec. It allows the launcher to run as root, and to start more ranks than there are cores. All ranks
// must be able to reach the test's temporary directory; see [TempDir].
package mpitest

import (
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// Option is an optional argument of [Run].
type Option func(*settings)

type settings struct {
	timeout time.Duration
	env     []string
	check   bool
}

// Timeout sets how long the body may run before the test fails as hung. The default is one minute. If the limit of "go
// test -timeout" comes sooner, that applies instead.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// Env adds variables, each as NAME=value, to the environment of the launcher and the ranks.
func Env(variables ...string) Option {
	return func(s *settings) { s.env = append(s.env, variables...) }
}

// Check runs the job in check mode, as WEFT_CHECK=on does; see [mpi.Check]. A call that makes a mistake then returns an
// error, and a deadlock ends the job. Anything else that check mode reports fails the test, even a warning. Without
// this option, such reports are only logged. WEFT_CHECK=off turns off check mode, with or without this option.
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

// Run starts an MPI job with the given number of ranks, runs body on each rank, and returns when the job has ended.
//
// Each rank is a new process of the test binary, which runs only this test. So the code before Run runs again on every
// rank, and changes that body makes to variables are not seen by the other ranks or by the caller.
//
// A failure on any rank, in any subtest, fails t and ends the job. The failing rank first gets time to report more:
// until it has been silent for a second, and five seconds at most. The output of each rank is shown under its number,
// starting with the rank that has failed. If the job hangs without a failure, the output includes the goroutine stacks
// of every rank. If all ranks skip the test, t is skipped. The reports of check mode are logged; see [Check].
//
// The flags -run and -skip select among the subtests of body as if they were subtests of t.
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
		if opt != nil {
			opt(&s)
		}
	}
	if ranks < 1 || body == nil || s.timeout <= 0 {
		t.Fatalf("mpitest: Run needs a body, at least one rank and a positive timeout; got %d ranks and %v", ranks, s.timeout)
	}
	runJob(t, call, ranks, s)
}
