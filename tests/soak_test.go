package tests

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// The fault suite. Each job must end within the 30 s that run allows, and SOAK, which is how long those that survive go on.

var soakTime = check.Must(time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "500ms")))

// churn moves checked data between two ranks in every way, while rank 1 runs harm once the first round is over.
func churn(harm func()) func(context.Context, *mpi.Comm) error {
	return func(ctx context.Context, world *mpi.Comm) error {
		const most = 100_000
		mesh, peer := check.Must(rma.NewMesh(world)), 1-world.Rank()
		s, r := check.Must(rma.NewSender[int32](mesh, peer, 0)), check.Must(rma.NewReceiver[int32](mesh, peer, 0))
		team, window := check.Must(coll.NewTeam(mesh, 0, nil)), check.Must(rma.Allocate[int32](world, most, rma.Software()))
		harmed, end := make(chan struct{}), time.Now().Add(soakTime)
		for round, over := 0, []bool{false}; !over[0]; round++ {
			if round == 1 {
				go func() {
					defer close(harmed)
					if world.Rank() == 1 {
						harm()
					}
				}()
			}
			n := 1 + round*7919%most
			out, got, sum := check.Sequence[int32](round, n), make([]int32, n), make([]int32, n)
			sent := make(chan error, 1)
			go func() { sent <- errors.Join(mpi.Send(world, out, peer, 0), s.Send(ctx, out)) }()
			select {
			case <-harmed:
				over[0] = time.Now().After(end)
			default:
			}
			var streamed []int32
			for _, step := range []func() error{
				func() error { return coll.Allreduce(ctx, team, sum, out, mpi.Max) },
				func() error { return errors.Join(window.Fence(), window.Put(out, peer, 0), window.Fence()) },
				func() error { return check.Err(mpi.Recv(ctx, world, got, peer, 0)) },
				func() (err error) { streamed, err = r.Recv(ctx, nil); return err },
				func() error { return <-sent },
				func() error { return coll.Allreduce(ctx, team, over, over, mpi.And) },
			} {
				if err := step(); err != nil {
					return err
				}
			}
			if slices.ContainsFunc([][]int32{got, streamed, sum, window.Local()[:n]}, func(b []int32) bool { return !slices.Equal(b, out) }) {
				return fmt.Errorf("WRONG DATA in round %d", round)
			}
		}
		return nil
	}
}

func shell(script string) {
	check.Must(exec.CommandContext(context.Background(), "sh", "-c", script).Output())
}

func init() {
	programs["soak killed"] = churn(func() { shell(fmt.Sprint("kill -KILL ", os.Getpid())) })
	programs["soak stopped"] = churn(func() {
		shell(fmt.Sprintf("for i in 1 2 3; do kill -STOP %d; sleep 0.2; kill -CONT %[1]d; sleep 0.05; done", os.Getpid()))
	})
	programs["soak cut"] = churn(func() {
		if onMadeHost() {
			shell("nft 'table ip test { chain in { type filter hook input priority 0; ip saddr 10.9.0.1 drop; }; }' && sleep 0.5 && nft delete table ip test")
		}
	})
	programs["soak noisy"] = func(ctx context.Context, world *mpi.Comm) error {
		runtime.SetCPUProfileRate(2000)
		check.Must(0, pprof.StartCPUProfile(io.Discard))
		go func() {
			for ctx.Err() == nil {
				runtime.GC()
			}
		}()
		return churn(func() {})(ctx, world)
	}
	programs["soak descriptors"] = func(ctx context.Context, world *mpi.Comm) error {
		return churnAfter(ctx, world, func() (undo func()) {
			var limit syscall.Rlimit
			check.Must(0, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
			check.Must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}))
			return func() { check.Must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
		})
	}
	programs["soak full"] = func(ctx context.Context, world *mpi.Comm) error {
		return churnAfter(ctx, world, func() (undo func()) {
			file := check.Must(os.CreateTemp("/dev/shm", "filler"))
			check.Must(0, os.Remove(file.Name()))
			_, _ = file.Write(make([]byte, 65<<20)) // as much as fits
			return func() { check.Must(0, file.Close()) }
		})
	}
}

