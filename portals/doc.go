// Package portals is the Portals 4 API for Go, implemented over any libfabric provider. It needs no MPI. C programs
// that are linked with Weft's libportals can be its peers.
//
// In this program, a process puts a message into its own memory:
//
//	func main() {
//		ni := must(portals.Open(portals.Matching()))
//		defer ni.Close()
//		queue := must(ni.NewQueue(16))
//		portal := must(ni.NewPortal(portals.AnyIndex, queue, 0))
//		entry := portals.Entry{Memory: make([]byte, 64), Flags: portals.AllowPut | portals.NoLinkEvent}
//		must(portal.Append(portals.Priority, entry))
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
// # The model
//
// A process opens a network interface, or [NI]. The process that starts an operation is its initiator, and the other is
// its target. The target exposes memory by appending an [Entry] to a [Portal]. The initiator binds its own memory as an
// [MD], and starts a put, a get or an atomic operation that names the target and the portal's index. When the operation
// reaches the target it is called a request, and the first entry that matches it supplies the memory.
//
// Operations are non-blocking. Each side learns of their progress from an [Event] in a [Queue], or from a [Counter]. A
// counter can also start further operations: see [Trigger]. Each call's documentation names the function in the Portals
// 4.3 specification, which has the full rules.
//
// # Goroutines and memory
//
// Goroutines may share every handle, and closing one twice is harmless. Memory stays pinned for as long as Portals can
// reach it. Peers may read and write it at any time, so a program must use events and counters to order its own loads
// and stores.
package portals
