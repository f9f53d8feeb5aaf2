package tests

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

func init() {
	programs["direct"] = func(ctx context.Context, world *mpi.Comm) error { return programs["hello"](ctx, world) }
}

func inDirectMode(command []string) []string {
	return append([]string{"env", "WEFT_DIRECT=on"}, command...)
}

func TestDirectModeRefusesRanksThatDiffer(t *testing.T) {
	direct, plain, then := inDirectMode(program("hello")), program("hello"), []string{":", "-n", "1"}
	run(t, 2, nil, slices.Concat(direct, then, plain)...).fails(t, "some ranks have asked for direct mode and others have not")
	run(t, 1, nil, slices.Concat(direct, then, []string{buildC(t, "peers/barrier.c")})...).fails(t, "needs every rank to start MPI through Weft")
	run(t, 1, nil, slices.Concat(program("direct"), then, direct)...).succeeds(t, "rank 1 of 2")
}

func TestDirectModeTakesTheUsersWordWhereTheLauncherCannotTell(t *testing.T) {
	if strings.Contains(run(t, 1, nil, program("hello")...).output, "Open MPI") {
		t.Skip("the ranks of Open MPI 4.1 cannot run in PID namespaces of their own")
	}
	// A rank in such a namespace does not see its launcher, or the other ranks, all of which have the same process id.
	hidden := append([]string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"}, program("verdict")...)
	direct := inDirectMode(hidden)
	r := run(t, 4, nil, direct...)
	r.succeeds(t)
	check.Equal(t, "ranks that know that all run Weft", strings.Count(r.output, "Weft: true"), 4)
	run(t, 1, []string{"WEFT_PEER_TIMEOUT=300ms"}, slices.Concat(direct, []string{":", "-n", "1"}, hidden)...).
		fails(t, "some rank has not entered direct mode within 300ms")
}

func TestDirectLongMessagesArriveWhereOtherProcessesCannotBeRead(t *testing.T) {
	launchThrough(t, func() string { return deny(t) + " processes" })
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		exchange(t, world, check.Must(rma.NewMesh(world)), 4<<20)
	}, mpitest.Timeout(20*time.Second), mpitest.Env("WEFT_DIRECT=on"))
}

func TestDirectCollectivesNameTheRankWhoseBlockIsTooLong(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if check.Must(world.SplitShared()).Size() == 1 {
			return
		}
		n := 1 + world.Rank()
		gathered := mpi.Gatherv(world, make([]int32, 2), mpi.Blocks{Counts: []int{1, 1}}, make([]int32, n), 0)
		reduced := mpi.Allreduce(world, make([]int32, n), make([]int32, n), mpi.Sum)
		for _, err := range []error{gathered, reduced} {
			if world.Rank() == 0 {
				check.Is(t, err, mpi.ErrTruncated, "rank 1 has sent more than the 4 bytes of its block")
			}
		}
	}, mpitest.Env("WEFT_DIRECT=on", "WEFT_CHECK=off"))
}
