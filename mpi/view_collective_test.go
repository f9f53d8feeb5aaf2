package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestViewsInCollectives(t *testing.T) {
	for _, mode := range []string{"off", "on"} {
		t.Run("direct mode "+mode, func(t *testing.T) {
			mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
				grid := check.Must(world.Cartesian([]int{2, 2}, []bool{true, false}, false))
				t.Run("pencils are transposed where they lie", func(t *testing.T) { transposePencils(t, grid) })
				t.Run("a matrix is dealt out and collected", func(t *testing.T) { dealMatrix(t, grid) })
				t.Run("a halo exchange is one call", func(t *testing.T) { exchangeHalos(t, grid) })
				t.Run("ranks broadcast through different views", func(t *testing.T) { broadcastUnalike(t, world) })
				t.Run("SendrecvReplace shifts round a ring", func(t *testing.T) { shiftInPlace(t, world) })
				t.Run("bad arguments are refused", func(t *testing.T) { refuseBadViews(t, world) })
			}, mpitest.Env("WEFT_DIRECT="+mode))
		})
	}
}

// share returns the part of n that one of two ranks has.
func share(n, rank int) (start, size int) { return n * rank / 2, n*(rank+1)/2 - n*rank/2 }

// transposePencils takes an array from pencils along z to pencils along y, and then along x, as a parallel FFT does.
func transposePencils(t *testing.T, grid *mpi.Comm) {
	global, at := [3]int{5, 7, 9}, check.Must(grid.CartCoords(grid.Rank()))
	pencil := func(along int) (dims []int, cells []complex128) {
		start, coords := make([]int, 3), at
		dims = slices.Clone(global[:])
		for d := range dims {
			if d != along {
				start[d], dims[d] = share(global[d], coords[0])
				coords = coords[1:]
			}
		}
		for i := range dims[0] * dims[1] * dims[2] {
			c := coordsIn(dims, i)
			cells = append(cells, complex(float64(start[0]+c[0]), float64(100*(start[1]+c[1])+start[2]+c[2])))
		}
		return dims, cells
	}
	cut := func(dims []int, along int) (views []mpi.View) {
		for rank := range 2 {
			start, size := make([]int, 3), slices.Clone(dims)
			start[along], size[along] = share(dims[along], rank)
			views = append(views, mpi.Subarray(dims, start, size))
		}
		return views
	}
	zDims, z := pencil(2)
	yDims, wantY := pencil(1)
	xDims, wantX := pencil(0)
	y, x := make([]complex128, len(wantY)), make([]complex128, len(wantX))
	check.OK(t, mpi.Alltoallw(check.Must(grid.CartSub(false, true)), y, cut(yDims, 1), z, cut(zDims, 2)))
	check.OK(t, await(mpi.Ialltoallw(check.Must(grid.CartSub(true, false)), x, cut(xDims, 0), y, cut(yDims, 1))))
	check.Equal(t, "the pencils", [][]complex128{y, x}, [][]complex128{wantY, wantX})
}

func dealMatrix(t *testing.T, grid *mpi.Comm) {
	const root = 1
	me, matrix := grid.Rank(), check.Sequence[int](1, 7*5)
	var parts []modelView
	for rank := range grid.Size() {
		parts = append(parts, cyclicView([]int{7, 5}, []int{2, 2}, []int{2, 2}, check.Must(grid.CartCoords(rank))))
	}
	views := plainViews(parts)
	local := make([]int, views[me].Len())
	check.OK(t, mpi.ScatterView(grid, local, mpi.View{}, matrix, views, root))
	check.Equal(t, "this rank's part", local, mapped(parts[me].picked, func(at int) int { return matrix[at] }))

	ownPart := func() []int {
		sparse := make([]int, len(matrix))
		for _, at := range parts[me].picked {
			sparse[at] = matrix[at]
		}
		return sparse
	}
	got := ownPart()
	check.OK(t, mpi.GatherView(grid, got, views, got, views[me], root))
	check.Equal(t, "gathered in place", got, pick(me == root, matrix, ownPart()))
	got = ownPart()
	check.OK(t, await(mpi.Ialltoallw(grid, got, views, got, slices.Repeat(views[me:me+1], 4))))
	check.Equal(t, "gathered in place on every rank", got, matrix)
}

