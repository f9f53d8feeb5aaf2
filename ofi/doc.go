// Package ofi is libfabric for goroutines. It needs no MPI: peers swap their addresses however they like.
//
//	e, err := ofi.Open()
//	if err != nil {
//		return err
//	}
//	defer e.Close()
//	peer, err := e.AddPeer(theirs) // the e.Address() of another process
//	if err != nil {
//		return err
//	}
//	return e.Send(ctx, peer, []byte("hello"))
//
// Messages go over Weft's packet path, which gives back-pressure, cancellation, timeouts and a clean close on every
// provider. Remote reads, writes and atomics are the provider's own.
//
// A [Device] has connections instead, as NCCL's network API does: listen, connect, accept, and receives in groups.
//
// An [Endpoint] advances in the background, and a goroutine that waits for one holds no OS thread. A buffer belongs to its
// operation until that has completed. libfabric is loaded on first use: the one that the process has already, or
// the file in WEFT_OFI_LIB, or libfabric.so.1.
package ofi
