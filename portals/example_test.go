package portals_test

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/portals"
)

// must and try stand in for the handling of errors.
func must[T any](v T, err error) T {
	try(err)
	return v
}

func try(err error) {
	if err != nil {
		panic(err)
	}
}

// A put is matched to an entry by its match bits. In these examples a process is its own target. Normally the target is
// another process, which has sent its ID to the initiator.
func Example() {
	ni := must(portals.Open(portals.Matching()))
	defer func() { try(ni.Close()) }()
	queue := must(ni.NewQueue(16))
	portal := must(ni.NewPortal(portals.AnyIndex, queue, 0))
	for _, bits := range []uint64{1, 2} {
		must(portal.Append(portals.Priority, portals.Entry{
			Memory: make([]byte, 64), MatchBits: bits, Token: 100 + bits, Flags: portals.AllowPut | portals.NoLinkEvent,
		}))
	}

	greeting := must(ni.Bind(portals.Descriptor{Memory: []byte("hello")}))
	try(greeting.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: portal.Index(), MatchBits: 2}))

	event := must(queue.Wait(context.Background()))
	fmt.Printf("entry %d has %s\n", event.Token, event.Data)
	// Output: entry 102 has hello
}

// The initiator's queue reports when the put has been sent, and when the target has acknowledged it.
func ExampleMD_Put() {
	ni := must(portals.Open())
	defer func() { try(ni.Close()) }()
	portal := must(ni.NewPortal(portals.AnyIndex, nil, 0))
	memory := []byte("hello, world")
	must(portal.Append(portals.Priority, portals.Entry{Memory: memory, Flags: portals.AllowPut}))

	queue := must(ni.NewQueue(16))
	md := must(ni.Bind(portals.Descriptor{Memory: []byte("peers"), Queue: queue}))
	try(md.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: portal.Index(), RemoteOffset: 7, Ack: portals.FullAck}))
	for range 2 {
		event := must(queue.Wait(context.Background()))
		fmt.Println(event.Kind, event.Failure)
	}
	fmt.Printf("%s\n", memory)
	// Unordered output:
	// send ok
	// ack ok
	// hello, peers
}

func ExampleMD_Get() {
	ni := must(portals.Open())
	defer func() { try(ni.Close()) }()
	portal := must(ni.NewPortal(portals.AnyIndex, nil, 0))
	must(portal.Append(portals.Priority, portals.Entry{Memory: []byte("hello, world"), Flags: portals.AllowGet}))

	buf, queue := make([]byte, 5), must(ni.NewQueue(16))
	md := must(ni.Bind(portals.Descriptor{Memory: buf, Queue: queue}))
	try(md.Get(portals.Op{Len: len(buf), Target: ni.ID(), Portal: portal.Index(), RemoteOffset: 7}))
	event := must(queue.Wait(context.Background()))
	fmt.Printf("%v %v: %s\n", event.Kind, event.Failure, buf)
	// Output: reply ok: world
}

// A put that arrives before its receive waits on the overflow list, as an unexpected message does in MPI.
func ExamplePortal_Append() {
	ctx := context.Background()
	ni := must(portals.Open(portals.Matching()))
	defer func() { try(ni.Close()) }()
	queue := must(ni.NewQueue(16))
	portal := must(ni.NewPortal(portals.AnyIndex, queue, 0))
	const flags = portals.AllowPut | portals.NoLinkEvent
	must(portal.Append(portals.Overflow, portals.Entry{
		Memory: make([]byte, 4096), IgnoreBits: ^uint64(0), Flags: flags | portals.ManageLocal,
	}))

	md := must(ni.Bind(portals.Descriptor{Memory: []byte("early")}))
	try(md.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: portal.Index(), MatchBits: 7}))
	fmt.Println(must(queue.Wait(ctx)).Kind)

	must(portal.Append(portals.Priority, portals.Entry{Memory: make([]byte, 64), MatchBits: 7, Flags: flags | portals.UseOnce}))
	event := must(queue.Wait(ctx))
	fmt.Printf("%v: %s\n", event.Kind, event.Data) // The data is still in the overflow entry's memory.
	// Output:
	// put
	// put overflow: early
}

// The initiator adds to a number in the target's memory, and gets the old value.
func ExampleFetchAtomic() {
	ni := must(portals.Open())
	defer func() { try(ni.Close()) }()
	portal := must(ni.NewPortal(portals.AnyIndex, nil, 0))
	number := binary.NativeEndian.AppendUint64(nil, 40)
	must(portal.Append(portals.Priority, portals.Entry{Memory: number, Flags: portals.AllowPut | portals.AllowGet}))

	old, replies := make([]byte, 8), must(ni.NewCounter())
	into := must(ni.Bind(portals.Descriptor{Memory: old, Counter: replies, Flags: portals.CountReplies}))
	delta := must(ni.Bind(portals.Descriptor{Memory: binary.NativeEndian.AppendUint64(nil, 2)}))
	op := portals.Op{Len: 8, Target: ni.ID(), Portal: portal.Index()}
	try(portals.FetchAtomic[uint64](into, 0, delta, op, portals.Sum))
	must(replies.Wait(context.Background(), 1))
	fmt.Println(binary.NativeEndian.Uint64(old), binary.NativeEndian.Uint64(number))
	// Output: 40 42
}
