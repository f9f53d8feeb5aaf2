package tests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

const lateRank = 2

// lateEverywhere has one of three ranks come late to each kind of call.
func lateEverywhere(ctx context.Context, world *mpi.Comm) error {
	me, one, long := world.Rank(), make([]int64, 1), make([]int64, 1<<20)
	mesh, window, part := check.Must(rma.NewMesh(world)), check.Must(rma.Allocate[int64](world, 1)), check.Must(world.Split(me%2, 0))
	team := check.Must(coll.NewTeam(mesh, 0, []int{0, 1, 2}))
	wait := func(r *mpi.Request, err error) error { return check.Err(check.Must(r, err).Wait(ctx)) }
	// between has rank 0 and the late rank do something.
	between := func(first, late func() error) func() error {
		return []func() error{first, func() error { return nil }, late}[me]
	}
	// comeLate tells by files, which leave nothing in the trace, that the others are about to make their calls.
	comeLate := func(step int) {
		mark := func(rank int) string { return fmt.Sprint(os.Getenv("WEFT_TRACE"), "/mark.", step, ".", rank) }
		if check.Must(0, os.WriteFile(mark(me), nil, 0o666)); me == lateRank {
			for check.Err(os.Stat(mark(0))) != nil || check.Err(os.Stat(mark(1))) != nil {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(40 * time.Millisecond)
		}
	}
	for i, step := range []func() error{
		between(func() error { return check.Err(mpi.Recv(ctx, world, one, mpi.AnySource, 1)) }, func() error { return mpi.Send(world, one, 0, 1) }),
		between(func() error { return mpi.Ssend(world, one, lateRank, 2) }, func() error { return check.Err(mpi.Recv(ctx, world, one, 0, 2)) }),
		between(func() error { return wait(mpi.Irecv(world, one, lateRank, 3)) }, func() error { return mpi.Send(world, one, 0, 3) }),
		between(func() error { return wait(mpi.Issend(world, long, lateRank, 4)) }, func() error { return check.Err(mpi.Recv(ctx, world, long, 0, 4)) }),
		between(func() error { return check.Err(check.Must(rma.NewReceiver[int64](mesh, lateRank, 5)).Recv(ctx, nil)) },
			func() error { return check.Must(rma.NewSender[int64](mesh, 0, 5)).Send(ctx, one) }),
		func() error { return check.Err(mpi.AllreduceOne(part, 1, mpi.Sum)) },
		func() error { return wait(world.Ibarrier()) },
		func() error { return mpi.Alltoall(world, long[:3*128], make([]int64, 3*128)) },
		func() error { return team.Barrier(ctx) },
		func() error { return window.Fence() },
		func() error { return window.Put(one, (me+1)%3, 0) },
	} {
		comeLate(i)
		check.Must(0, step())
	}
	check.Must(0, errors.Join(window.Fence(), window.Get(one, (me+1)%3, 0), window.Fence()))
	ended, end := context.WithCancel(ctx)
	if end(); check.Must(rma.NewSender[int64](mesh, 0, 6)).Send(ended, long) == nil { // which must not show in the matrix
		return errors.New("a cancelled send has succeeded")
	}
	check.Must(0, window.Close())
	comeLate(-1) // to Finalize
	return nil
}

func init() {
	programs["traced"] = lateEverywhere
	programs["traced-dying"] = func(ctx context.Context, world *mpi.Comm) error {
		for range 5000 { // which fills a few blocks
			check.Must(mpi.Sendrecv(ctx, world, []byte{1}, 1-world.Rank(), 0, []byte{0}, 1-world.Rank(), 0))
		}
		if world.Rank() == 0 {
			return check.Err(mpi.Sendrecv(ctx, world, []byte{1}, 1, 1, []byte{0}, 1, 1))
		}
		if check.Must(mpi.Recv(ctx, world, []byte{0}, 0, 1)); os.Getenv("END") == "abort" {
			mpi.Abort(3)
		}
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	programs["traced-truncating"] = func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			check.Must(0, os.Truncate(os.Getenv("WEFT_TRACE")+"/rank.1.trace", 0))
		}
		return world.Barrier()
	}
}