// exchangeHalos has one cell on each rank, in the middle of nine. Both neighbours in the first dimension are one rank.
func exchangeHalos(t *testing.T, grid *mpi.Comm) {
	me := grid.Rank()
	cells := []int{-1, -1, -1, -1, me, -1, -1, -1, -1}
	cell := func(at int) mpi.View { return mpi.Indexed([]int{at}) }
	halos, want := mapped([]int{1, 7, 3, 5}, cell), slices.Clone(cells)
	halos[2+me%2] = mpi.View{} // that of a ProcNull
	want[1], want[7], want[5-me%2*2] = me^2, me^2, me^1
	check.OK(t, mpi.NeighborAlltoallw(grid, cells, halos, cells, mapped([]int{4, 4, 4, 4}, cell)))
	check.Equal(t, "the cells", cells, want)
}

// broadcastUnalike is long enough for a library to cut into segments.
func broadcastUnalike(t *testing.T, c *mpi.Comm) {
	const n = 40000
	stride := 1 + (c.Rank()+c.Rank()/2)%2
	for root := range 2 {
		buf, want := make([]int, 2*n), make([]int, 2*n)
		for i := range n {
			want[i*stride] = i + 1
		}
		if c.Rank() == root {
			copy(buf, want)
		}
		check.OK(t, mpi.BcastView(c, buf, mpi.Strided(0, n, 1, stride), root))
		check.Equal(t, "the buffer is right", slices.Equal(buf, want), true)
	}
}

func shiftInPlace(t *testing.T, c *mpi.Comm) {
	ctx, me := t.Context(), c.Rank()
	next, prev := (me+1)%4, (me+3)%4
	for _, n := range []int{0, 3, rendezvous} {
		buf := check.Sequence[int32](me, n)
		status := check.Must(mpi.SendrecvReplace(ctx, c, buf, mpi.View{}, next, 1, mpi.AnySource, 1))
		check.Equal(t, "the status", status, mpi.Status{Source: prev, Tag: 1, Count: n})
		check.Equal(t, "the buffer has been replaced", slices.Equal(buf, check.Sequence[int32](prev, n)), true)
		check.OK(t, c.Barrier())
	}
	buf := []int{me, -1, 10 + me}
	check.Must(mpi.SendrecvReplace(ctx, c, buf, mpi.Indexed([]int{2, 0}), pick(me == 3, mpi.ProcNull, next), 2, pick(me == 0, mpi.ProcNull, prev), 2))
	check.Equal(t, "a shift along a line", buf, []int{max(me-1, 0), -1, 10 + max(me-1, 0)})
	check.Is(t, check.Err(mpi.SendrecvReplace(ctx, c, buf, mpi.Indexed([]int{1, 1}), me, 0, me, 0)), mpi.ErrInvalid, "SendrecvReplace", "twice")
	check.Is(t, check.Err(mpi.SendrecvReplace(ctx, c, buf, mpi.Indexed([]int{3}), me, 0, me, 0)), mpi.ErrInvalid, "needs 4 elements")
}

