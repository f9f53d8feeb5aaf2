// Package ofi is libfabric for goroutines. It needs no MPI: peers swap their addresses however they like.
//
//	port, err := ofi.OpenPort()
//	if err != nil {
//		return err
//	}
//	defer port.Close()
//	peer, err := port.AddPeer(theirs) // the port.Address() of another process
//	if err != nil {
//		return err
//	}
//	return port.Send(ctx, peer, 7, []byte("hello"))
//
// A [Port] carries tagged messages over Weft's packet path, which gives back-pressure, cancellation and a clean
// close on every provider. An [Endpoint] is the provider's own messages, and remote reads, writes and atomics.
//
// Both advance in the background, and a goroutine that waits for either holds no OS thread. A buffer belongs to its
// operation until that has completed. libfabric is loaded on first use: the one that the process has already, or
// the file in WEFT_OFI_LIB, or libfabric.so.1.
package ofi
