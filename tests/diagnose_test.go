package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/trace"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// Rank 0 waits in every way for rank 1, which gives up after a while.
func init() {
	programs["stuck"] = func(ctx context.Context, world *mpi.Comm) error {
		mesh, other := check.Must(rma.NewMesh(world)), check.Must(world.Dup())
		window := check.Must(rma.Allocate[int](world, 1))
		if world.Rank() == 1 {
			if time.Sleep(300 * time.Millisecond); os.Getenv("WEFT_WATCHDOG") == "signal" {
				check.Must(0, syscall.Kill(check.Must(launcherProcess()), syscall.SIGUSR1))
			}
			time.Sleep(1200 * time.Millisecond)
			return errors.New("given up")
		}
		for range 3 {
			go func() { _, _ = mpi.Recv(ctx, world, []int{0}, 1, 42) }()
		}
		go func() { _, _ = check.Must(mpi.Irecv(world, []int{0}, mpi.AnySource, mpi.AnyTag)).Wait(ctx) }()
		go func() { _, _ = check.Must(rma.NewReceiver[int](mesh, 1, 5)).Recv(ctx, nil) }()
		go func() { _ = check.Must(coll.NewTeam(mesh, 6, nil)).Barrier(ctx) }()
		go func() { _ = window.Fence() }()
		return other.Barrier()
	}
}

// launcherProcess returns the mpirun that a user would signal: the last ancestor before the test.
func launcherProcess() (int, error) {
	for pid := os.Getppid(); ; {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, err
		}
		var parent int
		check.Must(fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), new(string), &parent))
		if check.Must(os.Readlink(fmt.Sprintf("/proc/%d/exe", parent))) == check.Must(os.Executable()) {
			return pid, nil
		}
		pid = parent
	}
}

func TestWatchdogSaysWhatEachGoroutineWaitsFor(t *testing.T) {
	for setting, more := range map[string][]string{"200ms": nil, "signal": {"weft: rank 1: no goroutine waits"}} {
		run(t, 2, []string{"WEFT_WATCHDOG=" + setting}, program("stuck")...).fails(t, append(more,
			"weft: rank 0: waiting ", "ms in mpi.Recv (peer 1, tag 42) at /", "diagnose_test.go:35, and 2 more like it",
			"in mpi.Request.Wait (for Irecv, any tag) at", "in rma.Receiver.Recv (peer 1, channel 5) at", "in coll.Team.Barrier (team 6) at",
			"in rma.Window.Fence at", "in mpi.Comm.Barrier at")...)
	}
	run(t, 1, []string{"WEFT_WATCHDOG=soon"}, program("stuck")...).fails(t, `WEFT_WATCHDOG is "soon"`)
}

func TestTrafficIsCountedAndWaitsAreTraced(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, mesh, peer := t.Context(), check.Must(rma.NewMesh(world)), 1-world.Rank()
		s, r := check.Must(rma.NewSender[int32](mesh, peer, 0)), check.Must(rma.NewReceiver[int32](mesh, peer, 0))
		var recording bytes.Buffer
		check.OK(t, trace.Start(&recording))
		for i, n := range []int{1, 2, 20_000} {
			if buf := make([]int32, n); world.Rank() == 0 {
				time.Sleep(30 * time.Millisecond)
				check.OK(t, s.Send(ctx, buf))
				time.Sleep(30 * time.Millisecond)
				if i == 1 {
					check.Must(check.Must(mpi.Isend(world, buf, peer, 0)).Wait(ctx))
				} else {
					check.OK(t, mpi.Send(world, buf, peer, 0))
				}
			} else {
				check.OK(t, check.Err(r.Recv(ctx, buf[:0])), check.Err(mpi.Recv(ctx, world, buf, peer, 0)))
			}
		}
		trace.Stop()
		sent, received := mpi.Traffic()
		used, unused := []mpi.Stats{sent, s.Stats()}, []mpi.Stats{received, r.Stats()}
		if world.Rank() == 1 {
			used, unused = unused, used
			check.Equal(t, "it has stalled", []bool{used[0].Stalls > 0, used[1].Stalls > 0}, []bool{true, true})
			check.Contains(t, fmt.Sprintf("%q", recording.String()), "weft: mpi.Recv", "rma.Receiver.Recv (peer 0, channel 0)")
		}
		used[0].Stalls, used[1].Stalls = 0, 0
		want := mpi.Stats{Messages: 3, Bytes: 4 * 20_003}
		check.Equal(t, "counts", append(used, unused...), []mpi.Stats{want, want, {}, {}})
	})
}

func TestCommandDoctorFindsProblemsAndSaysHowToFixThem(t *testing.T) {
	command := weft(t)
	healthy := run(t, 0, nil, command, "doctor", "-json")
	healthy.succeeds(t)
	var report struct {
		Launchers []struct {
			Command, Chosen string
			SelfTest        struct{ Why, ThreadLevel string }
		}
		Libraries, Providers []string
		Problems             []struct{ What string }
		HeapProtection       string
	}
	check.OK(t, json.Unmarshal([]byte(healthy.output), &report))
	first := report.Launchers[0]
	check.Equal(t, "the report", []any{first.Command, first.SelfTest.Why, first.SelfTest.ThreadLevel, len(report.Providers) > 0, len(report.Problems), report.HeapProtection},
		[]any{launcher(), "it belongs to the launcher", "multiple", true, 0, "hooked"})
	run(t, 0, []string{"WEFT_MPI_LIB=/nowhere.so", "WEFT_OFI_PROVIDER=pigeon", "WEFT_TYPO=1"}, command, "doctor").
		fails(t, "Problem: under", "/nowhere.so", `no provider "pigeon"`, "WEFT_TYPO is set", "Fix: ")
	run(t, 0, []string{"PATH=/nowhere", "WEFT_MPIRUN="}, command, "doctor").fails(t, "there is no mpirun", "apt install mpich")
}

func TestCommandDoctorSaysWhyAnAdapterOrTheHeapIsUnusable(t *testing.T) {
	standIn := build(t, "standin.so", nil, "cc -shared -fPIC", "-Wl,--version-script=standin/versions.map",
		"standin/offers.c", "standin/endpoint.c", "standin/regions.c", "standin/operations.c", "standin/pins.c", "-lfabric")
	run(t, 1, []string{"WEFT_OFI_LIB=" + standIn, "STANDIN=efa", "STANDIN_FAULT=domain"}, weft(t), "doctor").
		succeeds(t, "efa on rdmap0s6-rdm is passed over for tcp", "fi_domain")
	run(t, 1, nil, onAdapter(t, deny(t), "filters", weft(t), "doctor")...).fails(t, "none: ", "GODEBUG=madvdontneed=0")
}
