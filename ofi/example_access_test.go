package ofi_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/ofi"
)

// The owner of some memory sends its key to a peer, which then writes and reads the memory without the owner's help.
func ExampleRegion() {
	ctx := context.Background()
	opts := []ofi.Option{ofi.UseDomain("lo"), ofi.Need(ofi.RMA)}
	owner, user := must(ofi.Open(opts...)), must(ofi.Open(opts...))
	defer func() { try(user.Close(), owner.Close()) }()

	region := must(owner.Register([]byte("hello, world"), ofi.Readable|ofi.Writable))
	try(owner.Send(ctx, must(owner.AddPeer(user.Address())), must(region.Key().MarshalBinary())))

	var key ofi.Key
	buf := make([]byte, 64)
	status := must(user.Recv(ctx, ofi.AnyPeer, buf))
	try(key.UnmarshalBinary(buf[:status.Len]))

	try(user.Write(ctx, status.Peer, key, 7, []byte("peers")))
	all := make([]byte, key.Len())
	try(user.Read(ctx, status.Peer, key, 0, all))
	fmt.Printf("%s\n", all)
	// Output: hello, peers
}

// A peer takes tickets from a counter in another endpoint's memory.
func ExampleFetch() {
	ctx := context.Background()
	opts := []ofi.Option{ofi.UseDomain("lo"), ofi.Need(ofi.Atomics)}
	owner, user := must(ofi.Open(opts...)), must(ofi.Open(opts...))
	defer func() { try(user.Close(), owner.Close()) }()
	key := must(owner.Register(make([]byte, 16), ofi.Readable|ofi.Writable)).Key()
	peer := must(user.AddPeer(owner.Address()))

	for range 3 {
		fmt.Println(must(ofi.Fetch(ctx, user, peer, key, 0, ofi.Sum, int64(1))))
	}
	// Output:
	// 0
	// 1
	// 2
}

// A peer adds to two numbers at once, and then reads the second.
func ExampleAccumulate() {
	ctx := context.Background()
	opts := []ofi.Option{ofi.UseDomain("lo"), ofi.Need(ofi.Atomics)}
	owner, user := must(ofi.Open(opts...)), must(ofi.Open(opts...))
	defer func() { try(user.Close(), owner.Close()) }()
	key := must(owner.Register(make([]byte, 16), ofi.Readable|ofi.Writable)).Key()
	peer := must(user.AddPeer(owner.Address()))

	for range 2 {
		try(ofi.Accumulate(ctx, user, peer, key, 0, ofi.Sum, []int64{1, 20}))
	}
	fmt.Println(must(ofi.Fetch(ctx, user, peer, key, 8, ofi.NoOp, int64(0)))) // The offset is in bytes.
	// Output: 40
}

// Only the first attempt to claim a word finds it free.
func ExampleCompareAndSwap() {
	ctx := context.Background()
	opts := []ofi.Option{ofi.UseDomain("lo"), ofi.Need(ofi.Atomics)}
	owner, user := must(ofi.Open(opts...)), must(ofi.Open(opts...))
	defer func() { try(user.Close(), owner.Close()) }()
	key := must(owner.Register(make([]byte, 16), ofi.Readable|ofi.Writable)).Key()
	peer := must(user.AddPeer(owner.Address()))

	for _, claim := range []uint64{7, 8} {
		old := must(ofi.CompareAndSwap(ctx, user, peer, key, 0, 0, claim))
		fmt.Println("claim", claim, "finds", old)
	}
	// Output:
	// claim 7 finds 0
	// claim 8 finds 7
}
