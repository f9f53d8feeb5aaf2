// Package portals is the Portals 4 API for Go, on any provider of libfabric's. It needs no MPI. The names are those of the
// specification, which explains them; C programs that are linked with Weft's libportals can be peers.
//
//	func main() {
//		ni := must(portals.Open(portals.Matching()))
//		defer ni.Close()
//		queue := must(ni.NewQueue(16))
//		portal := must(ni.NewPortal(portals.AnyIndex, queue, 0))
//		must(portal.Append(portals.Priority, portals.Entry{Memory: make([]byte, 64), Flags: portals.AllowPut | portals.NoLinkEvent}))
//
//		greeting := must(ni.Bind(portals.Descriptor{Memory: []byte("hello")}))
//		if err := greeting.Put(portals.Op{Len: 5, Target: ni.ID(), Portal: portal.Index()}); err != nil {
//			panic(err)
//		}
//		fmt.Printf("%s\n", must(queue.Wait(context.Background())).Data)
//	}
//
//	func must[T any](v T, err error) T {
//		if err != nil {
//			panic(err)
//		}
//		return v
//	}
//
// Goroutines may share every handle, and closing one twice is harmless. Memory is pinned for as long as Portals can
// reach it. Peers read and write it at any time, so a program orders its own use by events and counters.
package portals
