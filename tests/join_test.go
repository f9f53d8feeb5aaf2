package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

var threadLevels = []string{"single", "funneled", "serialized", "multiple"}

func TestJoiningAProgramThatOwnsMPI(t *testing.T) {
	guest := buildCgo(t, "guest", "./peers/guest")
	for level, otherThread := range map[string]string{"funneled": "true", "serialized": "false", "multiple": "false"} {
		t.Run(level, func(t *testing.T) {
			run(t, 2, nil, guest, level).succeeds(t, "level granted: true", "error handler kept: true", "messages: 65535 [5] 7",
				"requests: [6] [2] 8", "progress: 65536 65535 [9]", "after a close: [223]",
				"null: true", "from another thread: "+otherThread, "window: 3", "closed after the host: true true")
		})
	}
}

func TestCProgramCallsGoAtEveryThreadLevel(t *testing.T) {
	for mode, library := range map[string]string{"c-archive": "guest.a", "c-shared": "guest.so"} {
		library = buildCgo(t, library, "-buildmode="+mode, "../examples/c/guest")
		host := buildMPI(t, "mpicc", mode, "-I"+buildDir, "../examples/c/host.c", library)
		for level, name := range threadLevels {
			t.Run(mode+"/"+name, func(t *testing.T) {
				run(t, 3, nil, host, name).succeeds(t, fmt.Sprint("thread level ", level), "rank 0: 1 10", "rank 1: 1 10", "rank 2: 1 10")
			})
		}
	}
}

func TestGoHandsACommunicatorToC(t *testing.T) {
	run(t, 4, nil, buildCgo(t, "caller", "../examples/c/caller")).succeeds(t, "rank 0: its half adds up to 2", "rank 3: its half adds up to 4")
}

func TestFortranHandlesGoBothWays(t *testing.T) {
	library := build(t, "fortran.a", nil, "go build -buildmode=c-archive", "../examples/fortran/guest")
	host := buildMPI(t, "mpif90", "fortran", "../examples/fortran/host.f90", library)
	for _, level := range threadLevels {
		run(t, 3, nil, host, level).succeeds(t, "rank 0 has place 2 behind rank 2", "rank 2 has place 0 behind rank 2")
	}
}

func TestHandleBeforeAnyMPIIsAnError(t *testing.T) {
	check.Is(t, check.Err(mpi.FromFortran(0)), nil, "FromFortran", "no MPI library")
}

// The other half of this program is peers/ranks.py.
func init() {
	programs["python"] = func(ctx context.Context, world *mpi.Comm) error {
		me, size := world.Rank(), world.Size()
		next, prev := (me+1)%size, (me+size-1)%size
		column := make([]float64, 3)
		check.Must(mpi.Sendrecv(ctx, world, slices.Repeat([]float64{float64(me)}, 3), next, 1, column, prev, 1))
		check.Must(0, errors.Join(world.SetCodec(mpi.JSON{}), mpi.SendValue(world, map[string]int{"from": me}, next, 2)))
		note, _, err := mpi.RecvValue[map[string]int](ctx, world, prev, 2)

		sum, ranks := []int32{int32(me + 1)}, make([]int32, size)
		check.Must(0, errors.Join(err, mpi.Allreduce(world, sum, sum, mpi.Sum), mpi.Allgather(world, ranks, []int32{int32(me)})))
		best := check.Must(mpi.AllreduceOne(world, mpi.Loc[float64]{Value: float64(me % 3), Index: int32(me)}, mpi.MaxLoc))
		word := []byte("go  ")
		check.Must(check.Must(mpi.Ibcast(world, word, 1)).Wait(ctx))

		w := check.Must(rma.Allocate[int](world, 2, rma.Foreign(2)))
		check.Must(0, errors.Join(w.Fence(), w.Put([]int{10 + me}, next, 0), w.Accumulate([]int{me}, next, 1, mpi.Sum), w.Fence()))
		fmt.Printf("go %d: %v %v %v %v %v %s %v\n", me, column, note["from"], sum, ranks, best.Index, word, w.Local())
		return w.Close()
	}
}

func TestGoRanksBesideMpi4py(t *testing.T) {
	python := strings.Fields(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"))
	theirs := run(t, 0, nil, append(python, "peers/ranks.py", "version")...)
	theirs.succeeds(t)
	ours := run(t, 1, nil, program("hello")...).output
	if os.Getenv("PYTHON") == "" && strings.Contains(ours, "MPICH") && strings.Contains(theirs.output, "Open MPI") {
		t.Skipf("%s runs only under Open MPI; make test-conda runs this under MPICH", strings.TrimSpace(theirs.output))
	}
	goRank, pyRanks := program("python"), slices.Concat([]string{":", "-n", "2"}, python, []string{"peers/ranks.py", ":", "-n", "1"})
	run(t, 1, nil, slices.Concat(goRank, pyRanks, goRank)...).succeeds(t,
		"go 0: [3 3 3] 3 [10] [0 1 2 3] 2 py 1 [13 3]", "py 1: [0.0, 0.0, 0.0] 0 [10] [0, 1, 2, 3] 2 py 1 [10, 0]",
		"py 2: [1.0, 1.0, 1.0] 1 [10] [0, 1, 2, 3] 2 py 1 [11, 1]", "go 3: [2 2 2] 2 [10] [0 1 2 3] 2 py 1 [12 2]")
}
