package rma_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

func TestMeshKnowsItsRankEvenWhenClosed(t *testing.T) {
	check.Equal(t, "a nil mesh's rank", (*rma.Mesh)(nil).Rank(), -1)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		mesh := check.Must(rma.NewMesh(world))
		check.OK(t, mesh.Close())
		check.Equal(t, "the rank", mesh.Rank(), world.Rank())
	})
}
