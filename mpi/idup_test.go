package mpi_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestIdupWaitsForNobodyAndKeepsItsPlaceAmongCollectives(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		ctx, me := t.Context(), world.Rank()
		side := check.Must(world.Split(min(me, 1), 0))
		inter := check.Must(side.Intercomm(0, world, 1-min(me, 1), 0))
		for round := range 30 {
			c := []*mpi.Comm{world, inter, check.Must(world.Dup())}[round%3]
			if me > 0 { // which rank 0 sends only once its first Idup has returned
				check.Must(mpi.Recv(ctx, world, []int{0}, 0, 0))
			}
			before, after := []int{0}, []int{0}
			requests := []*mpi.Request{check.Must(mpi.Iallreduce(c, before, []int{1}, mpi.Sum))}
			var copies []*mpi.Comm
			for i := range 2 {
				made, r, err := c.Idup()
				check.OK(t, err)
				copies, requests = append(copies, made), append(requests, r)
				for rank := 1; i == 0 && me == 0 && rank < 3; rank++ {
					check.OK(t, mpi.Send(world, []int{0}, rank, 0))
				}
			}
			requests = append(requests, check.Must(mpi.Iallreduce(c, after, []int{10}, mpi.Sum)))
			peers := c.RemoteSize()
			if peers == 0 {
				peers = 3
			}
			if round%3 == 2 {
				check.OK(t, c.Close())
			}
			for _, r := range requests {
				check.Must(r.Wait(ctx))
			}
			check.Equal(t, "the sums beside it", append(before, after...), []int{peers, 10 * peers})
			for _, made := range copies {
				check.Equal(t, "the copy's shape", []int{made.Rank(), made.RemoteSize()}, []int{c.Rank(), c.RemoteSize()})
				check.OK(t, mpi.Allreduce(made, after, []int{2}, mpi.Sum), made.Close())
				check.Equal(t, "a sum on the copy", after[0], 2*peers)
			}
		}

		grid := check.Must(world.Cartesian([]int{3}, []bool{true}, false))
		made, r, err := grid.Idup()
		check.OK(t, err, check.Err(r.Wait(ctx)))
		check.Equal(t, "the copy's grid", check.Must(made.CartCoords(me)), []int{me})
		_, _, err = (*mpi.Comm)(nil).Idup()
		check.Is(t, err, mpi.ErrInvalid)
		_, _, err = world.Idup() // which is left to Finalize
		check.OK(t, err)
	}
	mpitest.Run(t, 3, body)
	mpitest.Run(t, 3, body, mpitest.Check(), mpitest.Env("WEFT_DIRECT=on"))
}