func refuseBadViews(t *testing.T, c *mpi.Comm) {
	dst, src := make([]int, 8), make([]int, 8)
	columns := func(first ...int) []mpi.View {
		return mapped(first, func(at int) mpi.View { return mpi.Strided(at, 2, 1, 4) })
	}
	all, twice := columns(0, 1, 2, 3), mpi.Indexed([]int{1, 1})
	check.Is(t, mpi.Alltoallw(c, dst, all[:3], src, all), mpi.ErrInvalid, "dst has 3 views, for 4 blocks")
	check.Is(t, mpi.Alltoallw(c, dst, all, src, columns(0, 1, 4, 3)), mpi.ErrInvalid, "block 2 of src", "needs 9 elements")
	check.Is(t, mpi.Alltoallw(c, dst, columns(0, 1, 2, 2), src, all), mpi.ErrInvalid, "two blocks of dst overlap")
	check.Is(t, mpi.Alltoallw(c, dst, all, dst, columns(1, 2, 3, 0)), mpi.ErrInvalid, "dst and src overlap")
	check.Is(t, mpi.Alltoallw(c, dst, all, src, make([]mpi.View, 4)), mpi.ErrInvalid, "2 elements in dst and 8 in src")
	check.Is(t, check.Err(mpi.IscatterView(c, dst, twice, src, all, 0)), mpi.ErrInvalid, "IscatterView", "twice")
	check.Is(t, mpi.BcastView(c, dst, twice, (c.Rank()+1)%4), mpi.ErrInvalid, "twice")
	check.Is(t, mpi.GatherView(c, dst, all, src, all[0], 4), mpi.ErrInvalid, "rank 4")
	check.Is(t, mpi.NeighborAlltoallw(c, dst, nil, src, nil), mpi.ErrInvalid, "no neighbours")
	check.Is(t, check.Err(c.DistGraphWeighted([]mpi.Edge{{From: 0, To: 1}}, nil, false)), mpi.ErrInvalid, "1 edges and 0 weights")
	check.Is(t, check.Err(c.DistGraphWeighted([]mpi.Edge{{From: 0, To: 1}}, []int{-1}, false)), mpi.ErrInvalid, "weight -1")
	check.Is(t, check.Err(c.DistGraphAdjacentWeighted(nil, nil, []int{0}, []int{1 << 31}, false)), mpi.ErrInvalid, "weight 2147483648")
	check.Is(t, check.Err(c.DistGraphAdjacentWeighted(nil, []int{1}, nil, nil, false)), mpi.ErrInvalid, "0 sources with 1 weights")
}

func TestCollectivesRefuseExactlyTheViewsThatMeet(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		c, rng, refused := check.Must(world.DistGraphAdjacent([]int{0, 0}, []int{0, 0}, false)), rand.New(rand.NewPCG(7, 8)), 0
		for range 500 {
			var views []mpi.View
			reads, writes, n := map[int]bool{}, map[int]int{}, 2+rng.IntN(3)
			for i := range 4 {
				v := stridedView(rng.IntN(40), n, 1, 1+rng.IntN(9))
				if coin(rng) {
					v = indexedView(rng.Perm(80)[:n], nil)
				}
				views = append(views, v.view)
				for _, at := range v.picked {
					if i < 2 {
						writes[at]++
					} else {
						reads[at] = true
					}
				}
			}
			meet, buf := false, make([]int16, 80)
			for at, times := range writes {
				meet = meet || times > 1 || reads[at]
			}
			for range 2 { // the second time, the answer may have been kept
				if err := mpi.NeighborAlltoallw(c, buf, views[:2], buf, views[2:]); meet {
					refused++
					check.Is(t, err, mpi.ErrInvalid, "overlap")
				} else {
					check.OK(t, err)
				}
			}
		}
		check.Equal(t, "both outcomes are common", refused > 200 && refused < 800, true)
	})
}

func TestCheckKnowsWhichElementsViewsOwnAndMove(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		me, buf := c.Rank(), make([]int, 10)
		list := func(at ...int) mpi.View { return mpi.Indexed(at) }
		to, from := []mpi.View{list(4, 0), list(8, 2)}, []mpi.View{list(1, 1), list(9, 3)}
		r := check.Must(mpi.Ialltoallw(c, buf, to, buf, from))
		between := check.Must(mpi.IrecvView(c, buf, list(7, 5), me, 0))
		check.Is(t, mpi.SendView(c, buf, list(6, 5), me, 0), mpi.ErrInvalid, "overlaps", "mpi.IrecvView at")
		check.OK(t, mpi.SendView(c, buf, list(6, 1), me, 0), mpi.WaitAll(t.Context(), r, between))

		if me == 0 {
			from[1] = list(9, 3, 1)
		}
		check.Is(t, mpi.Alltoallw(c, buf, to, buf, from), mpi.ErrMismatch, "sends 3 × int", "expects 2 × int")
		check.Is(t, mpi.BcastView(c, buf, from[1], 0), mpi.ErrMismatch, "lengths differ")
		check.Is(t, mpi.GatherView(c, buf, to, buf, from[0], me), mpi.ErrMismatch, "roots differ")
	}, checked)
}
