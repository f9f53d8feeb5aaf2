package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
	"github.com/weft-hpc/weft/rma/mailbox"
)

func init() {
	programs["tangled"] = tangled
	programs["locked"] = locked
	programs["shared ends"] = sharedEnds
	programs["patient"] = patient
	programs["left alone"] = func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return nil
		}
		return check.Err(mpi.Recv(ctx, world, []int{0}, mpi.AnySource, 7))
	}
	programs["left open"] = func(_ context.Context, world *mpi.Comm) error {
		if window := check.Must(rma.Allocate[int](world, 1)); world.Rank() == 0 {
			return window.Fence()
		}
		return nil
	}
	programs["odd one"] = func(ctx context.Context, world *mpi.Comm) error {
		for tag := range 5 {
			go func() { _, _ = mpi.Recv(ctx, world, []int{0}, mpi.AnySource, tag+world.Rank()%2*50) }()
		}
		return check.Err(mpi.Recv(ctx, world, []int{0}, mpi.AnySource, 99))
	}
	programs["joined"] = func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 2 {
			time.Sleep(4 * time.Second)
			return errors.New("the job has gone on")
		}
		var sends sync.WaitGroup
		sends.Add(1)
		go func() {
			defer sends.Done()
			_ = mpi.Send(world, make([]byte, 1<<20), 1-world.Rank(), 0)
		}()
		sends.Wait()
		return nil
	}
	programs["timed"] = timed
	programs["advised"] = func(ctx context.Context, world *mpi.Comm) error {
		go func() { _, _ = mpi.Recv(ctx, world, []int{0}, 1-world.Rank(), 1) }()
		return check.Err(mpi.Recv(ctx, world, []int{0}, 1-world.Rank(), 0))
	}
	if os.Args[len(os.Args)-1] == "advised" {
		finding.Listen(func(text string) {
			fmt.Println("heard:", text)
			time.AfterFunc(100*time.Millisecond, func() { mpi.Abort(3) })
		})
	}
}

// tangled has rank 0 wait for rank 1 in every way, while the others wait in a ring.
func tangled(ctx context.Context, world *mpi.Comm) error {
	mesh, first, second := check.Must(rma.NewMesh(world)), check.Must(world.Dup()), check.Must(world.Dup())
	reversed := check.Must(world.Split(0, -world.Rank()))
	fenced, exposed := check.Must(rma.Allocate[int](world, 1, rma.Software())), check.Must(rma.Allocate[int](world, 1))
	epochs := check.Must(rma.NewEpochChannel[int](world, 1, 0, 1))
	team, other := check.Must(coll.NewTeam(mesh, 6, nil)), check.Must(coll.NewTeam(mesh, 7, nil))
	if world.Rank() > 0 {
		return check.Err(mpi.Recv(ctx, world, []int{0}, (world.Rank()+1)%3, 9))
	}
	receive := func(tag int) *mpi.Request { return check.Must(mpi.Irecv(world, []int{0}, 1, tag)) }
	for _, wait := range []func(){
		func() { _ = mpi.Ssend(world, []int{0}, 1, 1) },
		func() { _, _ = mpi.Probe[int](ctx, world, 1, 2) },
		func() { _, _ = receive(3).Wait(ctx) },
		func() { <-receive(4).Done() },
		func() { _, _, _ = mpi.WaitAny(ctx, []*mpi.Request{receive(5), receive(6)}) },
		func() { _, _ = mpi.Recv(ctx, reversed, []int{0}, 0, 8) },
		func() { _, _ = check.Must(second.Ibarrier()).Wait(ctx) },
		func() { _, _ = check.Must(rma.NewReceiver[int](mesh, 1, 5)).Recv(ctx, nil) },
		func() {
			for _, err := range check.Must(rma.NewValueReceiver[string](mesh, 1, 4)).All(ctx) {
				check.Must(0, err)
			}
		},
		func() { _, _, _ = check.Must(rma.NewInboxFrom[int](mesh, 8, []int{1, 2})).Recv(ctx, nil) },
		func() {
			for s := check.Must(rma.NewSender[int](mesh, 2, 9, rma.Depth(1))); ; {
				_ = s.Send(ctx, []int{0})
			}
		},
		func() { _ = team.Barrier(ctx) },
		func() { _, _ = check.Must(other.Ibarrier(ctx)).Wait(ctx) },
		func() { _, _ = reversed.CreateGroup(check.Must(world.Group()), 0) },
		func() { _ = fenced.Fence() },
		func() { _, _ = exposed.Post([]int{2}), exposed.Wait(ctx) },
		func() { _, _ = epochs.Recv(ctx, nil) },
	} {
		go wait()
	}
	return first.Barrier()
}

