package portals_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/portals"
)

// The target waits for three puts with a counter, and needs no queue.
func ExampleCounter() {
	ni := must(portals.Open())
	defer func() { try(ni.Close()) }()
	portal := must(ni.NewPortal(portals.AnyIndex, nil, 0))
	memory, arrived := make([]byte, 3), must(ni.NewCounter())
	must(portal.Append(portals.Priority, portals.Entry{
		Memory: memory, Counter: arrived, Flags: portals.AllowPut | portals.CountRequests,
	}))

	md := must(ni.Bind(portals.Descriptor{Memory: []byte("abc")}))
	for i := range 3 {
		try(md.Put(portals.Op{Offset: i, Len: 1, Target: ni.ID(), Portal: portal.Index(), RemoteOffset: 2 - i}))
	}
	count := must(arrived.Wait(context.Background(), 3))
	fmt.Printf("%+v %s\n", count, memory)
	// Output: {Success:3 Failure:0} cba
}

// A triggered put forwards a message as soon as it arrives, with no call by the program. Broadcast trees are built so.
func ExampleTrigger() {
	ni := must(portals.Open())
	defer func() { try(ni.Close()) }()
	expose := func(memory []byte) (index int, arrived *portals.Counter) {
		portal := must(ni.NewPortal(portals.AnyIndex, nil, 0))
		arrived = must(ni.NewCounter())
		must(portal.Append(portals.Priority, portals.Entry{
			Memory: memory, Counter: arrived, Flags: portals.AllowPut | portals.CountRequests,
		}))
		return portal.Index(), arrived
	}
	relay, final := make([]byte, 5), make([]byte, 5)
	relayPortal, relayed := expose(relay)
	finalPortal, delivered := expose(final)

	forward := must(ni.Bind(portals.Descriptor{Memory: relay}))
	when := portals.Trigger{Counter: relayed, Threshold: 1}
	try(forward.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: finalPortal, When: when}))

	source := must(ni.Bind(portals.Descriptor{Memory: []byte("hello")}))
	try(source.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: relayPortal}))
	must(delivered.Wait(context.Background(), 1))
	fmt.Printf("%s\n", final)
	// Output: hello
}
