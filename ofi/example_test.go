package ofi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/ofi"
)

// must and try stand in for the handling of errors.
func must[T any](v T, err error) T {
	try(err)
	return v
}

func try(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

// A client sends a request, and the server answers whoever has sent it. Like the other examples, this one opens both
// endpoints on the loopback interface. They would normally be in two processes, and need no options.
func Example() {
	ctx := context.Background()
	client, server := must(ofi.Open(ofi.UseDomain("lo"))), must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(client.Close(), server.Close()) }()

	peer := must(client.AddPeer(server.Address()))
	try(client.Send(ctx, peer, []byte("ping")))

	buf := make([]byte, 64)
	status := must(server.Recv(ctx, ofi.AnyPeer, buf))
	fmt.Printf("the server has %s\n", buf[:status.Len])
	try(server.Send(ctx, status.Peer, []byte("pong")))

	status = must(client.Recv(ctx, peer, buf))
	fmt.Printf("the client has %s\n", buf[:status.Len])
	// Output:
	// the server has ping
	// the client has pong
}

// An address can be passed on as text, such as in a file or on a command line.
func ExampleAddress() {
	e := must(ofi.Open(ofi.UseDomain("lo")))
	defer func() { try(e.Close()) }()
	text := e.Address().String()

	var address ofi.Address
	try(address.UnmarshalText([]byte(text)))
	fmt.Println(address == e.Address())
	// Output: true
}
