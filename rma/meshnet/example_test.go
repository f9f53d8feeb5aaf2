package meshnet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/rpc"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

// Calculator is a service for net/rpc.
type Calculator struct{}

func (Calculator) Square(n int, square *int) error {
	*square = n * n
	return nil
}

// Every rank calls a net/rpc server on rank 0.
func Example_rpc() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const port = 1
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			server := rpc.NewServer()
			if err := server.Register(Calculator{}); err != nil {
				return err
			}
			listener, err := meshnet.Listen(mesh, port)
			if err != nil {
				return err
			}
			go func() {
				for {
					conn, err := listener.Accept()
					if err != nil {
						return // The mesh has closed.
					}
					go server.ServeConn(conn)
				}
			}()
		}
		conn, err := meshnet.Dial(ctx, mesh, 0, port)
		if err != nil {
			return err
		}
		client := rpc.NewClient(conn)
		var square int
		if err := errors.Join(client.Call("Calculator.Square", world.Rank()+2, &square), client.Close()); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has the answer", square)
		return world.Barrier() // Rank 0 serves until every rank has had its answer.
	})
	// On two ranks, it prints:
	// rank 0 has the answer 4
	// rank 1 has the answer 9
}

// Every rank serves HTTP, and fetches a page from the next rank.
func Example_http() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		listener, err := meshnet.Listen(mesh, 80)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintln(w, "rank", mesh.Rank(), "serves", r.URL.Path)
		})}
		go func() { _ = server.Serve(listener) }() // until server.Close

		client := http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return meshnet.Dial(ctx, mesh, (mesh.Rank()+1)%mesh.Size(), 80)
			},
		}}
		reply, err := client.Get("http://next/status")
		if err != nil {
			return err
		}
		page, err := io.ReadAll(reply.Body)
		if err := errors.Join(err, reply.Body.Close()); err != nil {
			return err
		}
		fmt.Print(string(page))
		// Each rank serves until all have had their pages.
		return errors.Join(world.Barrier(), server.Close())
	})
	// On two ranks, it prints:
	// rank 0 serves /status
	// rank 1 serves /status
}

// Every rank writes a line to rank 0, which reads each connection to its end.
func ExampleListen() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const port = 7
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		if world.Rank() != 0 {
			conn, err := meshnet.Dial(ctx, mesh, 0, port)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(conn, "hello")
			return errors.Join(err, conn.Close())
		}
		listener, err := meshnet.Listen(mesh, port)
		if err != nil {
			return err
		}
		for range world.Size() - 1 {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			text, err := io.ReadAll(conn)
			if err := errors.Join(err, conn.Close()); err != nil {
				return err
			}
			fmt.Printf("rank %d says %s\n", conn.RemoteAddr().(meshnet.Addr).Rank, text)
		}
		return listener.Close()
	})
	// On two ranks, it prints:
	// rank 1 says hello
}
