package mpitest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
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

func fatalBeforeDeferredBarrier(t *testing.T, world *mpi.Comm) {
	t.Run("case", func(t *testing.T) {
		defer func() { _ = world.Barrier() }()
		onRank1(func(t *testing.T) { t.Fatal("the sum is off") })(t, world)
	})
}

func twoFailures(t *testing.T, world *mpi.Comm) {
	if world.Rank() == 1 {
		t.Run("a", func(t *testing.T) { t.Error("the first") })
		time.Sleep(300 * time.Millisecond)
	}
	check.OK(t, world.Barrier())
	t.Run("b", func(t *testing.T) { t.Error("the second") })
}

func failAndChatter(t *testing.T) {
	t.Error("the sum is off")
	for range time.Tick(100 * time.Millisecond) {
		t.Log("trying again")
	}
}

// wrongType receives a float64 as an int, twice, which MPI lets pass.
func wrongType(t *testing.T, world *mpi.Comm) {
	for range 2 {
		if world.Rank() == 0 {
			check.OK(t, mpi.Send(world, []float64{1}, 1, 0))
		} else if _, err := mpi.Recv(t.Context(), world, []int{0}, 0, 0); err != nil {
			t.Fatal(err)
		}
	}
}

// unreceived makes a mistake that no call can return.
func unreceived(t *testing.T, world *mpi.Comm) {
	if world.Rank() == 0 {
		check.OK(t, mpi.Send(world, []int{1}, 1, 7))
	}
}

func wrongTypeThenHung(t *testing.T, world *mpi.Comm) {
	wrongType(t, world)
	time.Sleep(time.Hour)
}

var (
	short  = []mpitest.Option{mpitest.Timeout(time.Second)}
	strict = []mpitest.Option{mpitest.Check()}
)

const (
	ended = "mpitest ended the job"
	found = "check mode found"
	stack = "testing.tRunner("
)

var outcomes = []struct {
	name   string
	body   func(*testing.T, *mpi.Comm)
	opts   []mpitest.Option
	mode   string // the user's WEFT_CHECK
	slow   bool
	passes bool
	want   []string // in this order; stacks must not show unless they are listed
}{
	{name: "fatal", body: onRank1(func(t *testing.T) { t.Fatal("the sum is off") }), want: []string{"rank 1 failed", "mpitest_test.go", "the sum is off"}},
	{name: "subtest", body: barrierAfterFatal, want: []string{"rank 1 failed", "/subtest/case:", "the sum is off", ended, "rank 0 was stopped", "bystander"}},
	{name: "nested", body: onRank1(nested((*testing.T).FailNow)), want: []string{"rank 1 failed", "/nested/outer/inner", ended}},
	{name: "deferred", body: fatalBeforeDeferredBarrier, want: []string{"rank 1 failed", "the sum is off", ended}},
	{name: "errors", body: twoFailures, want: []string{"rank 1 failed", "the first", "the second", "rank 0 failed", "the second"}},
	{name: "chatter", body: onRank1(failAndChatter), slow: true, want: []string{"the sum is off", "trying again", ended}},
	{name: "panic", body: onRank1(nested(func(*testing.T) { panic("boom") })), want: []string{"rank 1 ", "panic: boom", stack}},
	{name: "exit", body: onRank1(func(*testing.T) { os.Exit(3) }), want: []string{"rank 1 did not finish", "exit status"}},
	{name: "hang", body: wrongTypeThenHung, opts: short, want: []string{found, "rank 0 hung", "still running after 1s", stack, "rank 1 hung", stack}},
	{name: "skip", body: func(t *testing.T, _ *mpi.Comm) { t.Skip("not today") }, passes: true, want: []string{"not today", "every rank skipped"}},
	{name: "log", body: func(t *testing.T, _ *mpi.Comm) { t.Log("noted") }, opts: strict, passes: true, want: []string{"rank 0 passed", "noted", "rank 1 passed"}},
	{name: "advice", body: wrongType, passes: true, want: []string{found, "float64", "mpitest_test.go"}},
	{name: "strict", body: wrongType, opts: strict, want: []string{"rank 1 failed", "float64", "mpitest_test.go"}},
	{name: "warning", body: unreceived, opts: strict, want: []string{found, "never received"}},
	{name: "deadlock", body: waitForever, opts: strict, want: []string{found, "deadlock", "mpitest_test.go"}},
	{name: "off", body: wrongType, mode: "off", passes: true},
	{name: "strict but off", body: wrongType, opts: strict, mode: "off", passes: true},
}

