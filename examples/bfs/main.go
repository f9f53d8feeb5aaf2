// Command bfs searches a Kronecker graph breadth first, and validates the result by the five rules of Graph500. One
// mailbox takes the edges to the owners of their ends. In a second, each visit to a vertex posts the visits to its
// neighbours, so the whole search is one Post and one Quiesce. Rank 0 validates alone, and so holds the whole tree.
//
//	mpirun -n 4 bfs -scale 18
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/mailbox"
)

var (
	scale = flag.Int("scale", 14, "the logarithm to base 2 of the number of vertices")
	seed  = flag.Int("seed", 1, "the seed of the graph")
)

const edgeFactor = 16 // the number of edges for each vertex

// edge has no direction. It may be a loop, and may occur more than once.
type edge struct{ U, V int }

// node is a vertex's place in the tree. The root is its own parent.
type node struct{ Parent, Level int }

var unreached = node{-1, -1}

// kronecker yields the edges numbered first, first+stride and so on. Each depends only on its number and the seed.
func kronecker(first, stride int) iter.Seq[edge] {
	// Renaming the vertices spreads those with many edges over the ranks. Both steps are one to one.
	rename := func(v int) int {
		v = (v + *seed) * 0x9e3779b1 & (1<<*scale - 1)
		return v ^ v>>(*scale/2+1)
	}
	return func(yield func(edge) bool) {
		source := new(rand.PCG)
		random := rand.New(source)
		for i := first; i < edgeFactor<<*scale; i += stride {
			source.Seed(uint64(*seed), uint64(i))
			u, v := 0, 0
			for range *scale { // Each step chooses a quarter of the adjacency matrix, with the odds 57:19:19:5.
				u, v = 2*u, 2*v
				switch p := random.IntN(100); {
				case p < 5:
					u, v = u+1, v+1
				case p < 5+19:
					u++
				case p < 5+19+19:
					v++
				}
			}
			if !yield(edge{rename(u), rename(v)}) {
				return
			}
		}
	}
}

// distribute returns the neighbours of this rank's vertices. Rank r owns the vertices from r*each on.
func distribute(ctx context.Context, world *mpi.Comm, mesh *rma.Mesh, each int) ([][]int, error) {
	neighbours := make([][]int, each)
	box, err := mailbox.New(mesh, 1, func(_ *mailbox.Outbox[edge], _ int, e edge) {
		neighbours[e.U%each] = append(neighbours[e.U%each], e.V)
	})
	if err != nil {
		return nil, err
	}
	for e := range kronecker(world.Rank(), world.Size()) {
		if err := errors.Join(box.Post(ctx, e.U/each, e), box.Post(ctx, e.V/each, edge{e.V, e.U})); err != nil {
			return nil, err
		}
	}
	err = box.Quiesce(ctx)
	return neighbours, err
}

// search returns this rank's part of the tree. No rank waits for a level to end, so a vertex may be reached by a long
// path first. It is then visited again when a shorter one arrives.
func search(ctx context.Context, world *mpi.Comm, mesh *rma.Mesh, neighbours [][]int, root int) ([]node, error) {
	type visit struct{ Vertex, Parent, Level int }
	each := len(neighbours)
	tree := slices.Repeat([]node{unreached}, each)
	box, err := mailbox.New(mesh, 2, func(out *mailbox.Outbox[visit], _ int, v visit) {
		if n := &tree[v.Vertex%each]; *n == unreached || v.Level < n.Level {
			*n = node{v.Parent, v.Level}
			for _, next := range neighbours[v.Vertex%each] {
				if err := out.Post(next/each, visit{next, v.Vertex, v.Level + 1}); err != nil {
					panic(err) // Quiesce returns this on every rank.
				}
			}
		}
	})
	if err == nil && world.Rank() == 0 {
		err = box.Post(ctx, root/each, visit{root, root, 0})
	}
	if err == nil {
		err = box.Quiesce(ctx)
	}
	return tree, err
}

// validate applies Graph500's five rules, and returns how many vertices lie at each level.
func validate(edges iter.Seq[edge], root int, tree []node) (levels []int, err error) {
	if tree[root] != (node{root, 0}) {
		return nil, fmt.Errorf("rule 1: %d is not the root of the tree", root)
	}
	joined := make([]bool, len(tree)) // whether an edge leads from the vertex to its parent
	for e := range edges {
		u, v := tree[e.U], tree[e.V]
		if (u == unreached) != (v == unreached) {
			return nil, fmt.Errorf("rule 4: the tree has only one end of the edge %v, and so misses part of its component", e)
		}
		if max(u.Level-v.Level, v.Level-u.Level) > 1 {
			return nil, fmt.Errorf("rule 3: the edge %v joins the levels %d and %d", e, u.Level, v.Level)
		}
		joined[e.U] = joined[e.U] || u.Parent == e.V
		joined[e.V] = joined[e.V] || v.Parent == e.U
	}
	levels = []int{1}
	for v, n := range tree {
		if n == unreached || v == root {
			continue
		}
		for at, steps := v, 0; at != root; at, steps = tree[at].Parent, steps+1 {
			if at < 0 || steps == len(tree) {
				return nil, fmt.Errorf("rule 1: the parents of %d do not lead to the root", v)
			}
		}
		if above := tree[n.Parent].Level; n.Level != above+1 {
			return nil, fmt.Errorf("rule 2: %d is at level %d, and its parent at level %d", v, n.Level, above)
		}
		if !joined[v] {
			return nil, fmt.Errorf("rule 5: no edge joins %d to its parent %d", v, n.Parent)
		}
		for len(levels) <= n.Level {
			levels = append(levels, 0)
		}
		levels[n.Level]++
	}
	return levels, nil
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q", flag.Arg(0))
		}
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		vertices, root := 1<<*scale, 0
		for e := range kronecker(0, 1) { // The root must have a neighbour other than itself.
			if root = e.U; e.U != e.V {
				break
			}
		}
		neighbours, err := distribute(ctx, world, mesh, (vertices+world.Size()-1)/world.Size())
		if err != nil {
			return err
		}
		part, err := search(ctx, world, mesh, neighbours, root)
		if err != nil {
			return err
		}
		tree, err := mpi.GatherAppend(world, nil, nil, part, 0)
		if err != nil || world.Rank() != 0 {
			return err
		}
		levels, err := validate(kronecker(0, 1), root, tree)
		if err == nil {
			fmt.Printf("the tree from %d is valid; of %d vertices, its levels hold %v\n", root, vertices, levels)
		}
		return err
	})
}
