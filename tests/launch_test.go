package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// failing returns a program whose rank 1 calls fail, with a deferred Close if asked, while the others wait.
func failing(deferClose bool, fail func() error) func(context.Context, *mpi.Comm) error {
	return func(_ context.Context, world *mpi.Comm) (err error) {
		if w := check.Must(rma.Allocate[int](world, 1)); deferClose {
			defer func() { err = errors.Join(err, w.Close()) }()
		}
		if world.Rank() == 1 {
			return fail()
		}
		return world.Barrier()
	}
}

func init() {
	programs["hello"] = func(_ context.Context, world *mpi.Comm) error {
		fmt.Printf("rank %d of %d: %s in %s\n", world.Rank(), world.Size(), libmpi.Version(), libmpi.Path())
		lingering = time.Duration(world.Rank()) * 300 * time.Millisecond
		return world.Barrier()
	}
	programs["error"] = failing(false, func() error { return errors.New("the input is bad") })
	programs["wrapped"] = failing(false, func() error { return fmt.Errorf("step 3: %w", mpi.Send(mpi.Self(), []int{}, 5, 0)) })
	programs["panic"] = failing(true, func() error { panic("boom") })
	programs["goexit"] = failing(true, func() error { runtime.Goexit(); return nil })
	programs["deferred"] = func(ctx context.Context, world *mpi.Comm) error {
		time.AfterFunc(7*time.Second, func() { os.Exit(9) })
		return failing(true, func() error { return errors.New("the input is bad") })(ctx, world)
	}
	programs["polling"] = func(ctx context.Context, world *mpi.Comm) error {
		err := world.Barrier()
		ctx, cancel := context.WithTimeout(ctx, time.Duration(world.Rank())*100*time.Millisecond)
		defer cancel()
		if _, timeout := mpi.Recv(ctx, world, []int{}, mpi.AnySource, 0); !errors.Is(timeout, context.DeadlineExceeded) {
			return timeout
		}
		return err
	}
	programs["one-way"] = func(_ context.Context, world *mpi.Comm) error { return mpi.Bcast(world, []int{1}, 0) }
	programs["cores"] = func(context.Context, *mpi.Comm) error {
		return check.Err(fmt.Println(strings.Repeat("#", runtime.GOMAXPROCS(0))))
	}
	programs["spare"] = func(context.Context, *mpi.Comm) error {
		again := check.Err(mpi.Init(mpi.SpareProcessor()))
		return check.Err(fmt.Printf("%d workers on %d processors; %v\n", mpi.Workers(), runtime.GOMAXPROCS(0), again))
	}
	programs["abort"] = failing(false, func() error { mpi.Abort(7); return nil })
	programs["unmatched"] = func(_ context.Context, world *mpi.Comm) error {
		return check.Err([]*mpi.Comm{check.Must(world.Dup()), check.Must(world.Dup())}[world.Rank()].Ibarrier())
	}
	programs["slow"] = func(_ context.Context, world *mpi.Comm) error {
		err := world.Barrier()
		time.Sleep(time.Duration(world.Rank()) * 1500 * time.Millisecond)
		return err
	}
}

func TestShareCoresDividesTheHostAmongItsRanks(t *testing.T) {
	shares := func(ranks int, env ...string) (total int) {
		r := run(t, ranks, append(env, "OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none"), program("cores")...)
		r.succeeds(t)
		return strings.Count(r.output, "#")
	}
	cores := runtime.GOMAXPROCS(0)
	check.Equal(t, "the cores of 1, 2 and 3 ranks", []int{shares(0), shares(2), shares(3)}, []int{cores, max(cores, 2), max(cores, 3)})
	check.Equal(t, "with GOMAXPROCS", shares(2, "GOMAXPROCS=5"), 10)
}

func TestSpareProcessorAddsOneThatWorkersLeavesOut(t *testing.T) {
	run(t, 0, []string{"GOMAXPROCS=3"}, program("spare")...).succeeds(t, "3 workers on 4 processors", "already called")
	check.Equal(t, "the workers without the option", mpi.Workers(), runtime.GOMAXPROCS(0))
}

func TestNoLauncherMakesAJobOfOneRank(t *testing.T) {
	run(t, 0, nil, program("hello")...).succeeds(t, "rank 0 of 1", "ended")
}

