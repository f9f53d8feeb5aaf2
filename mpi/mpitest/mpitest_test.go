package mpitest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestEachCallIsAJobOfItsOwn(t *testing.T) {
	t.Run("a name (with [symbols])", func(t *testing.T) {
		dir := t.TempDir()
		for _, ranks := range []int{1, 4} {
			mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
				name := fmt.Sprintf("%d of %d, asked %d", world.Rank(), world.Size(), ranks)
				check.OK(t, os.Mkdir(filepath.Join(os.Getenv("RESULTS"), name), 0o700))
			}, mpitest.Env("RESULTS="+dir))
		}
		var names []string
		for _, e := range check.Must(os.ReadDir(dir)) {
			names = append(names, e.Name())
		}
		check.Equal(t, "ranks that ran", names,
			[]string{"0 of 1, asked 1", "0 of 4, asked 4", "1 of 4, asked 4", "2 of 4, asked 4", "3 of 4, asked 4"})
	})
}

func waitForever(t *testing.T, world *mpi.Comm) {
	check.Must(mpi.Recv(t.Context(), world, []int{0}, mpi.AnySource, 0))
}

// onRank1 runs f on rank 1, while rank 0 waits.
func onRank1(f func(t *testing.T)) func(*testing.T, *mpi.Comm) {
	return func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			f(t)
		}
		waitForever(t, world)
	}
}

var outcomes = []struct {
	name   string
	body   func(*testing.T, *mpi.Comm)
	passes bool
	want   []string
	stacks int // how many times waitForever shows
}{
	{"fatal", onRank1(func(t *testing.T) { t.Fatal("the sum is off") }), false, []string{"rank 1 failed", "mpitest_test.go", "the sum is off"}, 0},
	{"panic", onRank1(func(*testing.T) { panic("boom") }), false, []string{"rank 1 did not finish", "panic: boom"}, 0},
	{"exit", onRank1(func(*testing.T) { os.Exit(3) }), false, []string{"rank 1 did not finish", "exit status"}, 0},
	{"hang", waitForever, false, []string{"rank 0 hung", "rank 1 hung", "still running after 3s"}, 2},
	{"skip", func(t *testing.T, _ *mpi.Comm) { t.Skip("not today") }, true, []string{"not today", "every rank skipped"}, 0},
	{"log", func(t *testing.T, _ *mpi.Comm) { t.Log("noted") }, true, []string{"rank 0 passed", "rank 1 passed", "noted"}, 0},
}

// Each outcome is a test that this one runs in another process, to read its report.
func TestOutcomesAreReportedByRank(t *testing.T) {
	for _, o := range outcomes {
		t.Run(o.name, func(t *testing.T) {
			if os.Getenv("AS_USER") != "" {
				mpitest.Run(t, 2, o.body, mpitest.Timeout(3*time.Second))
				return
			}
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "AS_USER=1")
			output, err := cmd.CombinedOutput()
			check.Equal(t, "passed", err == nil, o.passes)
			check.Contains(t, string(output), o.want...)
			check.Equal(t, "stacks", strings.Count(string(output), "mpitest_test.waitForever("), o.stacks)
		})
	}
}