// locked has rank 0 hold a lock that rank 1 wants, while it waits for rank 1 in a file.
func locked(ctx context.Context, world *mpi.Comm) error {
	window := check.Must(rma.Allocate[int](world, 1))
	file := check.Must(mpi.OpenFile(world, filepath.Join(os.Getenv("DIR"), "file"), os.O_CREATE|os.O_WRONLY, nil))
	if world.Rank() == 0 {
		return errors.Join(window.Lock(ctx, 0), world.Barrier(), file.Close())
	}
	return errors.Join(world.Barrier(), window.Lock(ctx, 0), window.Put([]int{1}, 0, 0), window.Unlock(0))
}

// places matches a place in this file.
var places = regexp.MustCompile(` at \S*/deadlock_test.go:\d+`)

// reports returns the lines of a job's reports, without their places, in sorted order.
func reports(r result, pattern string) []string {
	lines := regexp.MustCompile("(?m)"+pattern).FindAllString(places.ReplaceAllString(r.output, " at HERE"), -1)
	return slices.Sorted(slices.Values(lines))
}

const (
	deadlockLines = `^weft: check: .*|^  ranks? .*`
	certain       = "weft: check: deadlock: every rank waits, and nothing can end the waits"
)

func TestDeadlockEndsTheJobAndSaysWhoWaitsForWhom(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ranks int
		want  []string
	}{
		"tangled": {3, []string{
			"  rank 0 waits for ranks 1-2 in mpi.Comm.Barrier at HERE",
			"  rank 0 waits for rank 1 in mpi.Ssend (tag 1) at HERE",
			"  rank 0 waits for rank 1 in mpi.Probe (tag 2) at HERE",
			"  rank 0 waits for rank 1 in mpi.Request.Wait (for Irecv, tag 3) at HERE",
			"  rank 0 waits for rank 1 on the channel of mpi.Request.Done (tag 4) at HERE",
			"  rank 0 waits for rank 1 in mpi.WaitAny (for any of 2 requests) at HERE",
			"  rank 0 waits for rank 2 in mpi.Recv (tag 8) at HERE",
			"  rank 0 waits for ranks 1-2 in mpi.Request.Wait (for Comm.Ibarrier) at HERE",
			"  rank 0 waits for rank 1 in rma.Receiver.Recv (channel 5) at HERE",
			"  rank 0 waits for rank 1 in rma.ValueReceiver.All (channel 4) at HERE",
			"  rank 0 waits for any of ranks 1-2 in rma.Inbox.Recv (channel 8) at HERE",
			"  rank 0 waits for rank 2 in rma.Sender.Send (channel 9) at HERE",
			"  rank 0 waits for ranks 1-2 in coll.Team.Barrier (team 6) at HERE",
			"  rank 0 waits in mpi.Request.Wait (for Team.Ibarrier) at HERE",
			"  rank 0 waits for ranks 1-2 in mpi.Comm.CreateGroup at HERE",
			"  rank 0 waits for ranks 1-2 in rma.Window.Fence at HERE",
			"  rank 0 waits for rank 2 in rma.Window.Wait at HERE",
			"  rank 0 waits for rank 1 in rma.EpochChannel.Recv at HERE",
			"  rank 1 waits for rank 2 in mpi.Recv (tag 9) at HERE",
			"  rank 2 waits for rank 0 in mpi.Recv (tag 9) at HERE",
			"  rank 0 waits for ranks 1-2 in the background (team 7)",
		}},
		"locked": {2, []string{
			"  rank 0 waits for rank 1 in mpi.File.Close at HERE",
			"  rank 1 waits for rank 0 in rma.Window.Lock at HERE",
		}},
		"left alone": {3, []string{
			"  rank 0 waits for any of ranks 0-2 in mpi.Recv (tag 7) at HERE",
			"  ranks 1-2 have returned, and wait for rank 0 to finish",
		}},
		"left open": {2, []string{
			"  rank 0 waits for rank 1 in rma.Window.Fence at HERE",
			"  rank 1 has returned, and waits for rank 0 to close what is still open",
			"  rank 1 has returned, and waits for rank 0 to finish",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := run(t, c.ranks, []string{"WEFT_CHECK=on", "DIR=" + t.TempDir()}, program(name)...)
			r.fails(t)
			check.Equal(t, r.output, reports(r, deadlockLines), slices.Sorted(slices.Values(append(c.want, certain))))
		})
	}
}

