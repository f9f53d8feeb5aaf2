package ofi_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/ofi"
)

// Tags let a receiver take messages in another order than they were sent in.
func ExampleEndpoint_RecvTagged() {
	ctx := context.Background()
	a, b := must(ofi.Open(ofi.UseDomain("lo"))), must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(a.Close(), b.Close()) }()
	peer := must(a.AddPeer(b.Address()))

	try(a.SendTagged(ctx, peer, 1, []byte("first")), a.SendTagged(ctx, peer, 2, []byte("second")))

	buf := make([]byte, 64)
	for _, tag := range []uint64{2, ofi.AnyTag} {
		status := must(b.RecvTagged(ctx, ofi.AnyPeer, tag, buf))
		fmt.Printf("tag %d: %s\n", status.Tag, buf[:status.Len])
	}
	// Output:
	// tag 2: second
	// tag 1: first
}

// A receiver finds out the length of a message before it allocates the buffer.
func ExampleEndpoint_Probe() {
	ctx := context.Background()
	a, b := must(ofi.Open(ofi.UseDomain("lo"))), must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(a.Close(), b.Close()) }()
	peer := must(a.AddPeer(b.Address()))

	try(a.Send(ctx, peer, []byte("of any length")))

	status := must(b.Probe(ctx, ofi.AnyPeer))
	buf := make([]byte, status.Len)
	must(b.Recv(ctx, status.Peer, buf))
	fmt.Printf("%d bytes: %s\n", len(buf), buf)
	// Output: 13 bytes: of any length
}

// A long Send waits for its receive, so a goroutine that is to make both uses requests.
func ExampleRequest() {
	ctx := context.Background()
	a, b := must(ofi.Open(ofi.UseDomain("lo"))), must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(a.Close(), b.Close()) }()
	peer := must(a.AddPeer(b.Address()))

	out, in := make([]byte, 1<<20), make([]byte, 1<<20)
	sent, received := must(a.Isend(peer, out)), must(b.Irecv(ofi.AnyPeer, in))
	// Neither buffer may be used until its request has completed.
	must(sent.Wait(ctx))
	fmt.Println(must(received.Wait(ctx)).Len)
	// Output: 1048576
}

// A receive that no message has matched is cancelled after a while.
func ExampleRequest_Cancel() {
	e := must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(e.Close()) }()

	request := must(e.Irecv(ofi.AnyPeer, make([]byte, 64)))
	select {
	case <-request.Done():
	case <-time.After(time.Millisecond):
		request.Cancel()
	}
	_, err := request.Wait(context.Background())
	fmt.Println(errors.Is(err, context.Canceled))
	// Output: true
}
