package ofi_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/ofi"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Two endpoints, which would mostly be in two processes. One sends the other the key to a counter.
func Example() {
	ctx := context.Background()
	owner := must(ofi.Open(ofi.Need(ofi.Atomics)))
	user := must(ofi.Open(ofi.Need(ofi.Atomics)))

	region := must(owner.Register(make([]byte, 8), ofi.Readable|ofi.Writable))
	peer := must(owner.AddPeer(user.Address()))
	must(0, owner.Send(ctx, peer, must(region.Key().MarshalBinary())))

	var key ofi.Key
	buf := make([]byte, 64)
	status := must(user.Recv(ctx, ofi.AnyPeer, buf))
	must(0, key.UnmarshalBinary(buf[:status.Len]))
	for range 2 {
		fmt.Println(ofi.Fetch(ctx, user, status.Peer, key, 0, ofi.Sum, int64(5)))
	}
	fmt.Println(user.Close(), owner.Close())
	// Output:
	// 0 <nil>
	// 5 <nil>
	// <nil> <nil>
}
