package mpitest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/finding"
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

// nested runs f in a parallel subtest of a subtest.
func nested(f func(t *testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		t.Run("outer", func(t *testing.T) {
			t.Run("inner", func(t *testing.T) {
				t.Parallel()
				f(t)
			})
		})
	}
}

func barrierAfterFatal(t *testing.T, world *mpi.Comm) {
	t.Log("bystander")
	t.Run("case", func(t *testing.T) {
		if world.Rank() == 1 {
			t.Fatal("the sum is off")
		}
		waitForever(t, world)
	})
	check.OK(t, world.Barrier())
}

func panicBeforeBarrier(t *testing.T, world *mpi.Comm) {
	t.Run("case", func(t *testing.T) {
		defer func() { _ = world.Barrier() }()
		onRank1(func(*testing.T) { panic("boom") })(t, world)
	})
}

// slowFailures has the rank that fails first wait for one that is still at work, and then both work in Weft.
func slowFailures(t *testing.T, world *mpi.Comm) {
	if world.Rank() == 1 {
		t.Error("the first")
	} else {
		time.Sleep(1500 * time.Millisecond)
	}
	check.OK(t, world.Barrier())
	more := []bool{true}
	for start := time.Now(); more[0]; {
		more[0] = time.Since(start) < 1500*time.Millisecond
		check.OK(t, mpi.Bcast(world, more, 0))
		check.OK(t, world.Barrier())
	}
	t.Error("the second")
}

func found(*testing.T, *mpi.Comm) { finding.Report("a mistake") }

func foundThenHung(t *testing.T, world *mpi.Comm) {
	found(t, world)
	waitForever(t, world)
}

var (
	short  = []mpitest.Option{mpitest.Timeout(time.Second)}
	strict = []mpitest.Option{mpitest.Check()}
)

var outcomes = []struct {
	name   string
	body   func(*testing.T, *mpi.Comm)
	opts   []mpitest.Option
	passes bool
	want   []string // in this order
	stacks int      // how many times waitForever shows
}{
	{"fatal", onRank1(func(t *testing.T) { t.Fatal("the sum is off") }), nil, false, []string{"rank 1 failed", "mpitest_test.go", "the sum is off"}, 0},
	{"subtest", barrierAfterFatal, nil, false, []string{"rank 1 failed", "/subtest/case:", "the sum is off", "every rank was waiting", "rank 0 was stopped", "bystander"}, 0},
	{"nested", onRank1(nested((*testing.T).FailNow)), nil, false, []string{"rank 1 failed", "/nested/outer/inner", "every rank was waiting"}, 0},
	{"error", onRank1(func(t *testing.T) { t.Error("the sum is off") }), nil, false, []string{"rank 1 failed", "the sum is off", "every rank was waiting"}, 0},
	{"errors", slowFailures, nil, false, []string{"rank 1 failed", "the first", "rank 0 failed", "the second"}, 0},
	{"asleep", onRank1(func(t *testing.T) { t.Error("the sum is off"); time.Sleep(time.Hour) }), nil, false, []string{"the sum is off", "printed anything for 5s"}, 0},
	{"panic", onRank1(nested(func(*testing.T) { panic("boom") })), nil, false, []string{"rank 1 did not finish", "panic: boom"}, 0},
	{"deferred", panicBeforeBarrier, nil, false, []string{"rank 1 failed", "a panic is held up", "panicBeforeBarrier"}, 0},
	{"exit", onRank1(func(*testing.T) { os.Exit(3) }), nil, false, []string{"rank 1 did not finish", "exit status"}, 0},
	{"hang", foundThenHung, short, false, []string{"a mistake", "rank 0 hung", "still running after 1s", "rank 1 hung"}, 2},
	{"skip", func(t *testing.T, _ *mpi.Comm) { t.Skip("not today") }, nil, true, []string{"not today", "every rank skipped"}, 0},
	{"log", func(t *testing.T, _ *mpi.Comm) { t.Log("noted") }, nil, true, []string{"rank 0 passed", "noted", "rank 1 passed"}, 0},
	{"advice", found, nil, true, []string{"check mode found", "a mistake"}, 0},
	{"strict", found, strict, false, []string{"check mode found", "a mistake"}, 0},
}

func isUser() bool { return os.Getenv("AS_USER") != "" }

// asUser runs this binary with the given flags, to read its report.
func asUser(t *testing.T, flags ...string) (output string, passed bool) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(flags, "-test.v")...)
	cmd.Env = append(os.Environ(), "AS_USER=1")
	text, err := cmd.CombinedOutput()
	return string(text), err == nil
}