func TestDeadlockLongReportsShowTheRankThatDiffers(t *testing.T) {
	t.Parallel()
	r := run(t, 3, []string{"WEFT_CHECK=on"}, program("odd one")...)
	r.fails(t, "rank 1 waits for any of ranks 0-2 in mpi.Recv (tag 5", "wait likewise")
}

func TestDeadlockOfSomeRanksIsReportedAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	r := run(t, 3, []string{"WEFT_CHECK=on"}, program("joined")...)
	r.fails(t, "the job has gone on")
	check.Equal(t, "the reports", reports(r, deadlockLines), []string{
		"  rank 0 waits for rank 1 in mpi.Send (tag 0) at HERE",
		"  rank 1 waits for rank 0 in mpi.Send (tag 0) at HERE",
		"weft: check: deadlock: nothing can end the waits of ranks 0-1",
	})
}

func TestDeadlockIsOnlyReportedInAdvisoryMode(t *testing.T) {
	t.Parallel()
	r := run(t, 2, nil, program("advised")...)
	r.fails(t, "heard: deadlock: every rank waits", "rank 1 waits for rank 0 in mpi.Recv (tag 1) at")
	var exit interface{ ExitCode() int }
	check.Equal(t, "the program has ended the job", errors.As(r.err, &exit) && exit.ExitCode() == 3, true)
}

// patient is a correct program in which ranks wait long, for each thing that can end a wait.
func patient(ctx context.Context, world *mpi.Comm) error {
	const long = 1500 * time.Millisecond
	rank, peer := world.Rank(), 1-world.Rank()
	receive := func(ctx context.Context) error { return check.Err(mpi.Recv(ctx, world, []int{0}, peer, 0)) }
	send := func() { check.Must(0, mpi.Send(world, []int{0}, peer, 0)) }

	if rank == 0 { // a rank computes
		for begun := time.Now(); time.Since(begun) < long; {
			continue
		}
	}
	check.Must(0, world.Barrier())

	go func() { time.Sleep(long); send() }() // a goroutine sleeps
	check.Must(0, receive(ctx))

	time.AfterFunc(long, send) // a timer has no goroutine yet
	check.Must(0, receive(ctx))

	if rank == 0 { // a context ends
		limited, cancel := context.WithTimeout(ctx, long)
		defer cancel()
		if err := receive(limited); !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the receive returns %w", err)
		}
	}
	check.Must(0, world.Barrier())

	if rank == 0 { // a select has a timer
		request := check.Must(mpi.Irecv(world, []int{0}, peer, 0))
		select {
		case <-request.Done():
		case <-time.After(long):
		}
		send()
		check.Must(request.Wait(ctx))
	} else {
		check.Must(0, receive(ctx))
		send()
	}

	mesh := check.Must(rma.NewMesh(world)) // a mailbox's timer sends a batch
	box := check.Must(mailbox.New(mesh, 1, func(*mailbox.Outbox[int], int, int) { send() }, mailbox.FlushAfter(long)))
	check.Must(0, errors.Join(box.Post(ctx, peer, 0), receive(ctx), box.Quiesce(ctx), box.Close()))

	slow := mpi.NewOp(func(_, _ []int) { time.Sleep(long) }, true) // the program's code runs inside a collective
	team := check.Must(coll.NewTeam(mesh, 0, nil))
	check.Must(check.Must(coll.Ireduce(ctx, team, []int{0}, []int{1}, slow, 0)).Wait(ctx))
	check.Must(0, mpi.Reduce(world, []int{0}, []int{1}, slow, 0))

	if rank == 0 { // the other rank has returned
		time.Sleep(long)
	}
	return nil
}