func isUser() bool { return os.Getenv("AS_USER") != "" }

// asUser runs this binary with the given WEFT_CHECK and flags, to read its report.
func asUser(t *testing.T, mode string, flags ...string) (output string, passed bool) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(flags, "-test.v")...)
	cmd.Env = append(os.Environ(), "AS_USER=1", "WEFT_CHECK="+mode)
	text, err := cmd.CombinedOutput()
	return string(text), err == nil
}

func TestOutcomesAreReportedByRank(t *testing.T) {
	var wg sync.WaitGroup // the jobs mostly wait, so more run at once than t.Parallel would allow
	defer wg.Wait()
	slots := make(chan bool, 4)
	for _, o := range outcomes {
		if isUser() {
			t.Run(o.name, func(t *testing.T) { mpitest.Run(t, 2, o.body, o.opts...) })
			continue
		}
		if o.slow && testing.Short() {
			continue
		}
		wg.Add(1)
		go func() {
			defer wg.Done()
			slots <- true
			defer func() { <-slots }()
			t.Run(o.name, func(t *testing.T) {
				output, passed := asUser(t, o.mode, "-test.run=^"+t.Name()+"$")
				check.Equal(t, "passed", passed, o.passes)
				rest := output
				for _, phrase := range o.want {
					check.Contains(t, rest, phrase)
					_, rest, _ = strings.Cut(rest, phrase)
				}
				check.Equal(t, "has stacks", strings.Contains(output, stack), slices.Contains(o.want, stack))
				if o.passes { // a failure may be followed by a deadlock
					check.Equal(t, "findings", strings.Count(output, found), strings.Count(fmt.Sprint(o.want), found))
				}
				if t.Failed() {
					t.Log(output)
				}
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
		output, passed := asUser(t, "", "-test.run="+c.run, "-test.skip="+c.skip)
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
	if testing.Short() {
		t.Skip("go tool pprof takes seconds")
	}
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
	output, passed := asUser(t, "", "-test.run="+t.Name(), "-test.outputdir="+dir,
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
	var left []byte
	t.Run("job", func(t *testing.T) {
		outer := mpitest.TempDir(t)
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			dirs := []string{mpitest.TempDir(t), mpitest.TempDir(t), outer}
			for range 2 {
				t.Run(strings.Repeat("long/", 100), func(t *testing.T) { dirs = append(dirs, mpitest.TempDir(t)) })
			}
			check.Equal(t, "directories", dirs, check.Must(mpi.BcastValue(world, dirs, 0)))
			for _, dir := range dirs { // O_EXCL fails if two are the same
				check.OK(t, check.Must(mpi.OpenFile(world, dir+"/file", os.O_RDWR|os.O_CREATE|os.O_EXCL, nil)).Close())
			}
			if world.Rank() == 0 {
				check.OK(t, os.WriteFile(outer+"/note", []byte(strings.Join(dirs, "\n")), 0o600))
			}
		})
		left = check.Must(os.ReadFile(outer + "/note"))
	})
	for dir := range strings.Lines(string(left)) {
		check.Equal(t, dir+" is removed", os.IsNotExist(check.Err(os.Stat(strings.TrimSpace(dir)))), true)
	}
}

func TestTheExamplePasses(t *testing.T) { testRanksShareADirectory(t) }
