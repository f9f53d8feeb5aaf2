package tests

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

// stopSignals include those for which the libraries install handlers, and one that the guard would not ignore by
// itself.
var stopSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU}

func init() {
	options["signalled"], programs["signalled"] = mpi.StopOn(stopSignals...), signalled
	options["signalled-exit"] = options["signalled"]
	programs["signalled-exit"] = func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			time.Sleep(200 * time.Millisecond) // for the guard to start
			children := check.Must(filepath.Glob("/proc/self/task/*/children"))
			for _, pid := range processes(children...) {
				for _, s := range stopSignals {
					check.Must(0, syscall.Kill(pid, s.(syscall.Signal)))
				}
			}
			os.Exit(0)
		}
		return world.Barrier()
	}
}

// processes returns the process ids in the files.
func processes(files ...string) (pids []int) {
	for _, file := range files {
		for _, word := range strings.Fields(text(file)) {
			pids = append(pids, check.Must(strconv.Atoi(word)))
		}
	}
	return pids
}

// signalled has the last rank signal itself again and again from step 5 on, while all ranks move long messages.
func signalled(ctx context.Context, world *mpi.Comm) error {
	rank, size := world.Rank(), world.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size
	inter := check.Must(check.Must(world.Split(min(rank, 1), 0)).Intercomm(0, world, 1-min(rank, 1), 9))
	check.Must(rma.NewMesh(world, rma.Over(ofi.Transport())))
	waiting := make([]int, 1)
	pending := check.Must(mpi.Irecv(world, waiting, previous, 1))

	first, in := -1, make([]int, 1<<16)
	for step := 0; first < 0 || step < first+20; step++ {
		if step == 5 && rank == size-1 {
			go func() {
				for i := 0; ; i++ { // until the process exits
					check.Must(0, syscall.Kill(os.Getpid(), stopSignals[i%len(stopSignals)].(syscall.Signal)))
					time.Sleep(100 * time.Microsecond)
				}
			}()
			<-mpi.Stopping()
		}
		check.Must(mpi.Sendrecv(ctx, world, check.Sequence[int](step, len(in)), next, 0, in, previous, 0))
		if !slices.Equal(in, check.Sequence[int](step, len(in))) {
			return fmt.Errorf("the message of step %d is wrong", step)
		}
		if stop := check.Must(mpi.ShouldStop(world)); stop && first < 0 {
			first = step
		} else if !stop && first >= 0 {
			return fmt.Errorf("ShouldStop is false again at step %d", step)
		}
	}
	check.Must(0, mpi.Send(world, []int{7}, next, 1))
	check.Must(pending.Wait(ctx))
	own := false
	select {
	case <-mpi.Stopping():
		own = true
	default:
	}
	return mpi.PrintfInOrder(world, "step %d, own %t, both groups %t, got %d, context %v",
		first, own, check.Must(mpi.ShouldStop(inter)), waiting[0], ctx.Err())
}

const signalledOutput = "step 5, own false, both groups true, got 7, context <nil>\n" +
	"step 5, own false, both groups true, got 7, context <nil>\n" +
	"step 5, own true, both groups true, got 7, context <nil>\n"

func TestStopSignalToOneRankStopsAllAtOneStepAndFailsNothing(t *testing.T) {
	run(t, 3, nil, program("signalled")...).succeeds(t, signalledOutput)
}

func TestStopSignalsLeaveTheGuardStanding(t *testing.T) {
	run(t, 2, nil, program("signalled-exit")...).fails(t, "rank 1")
}

// serialCheckpoint returns what the checkpoint example prints at its end, on three ranks.
func serialCheckpoint(steps uint64) string {
	var total uint64
	for range steps {
		total += 3*2*total + 0 + 1 + 2
	}
	return fmt.Sprintf("the total after step %d is %d\n", steps, total)
}

// checkpointJob makes the command that runs a program on three ranks.
type checkpointJob func(ctx context.Context, args ...string) *exec.Cmd

// run runs the checkpoint example. If ask is not nil, it is called once the ranks are at work.
func (job checkpointJob) run(t *testing.T, ask func(*os.Process), args ...string) result {
	t.Helper()
	path := build(t, "checkpoint", nil, "go build", "../examples/checkpoint")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	cmd := job(ctx, append([]string{path}, args...)...)
	pipe := check.Must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	check.OK(t, cmd.Start())
	var output strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(pipe, &output)); lines.Scan(); {
		if ask != nil && strings.HasPrefix(lines.Text(), "starting from") {
			ask(cmd.Process)
		}
	}
	err := cmd.Wait()
	if ctx.Err() != nil {
		t.Fatalf("%v hung:\n%s", cmd, &output)
	}
	return result{output.String(), err}
}

// survives takes the checkpoint example through a kill, a request to stop, and its end.
func (job checkpointJob) survives(t *testing.T, ask func(*os.Process)) {
	t.Helper()
	file := t.TempDir() + "/state"
	job.run(t, nil, "-file", file, "-every=10", "-crash=30").fails(t)
	check.OK(t, check.Err(os.Stat(file+".new"))) // it was killed while it wrote

	r := job.run(t, ask, "-file", file, "-every=0", "-steps=1000000000000")
	r.succeeds(t, "starting from step 20\n", "stopped after step ")
	var step uint64
	_, rest, _ := strings.Cut(r.output, "stopped after step ")
	check.Must(fmt.Sscan(rest, &step))

	job.run(t, nil, "-file", file, fmt.Sprint("-steps=", step+3)).
		succeeds(t, fmt.Sprintf("starting from step %d\n", step), serialCheckpoint(step+3))
}

func TestExampleCheckpointSurvivesAKillAndStopsWhenAsked(t *testing.T) {
	job := checkpointJob(func(ctx context.Context, args ...string) *exec.Cmd {
		return check.Must(mpirun.Command(ctx, "", 3, args...))
	})
	job.survives(t, func(p *os.Process) {
		for pid := p.Pid; ; pid = processes(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))[0] {
			switch name := filepath.Base(check.Must(os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)))); name {
			case "unshare", "bash", "dash": // a script around the launcher
			case "mpiexec.hydra":
				check.OK(t, syscall.Kill(pid, syscall.SIGTERM))
				return
			default:
				check.OK(t, syscall.Kill(pid, syscall.SIGUSR2))
				return
			}
		}
	})
}

func TestExampleErrgroupReportsAnErrorBesideLongSends(t *testing.T) {
	example(t, 2, "errgroup").succeeds(t, "received 4 blocks")
	example(t, 2, "errgroup", "-fail").fails(t, "weft: rank 0: the input of block 0 is damaged")
}