func TestDeadlockLongWaitsOfACorrectProgramAreNotReported(t *testing.T) {
	t.Parallel()
	r := run(t, 2, []string{"WEFT_CHECK=on"}, program("patient")...)
	r.succeeds(t)
	check.Equal(t, "the reports", reports(r, deadlockLines), nil)
}

// timed has ranks 0 and 1 wait for each other until a deadline, and rank 2 sleep for as long.
func timed(ctx context.Context, world *mpi.Comm) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if world.Rank() == 2 {
		time.Sleep(15 * time.Second)
	} else if _, err := mpi.Recv(ctx, world, []int{0}, 1-world.Rank(), 0); !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the receive returns %w", err)
	}
	return nil
}

func TestDeadlockLongWaitsThatADeadlineEndsGetOneWarning(t *testing.T) {
	t.Parallel()
	r := run(t, 3, []string{"WEFT_CHECK=on"}, program("timed")...)
	r.succeeds(t)
	check.Equal(t, "the reports", reports(r, deadlockLines), []string{
		"  rank 0 waits for rank 1 in mpi.Recv (tag 0) at HERE",
		"  rank 1 waits for rank 0 in mpi.Recv (tag 0) at HERE",
		"weft: check: possible deadlock: ranks 0-1 have not moved for 10s; " +
			"a context, a timer or the network could still end the wait of rank 0 in mpi.Recv at HERE",
	})
}

// sharedEnds blocks five goroutines on two ends of channels, and one on a request. Rank 1 returns.
func sharedEnds(ctx context.Context, world *mpi.Comm) error {
	mesh := check.Must(rma.NewMesh(world))
	if world.Rank() > 0 {
		return nil
	}
	r, s := check.Must(rma.NewReceiver[int](mesh, 0, 1)), check.Must(rma.NewSender[int](mesh, 0, 2, rma.Depth(1)))
	check.Must(0, s.Send(ctx, []int{0}))
	for range 3 {
		go func() { _, _ = r.Recv(ctx, nil) }()
	}
	for range 2 {
		go func() { _ = s.Send(ctx, []int{0}) }()
	}
	request := check.Must(mpi.Irecv(world, []int{0}, 1, 4))
	go func() {
		select {
		case <-request.Done():
		case <-ctx.Done():
		}
	}()
	time.Sleep(time.Second)
	return nil
}

func TestWatchdogListsSharedEndsChannelsOfRequestsAndFinishedRanks(t *testing.T) {
	t.Parallel()
	r := run(t, 2, []string{"WEFT_WATCHDOG=200ms"}, program("shared ends")...)
	r.succeeds(t)
	r.output = regexp.MustCompile(`waiting [\d.]+m?s`).ReplaceAllString(r.output, "waiting")
	check.Contains(t, places.ReplaceAllString(r.output, " at HERE"),
		"weft: rank 0: waiting in rma.Receiver.Recv (peer 0, channel 1) at HERE, and 2 more like it\n",
		"weft: rank 0: waiting in rma.Sender.Send (peer 0, channel 2) at HERE, and 1 more like it\n",
		"weft: rank 0: waiting on the channel of mpi.Request.Done (peer 1, tag 4) at HERE\n",
		"weft: rank 1: has returned, and is waiting for the other ranks to finish\n")
	check.Equal(t, "lines about mpi.Run", reports(r, `.*mpi\.Run.*`), nil)
}
