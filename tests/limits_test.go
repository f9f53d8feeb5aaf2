package tests

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/portals"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

func TestAbsurdCountsAreErrors(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		mesh, ni := check.Must(rma.NewMesh(world)), check.Must(portals.Open())
		for _, n := range []int{math.MinInt, -2, 1 << 45, 1<<62 + 1, math.MaxInt} {
			for _, c := range []struct {
				name string
				err  error
			}{
				{"Allocate", check.Err(rma.Allocate[int64](world, n))},
				{"Allocate alone", check.Err(rma.Allocate[int64](mpi.Self(), n))},
				{"Software", check.Err(rma.Allocate[int64](world, n, rma.Software()))},
				{"AllocateShared", check.Err(rma.AllocateShared[int64](world, n))},
				{"Foreign", check.Err(rma.Allocate[int64](world, 1, rma.Foreign(n)))},
				{"NewEpochChannel", check.Err(rma.NewEpochChannel[int64](world, 0, 1, n))},
				{"Buffer", check.Err(rma.NewSender[int64](mesh, 0, 0, rma.Buffer(n)))},
				{"Scratch", check.Err(coll.NewTeam(mesh, 0, nil, coll.Scratch(n)))},
				{"NewTeam", check.Err(coll.NewTeam(mesh, 0, []int{0, 1, n}))},
				{"EagerLimit", check.Err(ofi.Open(ofi.EagerLimit(n)))},
				{"Window", check.Err(ofi.Open(ofi.Window(n)))},
				{"Timeout", check.Err(ofi.Open(ofi.Timeout(time.Duration(n | 1<<60))))},
				{"PID", check.Err(portals.Open(portals.PID(n)))},
				{"NewQueue", check.Err(ni.NewQueue(n))},
				{"NewPortal", check.Err(ni.NewPortal(n, nil, 0))},
			} {
				if c.err == nil {
					t.Errorf("%s takes %d", c.name, n)
				}
			}
		}
		// These are only upper bounds, so any value will do.
		check.OK(t, check.Must(rma.NewSender[int64](mesh, 0, 0, rma.Depth(math.MaxInt))).Close())
		check.OK(t, check.Must(rma.NewInbox[int64](mesh, 1, math.MaxInt)).Close())
		check.OK(t, check.Must(portals.Open(portals.Matching(), portals.Limit(portals.Limits{Entries: math.MaxInt}))).Close())

		var host syscall.Sysinfo_t
		check.OK(t, syscall.Sysinfo(&host))
		tooLong := int(host.Totalram+host.Totalswap)*int(host.Unit) + 1
		check.Is(t, check.Err(rma.NewEpochChannel[byte](world, 0, 1, tooLong)), mpi.ErrInvalid, "this host's memory")
		check.OK(t, ni.Close())
	})
}
