// Package rma has two ways to move data between ranks without MPI's matching of sends and receives. A channel is an
// ordered stream of messages from one rank to another, much like a buffered Go channel. A window is MPI's one-sided
// communication: memory that other ranks read and write.
//
// In this program, every rank sends its number to rank 0 through a channel:
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			const id = 1
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			out, err := rma.NewSender[int](mesh, 0, id)
//			if err != nil {
//				return err
//			}
//			// If Send fails, rank 0 receives its error in place of the message.
//			err = out.CloseWithError(out.Send(ctx, []int{world.Rank()}))
//			if err != nil || world.Rank() != 0 {
//				return err
//			}
//			in, err := rma.NewInbox[int](mesh, id, world.Size())
//			if err != nil {
//				return err
//			}
//			for msg, err := range in.All(ctx) {
//				if err != nil {
//					return err
//				}
//				fmt.Println("rank", msg.From, "sent", msg.Data)
//			}
//			return nil
//		})
//	}
//
// # Channels
//
// The ranks first make a [Mesh], which is the only collective step. A channel then has two ends, which the two ranks
// open separately with the same id: a [Sender], and either a [Receiver] or an [Inbox]. An inbox receives from several
// senders. A message is a slice. To send values that hold strings, slices, maps or pointers, use a [ValueSender].
//
// # Windows
//
// [Allocate], [AllocateShared], [Create] and [CreateDynamic] make a [Window]. Its methods are MPI's calls:
// [Window.Put], [Window.Get] and [Window.Accumulate] access another rank's memory, within an epoch that [Window.Fence],
// [Window.Start] or [Window.Lock] has opened. [Atomic] has atomic operations that need no epoch.
//
// # Elements and errors
//
// As in package mpi, the elements of a message or a window may be of any type that has a size and holds no pointers.
// Errors are of type [mpi.Error], apart from the io.EOF that ends a channel. Test for their causes with [errors.Is].
package rma
