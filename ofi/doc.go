// Package ofi gives goroutines reliable messages and remote memory access over libfabric. It needs no MPI and no
// launcher: processes exchange their addresses in any way they like.
//
// Run without arguments, this program prints its address and waits for a message. Run with that address as its
// argument, it sends the message:
//
//	func main() {
//		if err := run(context.Background()); err != nil {
//			log.Fatal(err)
//		}
//	}
//
//	func run(ctx context.Context) error {
//		e, err := ofi.Open()
//		if err != nil {
//			return err
//		}
//		defer e.Close()
//		if len(os.Args) == 1 {
//			fmt.Println(e.Address())
//			buf := make([]byte, 64)
//			status, err := e.Recv(ctx, ofi.AnyPeer, buf)
//			if err != nil {
//				return err
//			}
//			fmt.Printf("%s\n", buf[:status.Len])
//			return nil
//		}
//		var address ofi.Address
//		if err := address.UnmarshalText([]byte(os.Args[1])); err != nil {
//			return err
//		}
//		peer, err := e.AddPeer(address)
//		if err != nil {
//			return err
//		}
//		return e.Send(ctx, peer, []byte("hello"))
//	}
//
// # Endpoints
//
// An [Endpoint] sends and receives messages, with or without tags. Weft matches the messages itself, in place of the
// provider, so that every provider has flow control, cancellation, timeouts and a clean close. An endpoint can also
// read, write and atomically update a [Region] of a peer's memory. Those operations are the provider's own.
//
// An endpoint makes progress in the background, and a goroutine that waits for it holds no OS thread. A buffer belongs
// to its operation until that operation has completed.
//
// # Connections
//
// A [Device] offers one-way connections instead, modelled on NCCL's network API. One side listens and accepts, the
// other connects and sends, and each receive is a group of buffers.
//
// # The library
//
// libfabric is loaded on first use. Weft takes the copy that the process has already loaded, or else the file that
// WEFT_OFI_LIB names, or else libfabric.so.1. [Transport] runs the channels and software windows of package rma over
// it.
package ofi