// churnAfter tries to open things while rank 1 has used something up, prints what has failed, and then goes on without that want.
func churnAfter(ctx context.Context, world *mpi.Comm, exhaust func() (undo func())) error {
	mesh := check.Must(rma.NewMesh(world))
	check.Must(0, errors.Join(check.Must(rma.NewMesh(world)).Close(), world.Barrier()))
	undo := func() {}
	if world.Rank() == 1 {
		undo = exhaust()
	}
	check.Must(0, world.Barrier())
	fmt.Printf("rank %d: %v\n", world.Rank(), errors.Join(
		check.Err(rma.NewMesh(world)), check.Err(rma.NewSender[int](mesh, 1-world.Rank(), 0)), check.Err(coll.NewTeam(mesh, 0, nil))))
	check.Must(0, world.Barrier())
	undo()
	check.Must(0, world.Barrier())
	return churn(func() {})(ctx, world)
}

// soak runs a program, and checks that it has left no process and no file of Weft's.
func soak(t *testing.T, name string, env ...string) result {
	t.Helper()
	r := run(t, 2, env, program("soak "+name)...)
	left := func() (paths []string) {
		for _, path := range check.Must(filepath.Glob("/proc/[0-9]*/cmdline")) {
			if line, _ := os.ReadFile(path); bytes.HasPrefix(line, []byte(strings.Join(program("soak "+name), "\x00"))) {
				paths = append(paths, path)
			}
		}
		return append(paths, check.Must(filepath.Glob("/dev/shm/weft*"))...)
	}
	for tries := 0; len(left()) > 0 && tries < 100; tries++ {
		time.Sleep(20 * time.Millisecond)
	}
	check.Equal(t, "what is left", left(), nil)
	check.Equal(t, "wrong data", strings.Contains(r.output, "WRONG DATA"), false)
	return r
}

func TestSoakOnOneHost(t *testing.T) {
	for _, memory := range []string{"WEFT_SHARED_MEMORY=on", "WEFT_SHARED_MEMORY=off"} {
		soak(t, "killed", memory).fails(t, "signal 9")
		soak(t, "stopped", memory).succeeds(t, "ended")
		soak(t, "noisy", memory).succeeds(t, "ended")
	}
	soak(t, "descriptors").succeeds(t, "rank 0: weft: rank 0: NewMesh: on rank 1: ", "too many open files", "ended")
}

func TestSoakWithSharedMemoryFull(t *testing.T) {
	withSmallDisk(t, "/dev/shm", "64m")
	soak(t, "full").succeeds(t, "NewMesh: out of shared memory", "NewSender", "NewTeam: out of shared memory", "--shm-size", "ended")
}

// TestHostsPartitionFailsEveryWait has a cut that lasts.
func TestSoakWithALinkCutAndMended(t *testing.T) {
	acrossHosts(t)
	soak(t, "cut").succeeds(t, "ended")
}

func TestSoakMemoryStaysFlatOverTenMillionMessages(t *testing.T) {
	resident := func() int {
		check.Heap()
		return check.Must(strconv.Atoi(strings.Fields(text("/proc/self/statm"))[1])) * os.Getpagesize()
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, way := range []string{"on", "off", "mpi"} {
			t.Setenv("WEFT_SHARED_MEMORY", map[bool]string{true: "off", false: "on"}[way == "off"])
			ctx, mesh, peer, total := t.Context(), check.Must(rma.NewMesh(world)), 1-world.Rank(), 10_000_000
			s, r := check.Must(rma.NewSender[int](mesh, peer, 0)), check.Must(rma.NewReceiver[int](mesh, peer, 0))
			if way == "mpi" && os.Getenv("SOAK") == "" {
				total /= 10
			}
			before, buf := 0, []int{0}
			for i := range total {
				var err error
				switch buf[0] = i * peer; {
				case way == "mpi" && world.Rank() == 0:
					err = mpi.Send(world, buf, peer, 0)
				case way == "mpi":
					_, err = mpi.Recv(ctx, world, buf, peer, 0)
				case world.Rank() == 0:
					err = s.Send(ctx, buf)
				default:
					_, err = r.Recv(ctx, buf[:0])
				}
				if way == "mpi" && i%1000 == 0 { // MPI itself would queue without limit
					err = errors.Join(err, world.Barrier())
				}
				if err != nil || buf[0] != i {
					t.Fatalf("message %d is %d: %v", i, buf[0], err)
				}
				if i == total/10 {
					before = resident()
				}
			}
			if grown := resident() - before; grown > 2<<20 {
				t.Errorf("%s: the process has grown by %d bytes", way, grown)
			}
		}
	}, mpitest.Timeout(2*time.Minute))
}
