// Package mailbox provides active messages for irregular work, such as a graph search or a distributed histogram. A
// rank posts many small values to other ranks, and a handler runs on each value where it arrives. The values travel in
// batches. Handlers may post further values, and [Box.Quiesce] detects when all of them have been handled.
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			counts := map[int]int{}
//			box, err := mailbox.New(mesh, 1, func(_ *mailbox.Outbox[int], _, v int) { counts[v]++ })
//			if err != nil {
//				return err
//			}
//			for i := range 1000 {
//				v := i * i % 7
//				if err := box.Post(ctx, v%world.Size(), v); err != nil {
//					return err
//				}
//			}
//			if err := box.Quiesce(ctx); err != nil {
//				return err
//			}
//			fmt.Println(counts)
//			return box.Close()
//		})
//	}
//
// # Routing
//
// In a mesh of up to 64 ranks, every rank sends directly to every other. A larger mesh is laid out as a square grid. A
// value then goes along its sender's row to a rank that forwards it along its receiver's column. So the number of peers
// that a rank sends to is about twice the square root of the number of ranks: 126 of 4,096, and 631 of 100,000.
//
// # Memory
//
// A batch holds 32 KiB, or as little as 2 KiB if the rank has many peers. For the values of [Box.Post], a rank fills up
// to three batches for each peer: one for that peer itself, one for that peer to forward, and one that this rank is
// forwarding. Each of the three may have four more batches in flight. At 100,000 ranks that comes to at most 19 MB, and
// as much again if handlers post. The channel to each peer adds 1 to 4 KiB.
//
// [Box.Post] waits for a slow rank. A handler cannot wait, so the values of [Outbox.Post] are queued. While more than 1
// MiB is queued on a rank, that rank handles only values that handlers have posted, which holds back the callers of
// Box.Post. So the queues hold no more than what follows from the batches that have already been accepted. In a search
// that begins with one value, that can be the whole frontier.
package mailbox
