package tests

import (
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
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
	"github.com/weft-hpc/weft/rma/mailbox"
)

func init() {
	programs["outlive-messages"] = outliveMessages
	programs["outlive-mesh"] = outliveMesh
	programs["outlive-pool"] = outlivePool
	programs["outlive-abort"] = func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return errors.New("giving up")
		}
		time.Sleep(time.Minute)
		return nil
	}
}

func die() {
	check.Must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

const victim = 2

// lost checks that err says that the victim has died.
func lost(what string, err error) error {
	if named := new(mpi.Error); !errors.Is(err, mpi.ErrPeerLost) || !errors.As(err, &named) || named.Peer != victim || !strings.Contains(err.Error(), "has died") {
		return fmt.Errorf("%s gives %v, and not the death of rank %d", what, err, victim) //nolint:errorlint // it may be nil
	}
	return nil
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, want %v", what, got, want)
	}
	return nil
}

// outliveMessages kills rank 2 of 4 while the others wait for it in every way.
func outliveMessages(ctx context.Context, world *mpi.Comm) error {
	crowded, rank := check.Must(world.Dup()), world.Rank()
	repeated := check.Must(world.CollectiveInit(func() (*mpi.Request, error) { return mpi.Iallreduce(world, []int{0}, []int{1}, mpi.Sum) }))
	var waits []*mpi.Request
	if rank != victim {
		waits = append(waits, check.Must(repeated.Start()))
		for tag := range 100 { // so many that Go matches them
			waits = append(waits, check.Must(mpi.Irecv(crowded, []int{0}, victim, tag)))
		}
		waits = append(waits,
			check.Must(mpi.Irecv(world, []int{0}, victim, 0)), check.Must(mpi.Irecv(world, []int{0}, mpi.AnySource, 1)),
			check.Must(mpi.IrecvAppend(world, new([]int), victim, 2)), check.Must(mpi.Issend(world, []int{0}, victim, 3)),
			check.Must(mpi.Isend(world, make([]int, 1<<18), victim, 4)), check.Must(mpi.Iallreduce(crowded, []int{0}, []int{1}, mpi.Sum)))
	}
	if check.Must(0, world.Barrier()); rank == victim {
		time.Sleep(300 * time.Millisecond) // so that all have left the barrier
		die()
	}
	errs := []error{lost("Barrier", world.Barrier())}
	for i, r := range waits {
		errs = append(errs, lost(fmt.Sprint("request ", i), check.Err(r.Wait(ctx))))
	}
	errs = append(errs,
		lost("Send", mpi.Send(world, []int{0}, victim, 0)),
		lost("Recv", check.Err(mpi.Recv(ctx, world, []int{0}, victim, 0))),
		lost("Probe", check.Err(mpi.Probe[int](ctx, world, victim, 0))),
		lost("Allgatherv", mpi.Allgatherv(world, make([]int, 4), mpi.Blocks{Counts: []int{1, 1, 1, 1}}, []int{1})),
		lost("AllgatherValue", check.Err(mpi.AllgatherValue(world, "text"))),
		lost("Alltoall", mpi.Alltoall(world, make([]int, 4), make([]int, 4))),
		lost("Dup", check.Err(world.Dup())),
		lost("NewMesh", check.Err(rma.NewMesh(world))),
		lost("Agree", check.Err(world.Agree(true))),
		expect("Failed", fmt.Sprint(check.Must(world.Failed())), "[2]"),
		expect("Agree, once that is acknowledged", check.Must(world.Agree(rank != 1)), false))

	// The others go on, with wildcards too.
	next := []int{1, 3, 0, 0}[rank]
	for _, c := range []*mpi.Comm{world, crowded} {
		check.Must(c.Failed())
		errs = append(errs, check.Err(mpi.Sendrecv(ctx, c, []int{1}, next, 200, []int{0}, mpi.AnySource, 200)))
	}

	// Rank 0 releases those that wait for it.
	waits = []*mpi.Request{check.Must(mpi.Irecv(world, []int{0}, 0, 5)), check.Must(mpi.Irecv(world, []int{0}, mpi.AnySource, 5))}
	if check.Must(world.Agree(true)); rank == 0 {
		errs = append(errs, world.Revoke())
	}
	for _, err := range []error{
		check.Err(waits[0].Wait(ctx)), check.Err(waits[1].Wait(ctx)), mpi.Send(world, []int{0}, next, 0), world.Barrier(),
		mpi.Alltoall(world, make([]int, 4), make([]int, 4)),
	} {
		errs = append(errs, expect(fmt.Sprint("whether this is ErrRevoked: ", err), errors.Is(err, mpi.ErrRevoked), true))
	}
	survivors := check.Must(world.Shrink())
	if err := errors.Join(append(errs, crowded.Close())...); err != nil {
		return err
	}
	fmt.Println("survivors:", check.Must(mpi.AllgatherValue(check.Must(survivors.Dup()), rank)))
	return nil
}

