package tests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

var profiledHeap []byte

// burn takes enough of the processor for several samples, and enough of the heap for one.
func burn() {
	profiledHeap = make([]byte, 16<<20)
	for start := check.CPU(); check.CPU()-start < 100*time.Millisecond; {
		for i := range 1 << 20 {
			profiledHeap[i]++
		}
	}
}

//go:noinline
func computeOnRank0() { burn() }

//go:noinline
func computeOnRank1() { burn() }

func init() {
	programs["profiled"] = func(_ context.Context, world *mpi.Comm) error {
		[]func(){computeOnRank0, computeOnRank1}[world.Rank()]()
		return os.Chdir("/")
	}
	programs["profiled-failing"] = func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return errors.New("given up")
		}
		return world.Barrier()
	}
	programs["profiled-parent"] = func(context.Context, *mpi.Comm) error {
		return exec.Command(program("hello")[0], program("hello")[1:]...).Run()
	}
	var own bytes.Buffer
	if len(os.Args) == 3 && os.Args[2] == "profiled-itself" {
		check.Must(0, pprof.StartCPUProfile(&own))
	}
	programs["profiled-itself"] = func(context.Context, *mpi.Comm) error {
		check.Must(0, mpi.Finalize())
		fmt.Println("its own profile still runs:", pprof.StartCPUProfile(&own) != nil)
		return nil
	}
}

// filesIn returns the names of the files in dir that match the pattern.
func filesIn(dir, pattern string) []string { return check.Must(fs.Glob(os.DirFS(dir), pattern)) }

func TestProfilesOfAllRanksMerge(t *testing.T) {
	dir := t.TempDir()
	put(t, dir+"/cpu.2.pprof", "from a larger job")
	put(t, dir+"/notes", "not Weft's")
	relative := check.Must(filepath.Rel(check.Must(os.Getwd()), dir))
	run(t, 2, []string{"WEFT_PROFILE=" + relative}, program("profiled")...).succeeds(t)
	check.Equal(t, "files", filesIn(dir, "*"), []string{"cpu.0.pprof", "cpu.1.pprof", "heap.0.pprof", "heap.1.pprof", "notes"})
	for _, kind := range []string{"cpu", "heap"} {
		args := append([]string{"tool", "pprof", "-top"}, check.Must(filepath.Glob(dir+"/"+kind+".*"))...)
		goTool(t, ".", nil, args...).succeeds(t, "computeOnRank0", "computeOnRank1")
	}

	run(t, 2, []string{"WEFT_PROFILE=" + dir}, program("profiled-failing")...).fails(t, "given up")
	check.Equal(t, "files after rank 1 has failed", filesIn(dir, "*"), []string{"cpu.1.pprof", "heap.1.pprof", "notes"})
}

func TestProfilesLeaveThoseOfTheProgramAndOfItsChildAlone(t *testing.T) {
	dir := t.TempDir() + "/not/yet/made"
	env := []string{"WEFT_PROFILE=" + dir}
	run(t, 1, env, program("profiled-itself")...).succeeds(t, "taking its own CPU profile", "its own profile still runs: true")
	check.Equal(t, "files", filesIn(dir, "*"), []string{"heap.0.pprof"})
	run(t, 1, env, program("profiled-parent")...).succeeds(t)
	check.Equal(t, "profiles of the parent and the child", []int{len(filesIn(dir, "*.pprof")), len(filesIn(dir, "child.*/*.pprof"))}, []int{2, 2})
}

func TestProfilesNeedADirectoryThatTakesFiles(t *testing.T) {
	for dir, cause := range map[string]string{"/dev/null": "not a directory", "/proc": "/proc/.weft"} {
		run(t, 0, []string{"WEFT_PROFILE=" + dir}, program("hello")...).
			fails(t, fmt.Sprintf("WEFT_PROFILE is %q, which cannot be used as a directory", dir), cause)
	}
}
