package tests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

// The tests in this file hold that a job's result is the truth, where the library or the launcher would hide a failure.

func init() {
	programs["verdict"] = func(_ context.Context, world *mpi.Comm) error {
		fmt.Println("all run Weft:", opaque.Cast[p2p.Comm](world).AllWeft())
		return world.Barrier()
	}
	programs["parent"] = func(ctx context.Context, world *mpi.Comm) error {
		if hello := program("hello"); world.Rank() == 0 {
			job := check.Must(mpirun.Command(ctx, "", 3, hello...))
			job.Env = append(mpi.Environ(), "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
			for _, cmd := range []*exec.Cmd{exec.CommandContext(ctx, hello[0], hello[1:]...), job} {
				if cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr; cmd.Run() != nil {
					return fmt.Errorf("%v has failed", cmd)
				}
			}
		}
		return world.Barrier()
	}
	programs["closes early"] = func(ctx context.Context, world *mpi.Comm) error {
		c := check.Must(world.Dup())
		if world.Rank() == 0 {
			return errors.Join(c.Close(), world.Barrier())
		}
		r := check.Must(mpi.Iallreduce(c, make([]int64, 2), []int64{5, 5}, mpi.Sum))
		ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		return check.Err(r.Wait(ctx))
	}
	for _, status := range []int{0, 3} {
		programs[fmt.Sprint("exit ", status)] = failing(false, func() error { os.Exit(status); return nil })
	}
}

func TestVerdictOnWhetherAllRunWeftIsTheSameOnEveryRank(t *testing.T) {
	goRanks, c := program("verdict"), buildC(t, "peers/barrier.c")
	verdicts := func(ranks int, args ...string) []int {
		r := run(t, ranks, nil, args...)
		r.succeeds(t)
		return []int{strings.Count(r.output, "Weft: true"), strings.Count(r.output, "Weft: false")}
	}
	check.Equal(t, "with two commands", verdicts(1, slices.Concat(goRanks, []string{":", "-n", "2", "env"}, goRanks)...), []int{3, 0})
	check.Equal(t, "with C first", verdicts(1, slices.Concat([]string{c, ":", "-n", "3"}, goRanks)...), []int{0, 3})
	acrossHosts(t)
	check.Equal(t, "across hosts", verdicts(4, goRanks...), []int{4, 0})
	// MPICH 4.0 may hang in the MPI_Finalize of such a job, which the timeout then ends.
	r := run(t, 3, []string{"WEFT_FINALIZE_TIMEOUT=2s"}, slices.Concat(goRanks, []string{":", "-n", "1", c})...)
	check.Equal(t, "across hosts, with C last", strings.Count(r.output, "Weft: false"), 3)
}

func TestChildOfARankIsAJobOfItsOwn(t *testing.T) {
	run(t, 2, nil, program("parent")...).succeeds(t, "rank 0 of 1", "rank 2 of 3")
}

func TestExitWithoutFinalizingFailsTheJob(t *testing.T) {
	r := run(t, 2, nil, program("exit 0")...)
	r.fails(t, "without", "rank 1")
	check.Is(t, run(t, 2, nil, program("exit 3")...).err, nil, "exit status 3")
}

func TestCloseDoesNotCompleteAnotherRanksCollective(t *testing.T) {
	run(t, 2, nil, program("closes early")...).fails(t, "rank 1: Iallreduce: context deadline exceeded")
}

// everyWriteFails writes 4 MiB from each rank in every form, and wants the cause from each.
func everyWriteFails(t *testing.T, world *mpi.Comm, name string, cause error) {
	const side = 2048
	data, me := bytes.Repeat([]byte{7}, side*side), world.Rank()
	box := mpi.Subarray([]int{side, world.Size() * side}, []int{0, me * side}, []int{side, side})
	for form := range 4 {
		write, view, offset := mpi.WriteAt[byte], box, 0
		if form&1 != 0 {
			write = mpi.WriteAtAll[byte]
		}
		if form&2 != 0 {
			view, offset = mpi.View{}, me*len(data)
		}
		f := check.Must(mpi.OpenFile(world, name, os.O_CREATE|os.O_RDWR|os.O_TRUNC, nil))
		check.OK(t, mpi.SetView[byte](f, 0, view))
		check.Is(t, check.Err(write(f, data, mpi.View{}, int64(offset))), cause, "WriteAt", name)
		check.OK(t, f.Close())
	}
}

func TestWriteToAFullDiskFails(t *testing.T) {
	withSmallDisk(t, "/mnt", "1m")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		everyWriteFails(t, world, "/mnt/file", syscall.ENOSPC)

		f := check.Must(mpi.OpenFile(world, "/mnt/file", os.O_RDWR|os.O_TRUNC, nil))
		n, err := mpi.WriteAtAll(f, make([]byte, []int{100, 0, 2 << 20}[world.Rank()]), mpi.View{}, int64(100*world.Rank()))
		check.Is(t, err, syscall.ENOSPC)
		check.Equal(t, "the count when one rank's part does not fit", n, 0)
		check.OK(t, check.Err(f.WriteAt([]byte("four"), int64(world.Rank())<<30)), f.Sync(), f.Close()) // a sparse file still fits
	})
}

func TestWriteBeyondALimitFails(t *testing.T) {
	dir := t.TempDir()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		dir := check.Must(mpi.BcastValue(world, dir, 0))
		everyWriteFails(t, world, dir+"/quota", syscall.EDQUOT)
		check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		everyWriteFails(t, world, dir+"/long", syscall.EFBIG)

		f := check.Must(mpi.OpenFile(world, dir+"/cut", os.O_CREATE|os.O_RDWR, nil))
		check.OK(t, check.Err(f.WriteAt([]byte("data"), int64(4*world.Rank()))), world.Barrier(), os.Truncate(dir+"/cut", 5), world.Barrier())
		check.Is(t, f.Close(), nil, "the file has 5 bytes, and was written up to 8")
	}, withFaults(t))
}

// withFaults preloads peers/faulty.c into the ranks.
func withFaults(t *testing.T) mpitest.Option {
	if os.Getenv("WEFT_MPITEST_CALL") != "" {
		return mpitest.Env()
	}
	return mpitest.Env("LD_PRELOAD=" + buildMPI(t, "mpicc", "faulty.so", "-shared", "-fPIC", "peers/faulty.c"))
}

func TestWindowWithSeparateMemoryIsMadeInSoftware(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := check.Must(rma.Allocate[int](world, 1))
		check.OK(t, w.Fence(), w.Put([]int{5}, 1-world.Rank(), 0), w.Fence())
		check.Equal(t, "what was put", w.Local(), []int{5})
		check.Is(t, check.Err(rma.AllocateShared[int](world, 1)), errors.ErrUnsupported, "MPI_WIN_SEPARATE")
		check.Is(t, check.Err(rma.Allocate[int](world, 1, rma.Foreign(1))), errors.ErrUnsupported, "MPI_WIN_SEPARATE")
	}, withFaults(t), mpitest.Timeout(20*time.Second))
}
