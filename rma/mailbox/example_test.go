package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/mailbox"
)

// Every rank posts words to the ranks that own them, which count them.
func Example() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		counts := map[string]int{}
		box, err := mailbox.New(mesh, 1, func(_ *mailbox.Outbox[string], _ int, word string) { counts[word]++ })
		if err != nil {
			return err
		}
		for _, word := range strings.Fields("the warp and the weft") {
			owner := len(word) % world.Size()
			if err := box.Post(ctx, owner, word); err != nil {
				return err
			}
		}
		// The handler may be using counts until Quiesce returns.
		if err := box.Quiesce(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has", counts)
		return box.Close()
	})
	// On two ranks, it prints:
	// rank 0 has map[warp:2 weft:2]
	// rank 1 has map[and:2 the:4]
}

// The ranks walk a binary tree whose nodes are dealt out among them. The handler of each node posts its children, and
// Quiesce finds out when the walk has ended.
func ExampleOutbox() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const nodes = 1000
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		visited := 0
		var failure error
		box, err := mailbox.New(mesh, 1, func(out *mailbox.Outbox[int], _, node int) {
			visited++
			for child := 2*node + 1; child <= 2*node+2 && child < nodes; child++ {
				failure = errors.Join(failure, out.Post(child%mesh.Size(), child))
			}
		})
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			if err := box.Post(ctx, 0, 0); err != nil {
				return err
			}
		}
		if err := box.Quiesce(ctx); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has visited", visited, "nodes")
		return errors.Join(failure, box.Close())
	})
	// On two ranks, it prints:
	// rank 0 has visited 500 nodes
	// rank 1 has visited 500 nodes
}
