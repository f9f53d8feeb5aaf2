// Command heat spreads heat over a square plate whose top edge is hot. Each rank has a box of the plate, and
// swaps its edges with its neighbours at each step. All ranks write one checkpoint together, from which any
// number of ranks can go on:
//
//	mpirun -n 4 heat -steps 500 -save plate
//	mpirun -n 6 heat -steps 500 -load plate -save plate
//
// The checkpoint is the plate's float64s, row by row.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/weft-hpc/weft/mpi"
)

var (
	size  = flag.Int("size", 256, "the number of cells along an edge")
	steps = flag.Int("steps", 1000, "the number of steps")
	load  = flag.String("load", "", "the checkpoint to start from")
	save  = flag.String("save", "", "the checkpoint to write")
)

func main() {
	flag.Parse()
	mpi.Run(run)
}

func run(ctx context.Context, world *mpi.Comm) error {
	b, err := newBox(world, *size)
	if err != nil {
		return err
	}
	if *load != "" {
		if err := b.checkpoint(*load, os.O_RDONLY, mpi.ReadAtAll); err != nil {
			return fmt.Errorf("loading %s: %w", *load, err)
		}
	}
	change := 0.0
	for range *steps {
		if err := b.swapEdges(ctx); err != nil {
			return err
		}
		change = b.step()
	}
	if change, err = mpi.AllreduceOne(b.grid, change, mpi.Max); err != nil {
		return err
	}
	if b.grid.Rank() == 0 {
		fmt.Printf("the last step changed a cell by at most %.6g\n", change)
	}
	if *save == "" {
		return nil
	}
	return b.checkpoint(*save, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mpi.WriteAtAll)
}

// box is one rank's cells, inside a halo that holds copies of its neighbours' edges.
type box struct {
	grid          *mpi.Comm
	rows, columns int
	cells, next   []float64
	inner, place  mpi.View // the cells within the halo, and within the plate
	shifts        []shift
}

// shift sends an edge one way, and fills the opposite side of the halo.
type shift struct {
	edge, halo   mpi.View
	dest, source int
}

func newBox(world *mpi.Comm, size int) (*box, error) {
	grid, err := world.Cartesian([]int{0, 0}, nil, true)
	if err != nil {
		return nil, err
	}
	dims, _, err := grid.CartDims()
	if err != nil {
		return nil, err
	}
	if size < dims[0] {
		return nil, fmt.Errorf("%d rows are too few for a grid of %v ranks", size, dims)
	}
	at, err := grid.CartCoords(grid.Rank())
	if err != nil {
		return nil, err
	}
	near, _, err := grid.Neighbors() // ProcNull at the plate's edges, where the halo stays as it is
	if err != nil {
		return nil, err
	}
	up, down, left, right := near[0], near[1], near[2], near[3]

	top, side := at[0]*size/dims[0], at[1]*size/dims[1]
	rows, columns := (at[0]+1)*size/dims[0]-top, (at[1]+1)*size/dims[1]-side
	if err := checkMemory(2 * 8 * (rows + 2) * (columns + 2)); err != nil {
		return nil, err
	}
	part := func(row, column, height, width int) mpi.View {
		return mpi.Subarray([]int{rows + 2, columns + 2}, []int{row, column}, []int{height, width})
	}
	b := &box{
		grid: grid, rows: rows, columns: columns,
		cells: make([]float64, (rows+2)*(columns+2)), next: make([]float64, (rows+2)*(columns+2)),
		inner: part(1, 1, rows, columns), place: mpi.Subarray([]int{size, size}, []int{top, side}, []int{rows, columns}),
		shifts: []shift{
			{part(1, 1, 1, columns), part(rows+1, 1, 1, columns), up, down},
			{part(rows, 1, 1, columns), part(0, 1, 1, columns), down, up},
			{part(1, 1, rows, 1), part(1, columns+1, rows, 1), left, right},
			{part(1, columns, rows, 1), part(1, 0, rows, 1), right, left},
		},
	}
	for i := 0; i < columns+2 && up == mpi.ProcNull; i++ {
		b.cells[i], b.next[i] = 100, 100
	}
	return b, nil
}

// checkMemory refuses a box that is larger than this rank's share of its host's memory.
func checkMemory(bytes int) error {
	var host syscall.Sysinfo_t
	if err := syscall.Sysinfo(&host); err != nil {
		return err
	}
	_, ranks, _ := mpi.Host() // 0 if the launcher does not say
	if share := int(host.Totalram) * int(host.Unit) / max(ranks, 1); bytes > share {
		return fmt.Errorf("this rank's box needs %d MiB and its share of memory is %d MiB; lower -size", bytes>>20, share>>20)
	}
	return nil
}

func (b *box) swapEdges(ctx context.Context) error {
	for tag, s := range b.shifts {
		if _, err := mpi.SendrecvView(ctx, b.grid, b.cells, s.edge, s.dest, tag, s.halo, s.source, tag); err != nil {
			return err
		}
	}
	return nil
}

// step makes each cell the mean of its neighbours, and returns the greatest change.
func (b *box) step() (change float64) {
	width := b.columns + 2
	for row := 1; row <= b.rows; row++ {
		for i := row*width + 1; i <= row*width+b.columns; i++ {
			b.next[i] = (b.cells[i-width] + b.cells[i+width] + b.cells[i-1] + b.cells[i+1]) / 4
			change = max(change, math.Abs(b.next[i]-b.cells[i]))
		}
	}
	b.cells, b.next = b.next, b.cells
	return change
}

// checkpoint moves the cells to or from their place in a file, with no copy in between.
func (b *box) checkpoint(name string, flags int, move func(*mpi.File, []float64, mpi.View, int64) (int, error)) error {
	f, err := mpi.OpenFile(b.grid, name, flags, nil)
	if err != nil {
		return err
	}
	if err := mpi.SetView[float64](f, 0, b.place); err != nil {
		return err
	}
	if _, err := move(f, b.cells, b.inner, 0); err != nil {
		return err
	}
	return f.Close()
}