// outliveMesh kills rank 2 of 4, which has channels, a team and a mailbox with the others.
func outliveMesh(ctx context.Context, world *mpi.Comm) error {
	mesh, rank := check.Must(rma.NewMesh(world)), world.Rank()
	all := check.Must(coll.NewTeam(mesh, 0, nil))
	box := check.Must(mailbox.New(mesh, 100, func(*mailbox.Outbox[int], int, int) {}))
	check.Must(0, errors.Join(all.Barrier(ctx), box.Post(ctx, victim, 1), box.Quiesce(ctx)))
	if rank == victim {
		for _, peer := range []int{0, 1, 3} {
			check.Must(rma.NewReceiver[int](mesh, peer, 1))
			check.Must(0, check.Must(rma.NewSender[int](mesh, peer, 1)).Send(ctx, []int{7}))
		}
		time.Sleep(500 * time.Millisecond)
		die()
	}
	from, to := check.Must(rma.NewReceiver[int](mesh, victim, 1)), check.Must(rma.NewSender[int](mesh, victim, 1))
	unopened := check.Must(rma.NewReceiver[int](mesh, victim, 2))
	results := make(chan error)
	for what, wait := range map[string]func() error{
		"Send": func() (err error) {
			for long := make([]int, 1<<17); err == nil; {
				err = to.Send(ctx, long)
			}
			return err
		},
		"Recv from a sender that never opens": func() error { return check.Err(unopened.Recv(ctx, nil)) },
		"the team's Barrier":                  func() error { return all.Barrier(ctx) },
		"Quiesce":                             func() error { return box.Quiesce(ctx) },
	} {
		go func() {
			if err := wait(); what == "the team's Barrier" || what == "Quiesce" { // these may have heard it from another rank
				results <- expect(fmt.Sprint("whether ", what, " has lost a peer: ", err), errors.Is(err, mpi.ErrPeerLost), true)
			} else {
				results <- lost(what, err)
			}
		}()
	}
	errs := []error{<-results, <-results, <-results, <-results}
	errs = append(errs, expect("what was sent before", fmt.Sprint(check.Must(from.Recv(ctx, nil))), "[7]"), lost("Recv", check.Err(from.Recv(ctx, nil))))

	// The others go on, on this mesh and on a new one.
	next, previous := []int{1, 3, 0, 0}[rank], []int{3, 0, 0, 1}[rank]
	sender, receiver := check.Must(rma.NewSender[int](mesh, next, 3)), check.Must(rma.NewReceiver[int](mesh, previous, 3))
	long := check.Sequence[int](0, 1<<20)
	go func() { results <- sender.Send(ctx, long) }()
	errs = append(errs, expect("whether a long message is whole", slices.Equal(check.Must(receiver.Recv(ctx, nil)), long), true), <-results)
	for _, team := range []*coll.Team{
		check.Must(coll.NewTeam(mesh, 1, []int{0, 1, 3})), check.Must(coll.NewTeam(check.Must(rma.NewMesh(check.Must(world.Shrink()))), 0, nil)),
	} {
		sum := []int{rank}
		errs = append(errs, coll.Allreduce(ctx, team, sum, sum, mpi.Sum), expect("the sum of the survivors", sum[0], 4))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Println("survived")
	return nil
}

// outlivePool has a worker die in each of three maps.
func outlivePool(ctx context.Context, c *mpi.Comm) error {
	for _, opt := range []pool.Option{pool.Retry(1), pool.Retry(0), nil} {
		square := func(_ context.Context, n int) (int, error) {
			if time.Sleep(2 * time.Millisecond); c.Rank() == 1 {
				die()
			}
			return n * n, nil
		}
		var right, failed int
		var last error
		for r, err := range pool.Map(ctx, c, slices.Values(check.Sequence[int](0, 1000)), square, opt) {
			if last = err; errors.Is(r.Err, mpi.ErrPeerLost) {
				failed++
			} else if err == nil && r.In == right+failed && r.Out == r.In*r.In {
				right++
			}
		}
		if c.Rank() == 0 {
			fmt.Printf("all results: %v, some lost: %v, ended by a death: %v\n", right+failed == 1000, failed > 0, errors.Is(last, mpi.ErrPeerLost))
		}
		c = check.Must(c.Shrink())
	}
	return nil
}

// outlive runs a program in a job that outlives its ranks.
func outlive(t *testing.T, ranks int, name string, env ...string) result {
	t.Helper()
	words := strings.Fields(launcher())
	if version, _ := exec.CommandContext(t.Context(), words[len(words)-1], "--version").Output(); !strings.Contains(string(version), "(Open MPI) 5") {
		t.Skip("MPICH 4 and 5, and Open MPI 4, end the job when a rank dies")
	}
	return run(t, ranks, env, append([]string{"--with-ft", "ulfm"}, program(name)...)...)
}

func TestSurvivorsAreToldWhichRankHasDiedAndGoOn(t *testing.T) {
	for _, env := range [][]string{nil, {"WEFT_DIRECT=on", "WEFT_CHECK=on"}} {
		r := outlive(t, 4, "outlive-messages", env...)
		check.Equal(t, "survivors, ends and warnings in:\n"+r.output,
			[]int{strings.Count(r.output, "survivors: [0 1 3]"), strings.Count(r.output, "ended\n"), strings.Count(r.output, "direct mode and check mode are off"), strings.Count(r.output, "'topo'")},
			[]int{3, 3, len(env) / 2, 0})
	}
}

func TestSurvivorsKeepTheirChannelsAndTeams(t *testing.T) {
	for _, env := range []string{"WEFT_SHARED_MEMORY=on", "WEFT_SHARED_MEMORY=off"} {
		r := outlive(t, 4, "outlive-mesh", env)
		check.Equal(t, "survivors and ends in:\n"+r.output, []int{strings.Count(r.output, "survived"), strings.Count(r.output, "ended\n")}, []int{3, 3})
	}
}

func TestSurvivorsRunADeadWorkersTasksAgain(t *testing.T) {
	r := outlive(t, 5, "outlive-pool")
	check.Contains(t, r.output,
		"all results: true, some lost: false, ended by a death: false",
		"all results: true, some lost: true, ended by a death: false",
		"all results: false, some lost: false, ended by a death: true")
	check.Equal(t, "ends in:\n"+r.output, strings.Count(r.output, "ended\n"), 2)
}

func TestSurvivorsEndWithARankThatReturnsAnError(t *testing.T) {
	outlive(t, 3, "outlive-abort").fails(t, "rank 1: giving up")
}
