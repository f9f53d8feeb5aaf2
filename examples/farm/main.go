// Command farm counts primes with a task farm. Rank 0 hands ranges to the other ranks, and takes their answers
// from one inbox. A task that misses its deadline goes to another worker, and the first answer counts.
//
//	mpirun -n 4 farm -below 10000000 -stall 2s
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

var (
	below    = flag.Int("below", 1000000, "count the primes below this")
	deadline = flag.Duration("deadline", time.Second, "how long a worker gets for a task")
	stall    = flag.Duration("stall", 0, "make rank 1 take this much longer over each task")
)

// The ids of the channels.
const tasks, answers = 1, 2

type task struct{ From, To int }

type answer struct {
	Task   task
	Primes int
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if world.Size() < 2 {
			return errors.New("a farm needs at least 2 ranks")
		}
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			return manage(ctx, mesh, world.Size())
		}
		return work(ctx, mesh, world.Rank())
	})
}

func work(ctx context.Context, mesh *rma.Mesh, rank int) error {
	in, errIn := rma.NewReceiver[task](mesh, 0, tasks)
	out, errOut := rma.NewSender[answer](mesh, 0, answers)
	if err := errors.Join(errIn, errOut); err != nil {
		return err
	}
	return out.CloseWithError(answerAll(ctx, in, out, rank)) // a deferred Close would hide a failure from the manager
}

func answerAll(ctx context.Context, in *rma.Receiver[task], out *rma.Sender[answer], rank int) error {
	for msg, err := range in.All(ctx) { // until the manager closes its end
		if err != nil {
			return err
		}
		if rank == 1 {
			time.Sleep(*stall)
		}
		a := answer{Task: msg[0]}
		for n := a.Task.From; n < a.Task.To; n++ {
			if big.NewInt(int64(n)).ProbablyPrime(0) { // exact below 2^64
				a.Primes++
			}
		}
		if err := out.Send(ctx, []answer{a}); errors.Is(err, rma.ErrPeerClosed) {
			break // the manager has had this answer from another worker, and has finished
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lease is a task that a worker has been given.
type lease struct {
	task
	due time.Time
}

func manage(ctx context.Context, mesh *rma.Mesh, ranks int) error {
	inbox, err := rma.NewInbox[answer](mesh, answers, ranks-1)
	workers := make([]*rma.Sender[task], ranks)
	var idle []int
	for rank := 1; rank < ranks && err == nil; rank++ {
		workers[rank], err = rma.NewSender[task](mesh, rank, tasks)
		idle = append(idle, rank)
	}
	if err != nil {
		return err
	}
	var queue []task
	for from := 0; from < *below; from += 10000 {
		queue = append(queue, task{from, min(from+10000, *below)})
	}

	var leases []lease // oldest first
	primes, reissued := 0, 0
	for len(queue)+len(leases) > 0 {
		for ; len(idle) > 0 && len(queue) > 0; idle, queue = idle[1:], queue[1:] {
			if err := workers[idle[0]].Send(ctx, queue[:1]); err != nil {
				return err
			}
			leases = append(leases, lease{queue[0], time.Now().Add(*deadline)})
		}
		var late <-chan time.Time
		if len(leases) > 0 {
			late = time.After(time.Until(leases[0].due))
		}
		select {
		case <-inbox.Ready():
		case <-late:
			queue, leases = append(queue, leases[0].task), leases[1:]
			reissued++
			continue
		}
		msg, from, ok, err := inbox.TryRecv(nil)
		if err != nil {
			return err // which may be a worker's
		} else if !ok {
			continue
		}
		a := msg[0]
		open := len(queue) + len(leases)
		queue = slices.DeleteFunc(queue, func(t task) bool { return t == a.Task })
		leases = slices.DeleteFunc(leases, func(l lease) bool { return l.task == a.Task })
		if idle = append(idle, from); len(queue)+len(leases) < open {
			primes += a.Primes
		}
	}
	fmt.Printf("%d primes below %d; %d tasks missed their deadline\n", primes, *below, reissued)
	return mesh.Close()
}
