// Package rma moves data between ranks without a matching call on the other side: through channels, which
// work as Go's do, and through MPI's windows.
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			out, err := rma.NewSender[int](mesh, 0, 1)
//			if err != nil {
//				return err
//			}
//			err = out.Send(ctx, []int{world.Rank()})
//			if err := out.CloseWithError(err); err != nil || world.Rank() != 0 { // the inbox gets the error of Send
//				return err
//			}
//			in, err := rma.NewInbox[int](mesh, 1, world.Size())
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
// Elements are as in package mpi, and so are errors: each is an [mpi.Error], apart from io.EOF. For values with
// pointers there is [ValueSender].
package rma
