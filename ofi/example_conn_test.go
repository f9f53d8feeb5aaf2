package ofi_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/ofi"
)

// One side listens and the other connects. A grouped receive then takes two messages, each into the part with its tag.
func ExampleNet() {
	ctx := context.Background()
	device := must(ofi.Devices(ofi.UseDomain("lo")))[0]
	receiver, sender := must(device.Open()), must(device.Open())
	defer func() { try(sender.Close(), receiver.Close()) }()

	listener := must(receiver.Listen())
	out := must(sender.Connect(ctx, listener.Handle())) // The handle would normally come from another process.
	in := must(listener.Accept(ctx))

	head, body := make([]byte, 64), make([]byte, 64)
	request := must(in.Irecv(ofi.Part{Buf: head, Tag: 1}, ofi.Part{Buf: body, Tag: 2}))
	try(out.Send(ctx, 2, []byte("world")), out.Send(ctx, 1, []byte("hello,")))
	must(request.Wait(ctx))
	sizes := request.Sizes()
	fmt.Printf("%s %s\n", head[:sizes[0]], body[:sizes[1]])
	// Output: hello, world
}