func TestOutcomesAreReportedByRank(t *testing.T) {
	var wg sync.WaitGroup // the jobs mostly wait, so more run at once than t.Parallel would allow
	defer wg.Wait()
	slots := make(chan bool, 4)
	for _, o := range outcomes {
		wg.Add(1)
		go func() {
			defer wg.Done()
			slots <- true
			defer func() { <-slots }()
			t.Run(o.name, func(t *testing.T) {
				if isUser() {
					mpitest.Run(t, 2, o.body, o.opts...)
					return
				}
				output, passed := asUser(t, "-test.run=^"+t.Name()+"$")
				check.Equal(t, "passed", passed, o.passes)
				rest := output
				for _, phrase := range o.want {
					check.Contains(t, rest, phrase)
					_, rest, _ = strings.Cut(rest, phrase)
				}
				check.Equal(t, "stacks", strings.Count(output, "mpitest_test.waitForever("), o.stacks)
				check.Equal(t, "a finding is repeated", strings.Count(output, "a mistake") > 1, false)
			})
		}()
	}
}

func TestFlagsSelectSubtests(t *testing.T) {
	if isUser() {
		t.Run("the job", func(t *testing.T) {
			mpitest.Run(t, 1, func(t *testing.T, _ *mpi.Comm) {
				for _, name := range []string{"a", "b/x", "b/y", "c"} {
					t.Run(name, func(t *testing.T) { t.Logf("<%s>", name) })
				}
			})
		})
		return
	}
	for _, c := range []struct{ run, skip, want string }{
		{"Select/job/b", "", "<b/x><b/y>"},
		{"Select/job/rank_1/c", "", "<c>"},
		{"Select//a", "", "<a>"}, // the rank's level has an a in its name
		{"Select/the job/(a|[/c])|Select/other/b/x|Select/job/b/y", "", "<a><b/y><c>"},
		{"Select", "Select/job/a|Other/job/c|Select//b/x", "<b/y><c>"},
	} {
		output, passed := asUser(t, "-test.run="+c.run, "-test.skip="+c.skip)
		check.Equal(t, "passed", passed, true)
		check.Equal(t, c.run+" but not "+c.skip, strings.Join(regexp.MustCompile("<.*>").FindAllString(output, -1), ""), c.want)
	}
}

var kept []byte

func spin() {
	for start := check.CPU(); check.CPU()-start < 100*time.Millisecond; {
		kept = make([]byte, 1<<16)
	}
	<-time.After(time.Millisecond)
}

func inFirstJob(*testing.T, *mpi.Comm)  { spin() }
func inSecondJob(*testing.T, *mpi.Comm) { spin() }
func beforeJobs()                       { spin() }
func afterJobs()                        { spin() }

func TestProfilesHoldTheRanks(t *testing.T) {
	if isUser() {
		t.Run("before", func(*testing.T) { beforeJobs() })
		t.Run("jobs", func(t *testing.T) {
			mpitest.Run(t, 2, inFirstJob)
			mpitest.Run(t, 1, inSecondJob)
		})
		afterJobs()
		return
	}
	dir := t.TempDir()
	output, passed := asUser(t, "-test.run="+t.Name(), "-test.outputdir="+dir,
		"-test.cpuprofile=cpu", "-test.memprofile=mem", "-test.blockprofile=block", "-test.trace=trace")
	if !passed {
		t.Fatal(output)
	}
	functions := func(file string) string {
		return string(check.Must(exec.CommandContext(t.Context(), "go", "tool", "pprof", "-raw", filepath.Join(dir, file)).Output()))
	}
	check.Contains(t, functions("cpu"), "beforeJobs", "inFirstJob", "inSecondJob", "afterJobs")
	check.Contains(t, functions("mem.ranks"), "inFirstJob", "inSecondJob")
	check.Contains(t, functions("block.ranks"), "inFirstJob", "inSecondJob")
	check.Equal(t, "traces", len(check.Must(filepath.Glob(dir+"/trace."+t.Name()+".jobs.[12].rank[01]"))), 3)
}

func TestTempDirIsShared(t *testing.T) {
	note := filepath.Join(t.TempDir(), "note")
	t.Run("job", func(t *testing.T) {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			dirs := []string{mpitest.TempDir(t), mpitest.TempDir(t)}
			for range 2 {
				t.Run(strings.Repeat("long/", 100), func(t *testing.T) { dirs = append(dirs, mpitest.TempDir(t)) })
			}
			check.Equal(t, "directories", dirs, check.Must(mpi.BcastValue(world, dirs, 0)))
			for _, dir := range dirs {
				check.OK(t, check.Must(mpi.OpenFile(world, dir+"/file", os.O_RDWR|os.O_CREATE|os.O_EXCL, nil)).Close())
			}
			if world.Rank() == 0 {
				check.OK(t, os.WriteFile(os.Getenv("NOTE"), []byte(dirs[0]), 0o600))
			}
		}, mpitest.Env("NOTE="+note))
	})
	if dir, err := os.ReadFile(note); err == nil { // the ranks come here too, and have another note
		check.Equal(t, "removed", os.IsNotExist(check.Err(os.Stat(string(dir)))), true)
	}
}
