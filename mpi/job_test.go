package mpi_test

import (
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestFinalizeOnAnotherGoroutineEndsWhatWasLeaked(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.Is(t, check.Err(mpi.Init()), nil, "already")
		c, peer := check.Must(world.Dup()), 1-world.Rank()
		crowd(t, c)
		leaked := check.Must(mpi.Irecv(world, []int{0}, peer, 0))
		waiting := check.Blocks(t, func() error { return check.Err(mpi.Recv(t.Context(), c, []int{0}, peer, 0)) })
		for _, n := range []int{eager, rendezvous} { // never received
			check.Must(mpi.Isend(world, make([]int32, n), peer, 1))
			check.Must(mpi.Isend(world, make([]int32, n), world.Rank(), 1))
		}

		check.Go(t, 1, func(int) error {
			runtime.LockOSThread()
			return mpi.Finalize()
		})()
		runtime.GC()
		runtime.GC()
		for _, err := range []error{
			waiting(), check.Err(leaked.Wait(t.Context())), mpi.Send(world, []int{0}, peer, 0), c.Barrier(), mpi.Finalize(),
		} {
			check.Is(t, err, mpi.ErrClosed)
		}
		check.OK(t, c.Close(), leaked.Cancel())
		check.Is(t, check.Err(mpi.Init()), nil, "finalized")
	})
}

func TestSendThatNobodyWaitedForIsDelivered(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := check.Sequence[int32](world.Rank(), rendezvous)
		if world.Rank() == 0 {
			check.Must(mpi.Isend(world, buf, 1, 0))
			return
		}
		time.Sleep(1500 * time.Millisecond) // rank 0 is in Finalize
		check.Must(mpi.Recv(t.Context(), world, buf, 0, 0))
		check.Equal(t, "payload", buf, check.Sequence[int32](0, rendezvous))
	})
}

func TestAboutAndHost(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		about := check.Must(mpi.About())
		check.Equal(t, about.Library+" names a library", regexp.MustCompile("MPI|MVAPICH").MatchString(about.Library), true)
		check.Contains(t, check.Must(os.Hostname()), about.ProcessorName)
		check.Equal(t, "the standard is 3.1 or later", about.Version*10+about.Subversion >= 31, true)
		check.Equal(t, "thread level", about.ThreadLevel, mpi.ThreadMultiple)
		check.OK(t, check.Err(os.Stat(about.Path)), mpi.Send(world, []int{}, mpi.ProcNull, about.MaxTag))
		check.Is(t, mpi.Send(world, []int{}, 0, about.MaxTag+1), mpi.ErrInvalid)
		rank, size, err := mpi.Host()
		host := check.Must(world.SplitShared())
		ranks := check.Must(mpi.AllgatherValue(host, rank))
		check.Equal(t, "Host", []any{slices.Sorted(slices.Values(ranks)), size, err}, []any{check.Sequence[int](0, host.Size()), host.Size(), nil})
		check.OK(t, mpi.Finalize())
		check.Is(t, check.Err(mpi.About()), mpi.ErrClosed)
	})
}

func TestGoKeepsItsSignals(t *testing.T) {
	body := func(t *testing.T, _ *mpi.Comm) {
		recovered := func(f func()) (err error) {
			defer func() { err, _ = recover().(error) }()
			f()
			return nil
		}
		var missing *[1]int
		zero := len(os.Getenv("NO_SUCH_VARIABLE"))
		check.Is(t, recovered(func() { missing[zero] = 1 }), nil, "nil pointer")
		check.Is(t, recovered(func() { zero = 1 / zero }), nil, "divide by zero")
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, sig)
			check.OK(t, syscall.Kill(os.Getpid(), sig))
			check.Equal(t, "signal", <-caught, os.Signal(sig))
		}
	}
	mpitest.Run(t, 2, body)
	// Told to, the libraries do install their handlers.
	mpitest.Run(t, 2, body, mpitest.Env("UCX_ERROR_SIGNALS=SIGSEGV,SIGFPE", "UCX_DEBUG_SIGNO=SIGHUP", "OMPI_MCA_opal_signal=8,11"))
}

func TestTransfersSurviveCollectionAndProfiling(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.OK(t, pprof.StartCPUProfile(io.Discard))
		defer pprof.StopCPUProfile()
		go func() {
			for t.Context().Err() == nil {
				runtime.GC()
			}
		}()
		peer := 1 - world.Rank()
		for round := range 60 {
			n := 1 << (round % 20)
			got, sent := make([]int32, n), check.Must(mpi.Isend(world, check.Sequence[int32](round, n), peer, 0))
			check.OK(t, check.Err(mpi.Recv(t.Context(), world, got, peer, 0)), check.Err(sent.Wait(t.Context())))
			check.OK(t, mpi.Allreduce(world, got, got, mpi.Max))
			if !slices.Equal(got, check.Sequence[int32](round, n)) {
				t.Fatalf("round %d has the wrong payload", round)
			}
		}
	})
}
