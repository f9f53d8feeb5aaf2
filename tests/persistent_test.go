package tests

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func init() {
	// The other half of this program is peers/persistent.c.
	programs["persistent"] = func(ctx context.Context, world *mpi.Comm) error {
		sum, out, in := []int32{0}, []int32{1, 2, 3, 4}, make([]int32, 4)
		p := check.Must(world.CollectiveInit(func() (*mpi.Request, error) { return mpi.Iallreduce(world, sum, sum, mpi.Sum) }))
		for range 2 {
			sum[0]++
			check.Must(check.Must(p.Start()).Wait(ctx))
		}
		fmt.Println("Go has the sum", sum[0])
		send, err := mpi.PsendInit(world, out, 2, 1, 5)
		if errors.Is(err, errors.ErrUnsupported) {
			fmt.Println(err)
			return nil
		}
		receive := check.Must(mpi.PrecvInit(world, in, 2, 1, 5))
		requests := check.Must(mpi.StartAll(send, receive))
		err = errors.Join(send.Ready(1, 0), receive.WaitPart(ctx, 1), mpi.WaitAll(ctx, requests...))
		fmt.Println("Go has the parts", in)
		return err
	}
	programs["persistent starts"] = func(ctx context.Context, world *mpi.Comm) error {
		both := []*mpi.Persistent{check.Must(world.CollectiveInit(world.Ibarrier)), check.Must(world.CollectiveInit(world.Ibarrier))}
		return check.Err(check.Must(both[world.Rank()].Start()).Wait(ctx))
	}
}

func TestPersistentCollectivesAndPartitionedMessagesMatchThoseOfC(t *testing.T) {
	r := run(t, 1, nil, append(program("persistent"), ":", "-n", "1", buildC(t, "peers/persistent.c"))...)
	r.succeeds(t, "Go has the sum 32", "C has the sum 32")
	if !strings.Contains(r.output, "Open MPI v4.") {
		check.Contains(t, r.output, "Go has the parts [2 4 6 8]")
	}
}

func TestRanksThatWaitForDifferentPersistentCollectivesAreADeadlock(t *testing.T) {
	run(t, 2, []string{"WEFT_CHECK=on"}, program("persistent starts")...).fails(t, "deadlock", "persistent_test.go")
}
