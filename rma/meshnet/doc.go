// Package meshnet gives the ranks of a mesh a [net.Listener] and a [net.Conn], so that net/rpc, net/http, gRPC and
// io.Copy run over the job's own fabric: through shared memory within a host, and through the mesh's transport between
// hosts.
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			mesh, err := rma.NewMesh(world)
//			if err != nil {
//				return err
//			}
//			if world.Rank() == 0 {
//				listener, err := meshnet.Listen(mesh, 80)
//				if err != nil {
//					return err
//				}
//				go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
//					fmt.Fprintln(w, "hello,", r.RemoteAddr)
//				}))
//			}
//			client := http.Client{Transport: &http.Transport{
//				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
//					return meshnet.Dial(ctx, mesh, 0, 80)
//				},
//			}}
//			reply, err := client.Get("http://rank0/")
//			if err != nil {
//				return err
//			}
//			defer reply.Body.Close()
//			if _, err := io.Copy(os.Stdout, reply.Body); err != nil {
//				return err
//			}
//			return world.Barrier() // Rank 0 serves until every rank has had its reply.
//		})
//	}
//
// For gRPC, call Dial from grpc.WithContextDialer, and give the client a target such as "passthrough:///rank0".
//
// # Connections
//
// A connection is a stream of bytes in each direction, with deadlines. Goroutines may share it, and the bytes of one
// Write stay together. Each direction is a channel of package rma. So Write waits for a slow reader once short writes
// have filled the channel's buffer (see [rma.Buffer]), or once 1 to 2 MiB of long writes are unread. What has been
// written can still be read after the writer has closed.
//
// Like a [net.TCPConn], a connection also has these methods:
//
//	CloseWrite() error // The peer reads what has been written, and then io.EOF. Writes here fail with syscall.EPIPE.
//	CloseRead() error  // Reads here return io.EOF. What the peer writes is discarded.
//
// A Read spins briefly before it sleeps, as a channel does. So calls are quickest where the ranks of a host do not
// compete for cores: bind each rank to its own, or divide them with GOMAXPROCS.
//
// Closing the mesh, as the end of [mpi.Run] does, closes this rank's listeners and connections.
//
// # Errors
//
// Every error but io.EOF is a [*net.OpError], in which errors.Is finds one of these, or another cause from package rma:
//
//	net.ErrClosed           The connection, the listener or their mesh has been closed on this rank.
//	os.ErrDeadlineExceeded  The deadline has passed. Nothing is lost, and a later deadline allows more calls.
//	syscall.EADDRINUSE      The port has a listener already.
//	syscall.ECONNREFUSED    The port's listener has closed, or its rank has closed the mesh.
//	syscall.EPIPE           The peer has closed the connection, or CloseWrite has been called.
//	rma.ErrPeerLost         The peer's rank is lost.
//	mpi.ErrInvalid          The rank or the port is out of range, or the mesh is nil.
//
// # Channel ids
//
// Ports are separate from channel ids, so a program may use the same numbers for both. This package's own channels have
// the negative ids from -0x6d65_ffff_ffff_ffff to -0x6d65_0000_0000_0000, which a program must not use.
package meshnet
