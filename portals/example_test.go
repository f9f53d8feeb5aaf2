package portals_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/portals"
)

func Example() {
	ni := check.Must(portals.Open(portals.Matching()))
	defer func() { _ = ni.Close() }()
	queue := check.Must(ni.NewQueue(16))
	portal := check.Must(ni.NewPortal(portals.AnyIndex, queue, 0))
	check.Must(portal.Append(portals.Priority, portals.Entry{Memory: make([]byte, 64), Flags: portals.AllowPut | portals.NoLinkEvent}))

	greeting := check.Must(ni.Bind(portals.Descriptor{Memory: []byte("hello")}))
	if err := greeting.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: portal.Index()}); err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", check.Must(queue.Wait(context.Background())).Data)
	// Output: hello
}
