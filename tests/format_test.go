package tests

import (
	"fmt"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

func TestBuildsOfDifferentFormatsRefuseEachOther(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, format := range []uint8{0, 100} {
			if world.Rank() == 0 {
				check.Is(t, check.Err(rma.NewMesh(world)), coll.ErrMismatch, fmt.Sprint("format ", format, ","), "run the same version")
				continue
			}
			// This rank starts a mesh as a build of that format does, with a vote on its host and then one of all ranks.
			// Format 0 does not come to the second, unless it is alone on its host.
			c, vote := opaque.Cast[p2p.Comm](world), [2]uint8{0, 2 * format}
			check.OK(t, c.Collective("NewMesh", func() error {
				host := check.Must(c.Private(true))
				if host.Size() > 1 {
					check.Must(p2p.Allgather(host, vote))
				}
				if host.Size() == 1 || format > 0 {
					check.Must(p2p.Allgather(c, vote))
				}
				return host.Close()
			}))
		}
	})
}
