package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestGridGeometry(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		me, none := world.Rank(), mpi.ProcNull
		grid := check.Must(check.Must(world.Cartesian([]int{0, 0}, []bool{true, false}, false)).Dup())
		dims, periodic, err := grid.CartDims()
		check.Equal(t, "CartDims", []any{dims, periodic, err}, []any{[]int{2, 2}, []bool{true, false}, nil})
		check.Equal(t, "CartCoords", check.Must(grid.CartCoords(me)), []int{me / 2, me % 2})
		check.Equal(t, "CartRank", []int{check.Must(grid.CartRank(-3, 1)), check.Must(grid.CartRank(0, 2))}, []int{3, none})
		source, dest, err := grid.CartShift(1, 1)
		check.Equal(t, "CartShift", []int{source, check.Must(dest, err)}, [][]int{{none, me + 1}, {me - 1, none}}[me%2])
		column := check.Must(grid.CartSub(true, false))
		check.Equal(t, "CartSub", check.Must(column.Group()).Translate(check.Must(world.Group())), []int{me % 2, me%2 + 2})
		check.Equal(t, "ranks of a smaller grid", check.Must(world.Cartesian([]int{3}, nil, true)).Size(), 3*(1-me/3))

		_, _, errShift := grid.CartShift(2, 1)
		for phrase, err := range map[string]error{
			"cannot fill":              check.Err(world.Cartesian([]int{3, 2}, nil, false)),
			"do not divide":            check.Err(world.Cartesian([]int{3, 0}, nil, false)),
			"2 dimensions and 1 perio": check.Err(world.Cartesian([]int{2, 2}, []bool{true}, false)),
			"has no grid":              check.Err(world.CartCoords(0)),
			"1 flags, for 2":           check.Err(grid.CartSub(false)),
			"1 coordinates":            check.Err(grid.CartRank(0)),
			"CartCoords: invalid":      check.Err(grid.CartCoords(4)),
			"dimension 2":              errShift,
			"rank 4":                   check.Err(world.DistGraph([]mpi.Edge{{From: 0, To: 4}}, false)),
		} {
			check.Is(t, err, mpi.ErrInvalid, phrase)
		}
	})
}

// exchangesWithNeighbors runs every neighbour collective. slot gives the block of a source's that arrives in
// block i here.
func exchangesWithNeighbors(t *testing.T, c *mpi.Comm, slot func(i, source int) int) {
	t.Helper()
	sources, dests, err := c.Neighbors()
	check.OK(t, err)
	me := c.Rank()
	for way := range 8 {
		blocking, varied, same := way&1 == 0, way&2 != 0, way&4 != 0
		block := func(from, i int) []int {
			if from == mpi.ProcNull {
				return []int{0, 0}
			}
			if same {
				i = 0
			}
			if varied {
				return slices.Repeat([]int{1 + 100*from + i}, (from+i)%3)
			}
			return []int{1 + from, i}
		}
		var src, want []int
		var to, from mpi.Blocks
		for i := range dests {
			src, from.Counts = append(src, block(me, i)...), append(from.Counts, len(block(me, i)))
		}
		for i, source := range sources {
			b := block(source, slot(i, source))
			want, to.Counts = append(want, b...), append(to.Counts, len(b))
		}
		both := append(make([]int, len(want)), src...) // one array, as in a halo exchange
		dst, src := both[:len(want)], both[len(want):]
		switch way {
		case 0:
			err = mpi.NeighborAlltoall(c, dst, src)
		case 1:
			err = await(mpi.IneighborAlltoall(c, dst, src))
		case 2:
			at := len(want)
			for _, count := range from.Counts {
				from.Offsets, at = append(from.Offsets, at), at+count
			}
			err = mpi.NeighborAlltoallv(c, both, to, both, from)
		case 3:
			err = await(mpi.IneighborAlltoallv(c, dst, to, src, from))
		case 4:
			err = mpi.NeighborAllgather(c, dst, block(me, 0))
		case 5:
			err = await(mpi.IneighborAllgather(c, dst, block(me, 0)))
		case 6:
			err = mpi.NeighborAllgatherv(c, dst, to, block(me, 0))
		case 7:
			err = await(mpi.IneighborAllgatherv(c, dst, to, block(me, 0)))
		}
		if err != nil || !slices.Equal(dst, want) {
			t.Errorf("blocking %v, varied %v, all-gather %v: got %v, %v; want %v", blocking, varied, same, dst, err, want)
		}
	}
}

func TestNeighborCollectivesOnGrids(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		// In a periodic dimension of one or two ranks, both neighbours are the same rank.
		for _, dims := range [][]int{{4}, {2, 2}, {1, 4}, {1, 2, 1, 2, 1}} {
			for _, periodic := range []bool{false, true} {
				t.Run(fmt.Sprint(dims, periodic), func(t *testing.T) {
					grid := check.Must(world.Cartesian(dims, slices.Repeat([]bool{periodic}, len(dims)), false))
					exchangesWithNeighbors(t, grid, func(i, _ int) int { return i ^ 1 })
				})
			}
		}
	})
}

func TestNeighborCollectivesOnGraphs(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		sources, dests := [][]int{{}, {2, 0}, {0, 1, 2}, {}}, [][]int{{2, 1}, {2}, {1, 2}, {}}
		var edges []mpi.Edge
		for _, to := range dests[(me+1)%4] {
			edges = append(edges, mpi.Edge{From: (me + 1) % 4, To: to})
		}
		for i, graph := range []*mpi.Comm{
			check.Must(world.DistGraphAdjacent(sources[me], dests[me], false)), check.Must(world.DistGraph(edges, false)),
		} {
			ins, outs, err := graph.Neighbors()
			everyones := check.Must(mpi.AllgatherSlices(world, check.Must(outs, err)))
			exchangesWithNeighbors(t, graph, func(_, source int) int { return slices.Index(everyones[source], me) })
			want := [][]int{sources[me], dests[me]}
			for _, list := range [][]int{ins, outs, want[0], want[1]}[:4*i] { // the library chooses the order
				slices.Sort(list)
			}
			check.Equal(t, "Neighbors", [][]int{ins, outs}, want)
		}
	})
}

func TestGraphOfAGridKeepsTheOrderOfRepeatedEdges(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		me, grid := world.Rank(), check.Must(world.Cartesian([]int{2}, nil, false))
		graph := check.Must(grid.DistGraphAdjacent([][]int{{1, 1, 1}, {}}[me], [][]int{{}, {0, 0, 0}}[me], false))
		dst := make([]int, 3*(1-me))
		check.OK(t, mpi.NeighborAlltoall(graph, dst, check.Sequence[int](1, 3*me)))
		check.Equal(t, "the blocks", dst, check.Sequence[int](1, len(dst)))

		point := check.Must(grid.CartSub(false))
		check.OK(t, mpi.NeighborAlltoall(point, []int{}, nil))
		check.Equal(t, "a grid of no dimension", []int{point.Size(), check.Must(point.CartRank())}, []int{1, 0})
	})
}
