package mpi_test

import (
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestAppendFormsReuseOrGrowTheirBuffer(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		me := c.Rank()
		block := func(from, to int) []int32 {
			return check.Sequence[int32](from*10+to, []int{0, 1, 3000, 7}[(from+2*to)%4])
		}
		var out, in, column [][]int32
		for rank := range c.Size() {
			out, in, column = append(out, block(me, rank)), append(in, block(rank, me)), append(column, block(rank, 1))
		}
		for _, form := range []struct {
			name string
			call func(dst []int32, counts []int) ([]int32, error)
			want [][]int32
		}{
			{"Alltoall", func(dst []int32, counts []int) ([]int32, error) { return mpi.AlltoallAppend(c, dst, counts, out) }, in},
			{"Allgather", func(dst []int32, counts []int) ([]int32, error) { return mpi.AllgatherAppend(c, dst, counts, out[1]) }, column},
			{"Gather", func(dst []int32, counts []int) ([]int32, error) { return mpi.GatherAppend(c, dst, counts, out[1], 1) }, column[:me%2*3]},
			{"Scatter", func(dst []int32, _ []int) ([]int32, error) { return mpi.ScatterAppend(c, dst, out, 2) }, in[2:]},
		} {
			want := append([]int32{-1}, slices.Concat(form.want...)...)
			grown, counts := check.Must(form.call([]int32{-1}, nil)), make([]int, 3)
			check.Equal(t, form.name, grown, want)
			clear(grown[1:])
			again := check.Must(form.call(grown[:1], counts))
			check.Equal(t, form.name+" in the same memory", [][]int32{again, grown}, [][]int32{want, want})
			if len(form.want) == 3 {
				check.Equal(t, form.name+"'s counts", counts, []int{len(form.want[0]), len(form.want[1]), len(form.want[2])})
			}
		}

		check.Is(t, check.Err(mpi.AlltoallAppend(c, nil, make([]int, 3-me%2), out)), nil, []string{"rank 1 had", "counts has 2", "rank 1 had"}[me])
		mine := []int32{1, 2, 3, 4}
		kept, err := mpi.AllgatherAppend(c, [][]int32{nil, mine[:1], nil}[me], nil, mine[1:2])
		check.Is(t, err, nil, []string{"rank 1 had", "overlaps", "rank 1 had"}[me])
		check.Equal(t, "after an error", slices.Concat(mine, kept), []int32{1, 2, 3, 4, 1}[:4+me%2])
		check.Is(t, check.Err(mpi.AllgatherAppend(c, nil, nil, []string{""})), mpi.ErrInvalid, "pointer")
	})
}
