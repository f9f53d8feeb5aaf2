package rma_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
)

func TestViewsInWindowOperations(t *testing.T) {
	column, box := mpi.Strided(1, 4, 1, 3), mpi.Subarray([]int{3, 3}, []int{1, 1}, []int{2, 2})
	everyWindow(t, 12, map[string]func(*testing.T, fixture[int32]){
		"put, accumulate and get": func(t *testing.T, f fixture[int32]) {
			src, at := check.Sequence[int32](100*f.comm.Rank(), 12), f.at(f.next, 0)
			check.OK(t, f.Fence(), f.PutView(src, column, f.next, at+2, box), f.PutView(src, box, f.next, at, mpi.View{}), f.Fence())
			check.OK(t, f.AccumulateView([]int32{1, 1, 1, 1}, mpi.View{}, f.next, at+2, box, mpi.Sum), f.Fence())
			p := int32(100 * f.prev)
			check.Equal(t, "target", f.local, []int32{p + 4, p + 5, p + 7, p + 8, 0, 0, p + 2, p + 5, 0, p + 8, p + 11, 0})

			got, me := make([]int32, 12), src[0]
			check.OK(t, f.GetView(got, column, f.next, at+2, box), f.Fence())
			check.Equal(t, "origin", got, []int32{0, me + 2, 0, 0, me + 5, 0, 0, me + 8, 0, 0, me + 11, 0})
		},
		"lists and block-cyclic arrays": func(t *testing.T, f fixture[int32]) {
			src, at := check.Sequence[int32](1, 12), f.at(f.next, 0)
			twice, cyclic := mpi.Indexed([]int{2, 0, 0}), mpi.BlockCyclic([]int{11}, []int{2}, []int{4}, []int{1})
			check.OK(t, f.Fence(), f.PutView(src, twice, f.next, at, cyclic), f.PutView(src[:4], mpi.View{}, f.next, at+4, mpi.Indexed([]int{2, 0}, 2)), f.Fence())
			check.OK(t, f.AccumulateView(src, cyclic, f.next, at, mpi.Indexed([]int{11, 2, 0}), mpi.Sum), f.Fence())
			check.Equal(t, "target", f.local, []int32{11, 0, 7, 1, 3, 4, 1, 2, 0, 0, 1, 3})

			got := make([]int32, 3)
			check.OK(t, f.GetView(got, mpi.Indexed([]int{1, 2, 0}), f.next, at, twice), f.Fence())
			check.Equal(t, "origin", got, []int32{11, 7, 11})
			check.Is(t, f.GetView(got, twice, f.next, at, cyclic), mpi.ErrInvalid, "element 0 twice")
			check.Is(t, f.PutView(got, mpi.View{}, f.next, at, twice), mpi.ErrInvalid, "element 0 twice")
			check.Is(t, f.AccumulateView(got, mpi.View{}, f.next, at, twice, mpi.Sum), mpi.ErrInvalid, "element 0 twice")
			check.Is(t, f.PutView(got, mpi.View{}, f.next, at, mpi.Indexed([]int{12, 0, 5})), rma.ErrBounds)
		},
		"bad views": func(t *testing.T, f fixture[int32]) {
			buf, at := make([]int32, 12), f.at(f.next, 0)
			check.OK(t, f.Fence(), f.PutView(buf, column, mpi.ProcNull, 0, box), f.PutView(nil, mpi.View{}, f.next, at, mpi.Strided(0, 0, 1, 2)))
			check.Is(t, f.PutView(buf, column, f.next, at+4, box), rma.ErrBounds)
			check.Is(t, f.GetView(buf, column, f.next, -1, box), rma.ErrBounds)
			check.Is(t, f.PutView(buf, mpi.View{}, f.next, at, box), mpi.ErrInvalid, "12 elements here, and 4")
			check.Is(t, f.GetView(buf[:10], column, f.next, at, box), mpi.ErrInvalid, "needs 11 elements")
			check.Is(t, f.PutView(nil, mpi.View{}, f.next, at, mpi.Strided(0, 2, 2, 1)), mpi.ErrInvalid, "overlap")
		},
	})
}

func TestWindowsCheckHintsOperationsAndCommunicators(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := check.Must(rma.Allocate[mpi.Loc[int]](world, 1, rma.Hints(map[string]string{"accumulate_ordering": "none"})))
		check.OK(t, w.LockAll(), check.Err(check.Must(w.Rget(w.Local(), mpi.ProcNull, 0)).Wait(t.Context())))
		check.Is(t, w.Accumulate(make([]mpi.Loc[int], 1), 0, 0, mpi.MinLoc), mpi.ErrInvalid, "for collectives")
		check.Is(t, check.Err(rma.Allocate[int](world, 1, rma.Hints(map[string]string{"": "value"}))), mpi.ErrInvalid, "hint")
		inter := check.Must(mpi.Self().Intercomm(0, world, 1-world.Rank(), 0))
		check.Is(t, check.Err(rma.Allocate[int](inter, 1)), mpi.ErrInvalid, "inter-communicator")
		check.Is(t, check.Err(rma.NewMesh(inter)), mpi.ErrInvalid, "inter-communicator")
	})
}