func TestLaunchersOwnLibraryIsChosenAndRanksOutliveEachOther(t *testing.T) {
	r := run(t, 3, nil, program("hello")...)
	// The library lies under the prefix of the launcher, where /lib stands for /usr/lib.
	prefix := filepath.Dir(filepath.Dir(check.Must(exec.LookPath(strings.Fields(launcher())[0]))))
	r.succeeds(t, "rank 2 of 3", strings.TrimPrefix(prefix, "/usr")+"/lib")
	check.Equal(t, "ranks that went on after Run", strings.Count(r.output, "ended"), 3)
	check.Equal(t, "the library is the standard ABI's", strings.Contains(r.output, "libmpi_abi"), standardABI())
}

func TestLibraryOfAnotherLauncherIsAnErrorThatNamesBoth(t *testing.T) {
	library, names := "libmpi.so.40", []string{"MPICH's mpiexec", "the library is Open MPI"}
	hello := run(t, 1, nil, program("hello")...).output
	if strings.Contains(hello, "Open MPI") {
		library, names = "libmpich.so.12", []string{"Open MPI's mpirun", "the library is MPICH"}
	}
	r := run(t, 2, []string{"WEFT_MPI_LIB=" + library}, program("hello")...)
	r.fails(t, names...)
	check.Equal(t, "some rank ran alone", strings.Contains(r.output, "rank 0 of 1"), false)
}

func TestMissingLibraryIsAnErrorThatSaysWhatToDo(t *testing.T) {
	run(t, 0, []string{"WEFT_MPI_LIB=/nowhere/libmpi.so"}, program("hello")...).fails(t, "WEFT_MPI_LIB", "/nowhere/libmpi.so")
	run(t, 0, []string{"WEFT_MPI_LIB=libm.so.6"}, program("hello")...).fails(t, "not an MPI 3 library")

	// Files that are no libraries hide the real ones from the dynamic loader.
	dir := t.TempDir()
	hide := func(names ...string) []string {
		for _, name := range names {
			check.OK(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		return []string{"WEFT_MPI_LIB=", "LD_LIBRARY_PATH=" + dir}
	}
	run(t, 0, hide("libmpi.so", "libmpich.so"), program("hello")...).succeeds(t, "rank 0 of 1")
	run(t, 0, hide("libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"), program("hello")...).
		fails(t, "found no MPI library", "apt install", "libmpi.so.40", "libmpich.so.12")
}

func TestFailingRankEndsTheJobAndIsNamed(t *testing.T) {
	run(t, 3, nil, program("error")...).fails(t, "weft: rank 1: the input is bad")
	run(t, 2, nil, program("wrapped")...).fails(t, "weft: rank 1: step 3: Send (peer 5)")
	run(t, 3, nil, program("panic")...).fails(t, "weft: rank 1: panic: boom", "launch_test.go")
	run(t, 2, nil, program("goexit")...).fails(t, "weft: rank 1: main called runtime.Goexit")
}

func TestAbortEndsTheJobWithItsStatus(t *testing.T) {
	check.Is(t, run(t, 2, nil, program("abort")...).err, nil, "exit status 7")
}

func TestFinalizeReportsACollectiveThatCannotEnd(t *testing.T) {
	run(t, 2, []string{"WEFT_FINALIZE_TIMEOUT=200ms"}, program("unmatched")...).fails(t, "Comm.Ibarrier", "before the other ranks took part")
}

func TestDeferredCloseOnAFailingRankIsNeverSilent(t *testing.T) {
	run(t, 2, nil, program("deferred")...).fails(t, "weft: rank 1: Window.Close has waited 5s", "deferred Close")
}

func TestDeadlineEndsAStuckFinalizeAndSparesASlowRank(t *testing.T) {
	stuck := build(t, "stuck.so", nil, "cc", "-shared", "-fPIC", "peers/stuck.c")
	limit := []string{"WEFT_FINALIZE_TIMEOUT=1s"}
	run(t, 2, limit, append([]string{"env", "LD_PRELOAD=" + stuck}, program("hello")...)...).fails(t, "MPI_Finalize has not returned after 1s")
	run(t, 2, limit, program("slow")...).succeeds(t, "ended")
	run(t, 0, []string{"WEFT_FINALIZE_TIMEOUT=soon"}, program("hello")...).fails(t, "WEFT_FINALIZE_TIMEOUT", "soon")
}

// MPICH 4.0 hangs here if one rank makes progress while another is in MPI_Finalize, or has only received.
func TestFinalizeReturnsOverTCP(t *testing.T) {
	overTCP := []string{"MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "OMPI_MCA_btl=tcp,self", "WEFT_FINALIZE_TIMEOUT=10s"}
	run(t, 3, overTCP, program("polling")...).succeeds(t, "ended")
	acrossHosts(t)
	run(t, 4, []string{"WEFT_FINALIZE_TIMEOUT=10s"}, program("one-way")...).succeeds(t, "ended")
}