// withOwnClock runs each rank of a program in a time namespace, where its clock is hours from the others'.
func withOwnClock(name string) []string {
	script := `exec unshare --time --fork --monotonic $(($$ % 1000 * 3600)) "$@"`
	return append([]string{"sh", "-c", script, "sh"}, program(name)...)
}

func TestReportFindsTheLateRankWhateverTheClocks(t *testing.T) {
	for name, command := range map[string][]string{"one clock": program("traced"), "three clocks": withOwnClock("traced")} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			put(t, dir+"/rank.0.trace", "from an earlier job")
			put(t, dir+"/rank.3.trace", "from a larger job")
			run(t, 3, []string{"WEFT_TRACE=" + dir}, command...).succeeds(t)
			shown := run(t, 0, nil, weft(t), "report", dir)
			shown.succeeds(t, "waited most for rank 2", "Rank 2 computed longest", "mpi.Ssend at tests/trace_test.go:")
			if name == "three clocks" {
				shown.succeeds(t, "clocks aligned to within")
			}
			check.Contains(t, text(dir+"/report.html"), "rank 0 to rank 2: 8.00 MiB", "rank 1 to rank 0: 1.01 KiB", "rank 2 to rank 1: 1.01 KiB", "rank 1 to rank 2: 1.01 KiB")

			var timeline struct {
				TraceEvents []struct {
					Ph, Name string
					Pid      int
					Ts       float64
					Args     map[string]any
				}
			}
			check.OK(t, json.Unmarshal([]byte(text(dir+"/timeline.json")), &timeline))
			var waits, arrows []string
			for _, e := range timeline.TraceEvents {
				if e.Ts > 60e6 {
					t.Fatalf("%s is at %g s", e.Name, e.Ts/1e6)
				}
				if e.Pid == 1 && e.Args["waited for rank"] == float64(lateRank) && strings.HasSuffix(fmt.Sprint(e.Args["waited"]), " ms") {
					waits = append(waits, e.Name)
				}
				if e.Name == "receive" {
					arrows = append(arrows, fmt.Sprint(e.Args["from"], " to ", e.Args["to"], " with ", e.Args["tag"]))
				}
			}
			check.Equal(t, "arrows", arrows, []string{"2 to 0 with 1", "0 to 2 with 2", "2 to 0 with 3", "0 to 2 with 4", "2 to 0 with 5"})
			want := []string{
				"mpi.Recv", "mpi.Ssend", "mpi.Request.Wait", "mpi.Request.Wait", "rma.Receiver.Recv", "mpi.AllreduceOne", "mpi.Request.Wait",
				"mpi.Alltoall", "coll.Team.Barrier", "rma.Window.Fence", "rma.Window.Fence", "mpi.Finalize",
			}
			for _, call := range waits { // it may be late by chance too
				if len(want) > 0 && call == want[0] {
					want = want[1:]
				}
			}
			if len(want) > 0 {
				t.Errorf("rank 0's waits lack %v: %v", want, waits)
			}
		})
	}
}

func TestAJobThatDiesLeavesItsTrace(t *testing.T) {
	for _, end := range []string{"abort", "kill"} {
		dir := t.TempDir()
		run(t, 2, []string{"WEFT_TRACE=" + dir, "END=" + end}, program("traced-dying")...).fails(t)
		run(t, 0, nil, weft(t), "report", dir).succeeds(t,
			"Rank 0 ended without Finalize, in mpi.Sendrecv at tests/trace_test.go:", "Rank 1 ended without Finalize.", " 10000 ")
	}
}

func TestAJobOutlivesOneRanksTrace(t *testing.T) {
	dir := t.TempDir()
	run(t, 2, []string{"WEFT_TRACE=" + dir}, withOwnClock("traced-truncating")...).succeeds(t, "the trace ends here, and the job goes on")
	run(t, 0, nil, weft(t), "report", dir).fails(t, filepath.Join(dir, "rank.1.trace")+" is empty")
	run(t, 0, nil, weft(t), "report").fails(t, "give one directory")
	run(t, 0, []string{"WEFT_TRACE=/dev/null"}, program("hello")...).fails(t, `WEFT_TRACE is "/dev/null", which cannot be used as a directory`)
}
