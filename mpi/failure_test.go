package mpi_test

import (
	"errors"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// The tests that kill ranks are whole jobs, in ../tests.
func TestRecoveryWorksWhereNoRankCanDie(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		check.Equal(t, "Failed", check.Must(world.Failed()), nil)
		check.Equal(t, "Agree", []bool{check.Must(world.Agree(true)), check.Must(world.Agree(world.Rank() != 2))}, []bool{true, false})
		same := check.Must(world.Shrink())
		check.Equal(t, "Shrink", check.Must(same.Compare(world)), mpi.Congruent)
		check.Is(t, same.Revoke(), errors.ErrUnsupported, "Open MPI 5", "--with-ft ulfm")
		check.Is(t, check.Must(mpi.About()).Features()["fault tolerance"], errors.ErrUnsupported, "Open MPI 5")
		check.OK(t, same.Close())
		for _, c := range []*mpi.Comm{same, nil} {
			for _, err := range []error{c.Revoke(), check.Err(c.Failed()), check.Err(c.Shrink()), check.Err(c.Agree(true))} {
				check.Is(t, err, pick(c == nil, mpi.ErrInvalid, mpi.ErrClosed))
			}
		}
	})
}
