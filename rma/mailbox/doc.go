// Package mailbox sends many small values to the ranks that own them, and runs a handler on each. It gathers the values into
// batches, and the handlers may send more.
//
//	package main
//
//	import (
//		"context"
//		"fmt"
//
//		"github.com/weft-hpc/weft/mpi"
//		"github.com/weft-hpc/weft/rma"
//		"github.com/weft-hpc/weft/rma/mailbox"
//	)
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			counts := map[int]int{}
//			box, err := mailbox.New(mesh, 1, func(_ *mailbox.Outbox[int], _, v int) { counts[v]++ })
//			for i := 0; i < 1000 && err == nil; i++ {
//				v := i * i % 7
//				err = box.Post(ctx, v%world.Size(), v)
//			}
//			if err == nil {
//				err = box.Quiesce(ctx)
//			}
//			fmt.Println(counts)
//			return err // Run closes the mesh
//		})
//	}
//
// # Memory
//
// Up to 64 ranks send to each other directly. More form a square grid, in which a value goes along its sender's row and then
// along its receiver's column. So a rank has about twice the square root of the ranks as its peers: 126 of 4,096, and 631
// of 100,000.
//
// A batch has 32 KiB, or with many peers as little as 2 KiB. For each peer, a rank fills up to three batches for what the program
// posts: one with its own values for that peer, one with those for the peer to pass on, and one with those that it passes on
// itself. Each may have four more on their way. At 100,000 ranks that is at most 19 MB, and as much again if handlers
// post. A channel to each peer adds 1 to 4 KiB.
//
// [Box.Post] waits for a slow rank. A handler cannot wait, so what it posts is queued. While more than 1 MiB of that is
// waiting, its rank handles only values that handlers have posted, and so holds back those who call Box.Post. The queues are therefore
// bounded by what the batches that have been let in lead to. In a search that begins with one value, that is its whole frontier.
package mailbox
