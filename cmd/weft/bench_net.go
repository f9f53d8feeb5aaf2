package main

import (
	"errors"
	"io"
	"net"
	"net/rpc"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma/meshnet"
)

// A connector returns this rank's end of a new connection, which the first rank dials.
type connector func(b *bench) (net.Conn, error)

// netCases run the same code over package meshnet and, if the two ranks share a host, over loopback TCP.
func (b *bench) netCases() []trafficCase {
	cases := []trafficCase{{"MeshnetRPC", oneWay, rpcCalls(meshConn)}, {"MeshnetStream", oneWay, byteStream(meshConn)}}
	if oneHost, err := b.sharesClock(); err != nil || !oneHost {
		return cases
	}
	return append(cases, trafficCase{"LoopbackRPC", oneWay, rpcCalls(loopbackConn)},
		trafficCase{"LoopbackStream", oneWay, byteStream(loopbackConn)})
}

func meshConn(b *bench) (net.Conn, error) {
	return b.netConn(
		func() (net.Listener, error) { return meshnet.Listen(b.mesh, 0) },
		func(a net.Addr) int { return a.(meshnet.Addr).Port },
		func(port int) (net.Conn, error) { return meshnet.Dial(b.ctx, b.mesh, b.peer, port) })
}

func loopbackConn(b *bench) (net.Conn, error) {
	loopback := net.IPv4(127, 0, 0, 1)
	return b.netConn(
		func() (net.Listener, error) { return net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}) },
		func(a net.Addr) int { return a.(*net.TCPAddr).Port },
		func(port int) (net.Conn, error) {
			return net.DialTCP("tcp", nil, &net.TCPAddr{IP: loopback, Port: port})
		})
}

// netConn has the second rank listen on a free port, and the first dial that.
func (b *bench) netConn(listen func() (net.Listener, error), portOf func(net.Addr) int, dial func(port int) (net.Conn, error)) (net.Conn, error) {
	if b.first {
		port := []int{0}
		if _, err := mpi.Recv(b.ctx, b.world, port, b.peer, 0); err != nil {
			return nil, err
		}
		return dial(port[0])
	}
	l, err := listen()
	if err != nil {
		return nil, err
	}
	if err := mpi.Send(b.world, []int{portOf(l.Addr())}, b.peer, 0); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	conn, err := l.Accept()
	return conn, errors.Join(err, l.Close())
}

// echo is the service that rpcCalls calls. It hears of the last call of each pass, so that its rank can wait quietly.
type echo struct{ passed chan struct{} }

// Call answers with its argument.
func (echo) Call(in []byte, out *[]byte) error {
	*out = in
	return nil
}

// Last is Call at the end of a pass.
func (e echo) Last(in []byte, out *[]byte) error {
	e.passed <- struct{}{}
	return e.Call(in, out)
}

// rpcCalls makes one net/rpc call after another. A round is a whole call, with its answer.
func rpcCalls(connect connector) func(b *bench, id, ints int) (lane, error) {
	return func(b *bench, _, ints int) (lane, error) {
		conn, err := connect(b)
		if err != nil {
			return lane{}, err
		}
		if !b.first {
			return serveEcho(b, conn)
		}
		client, in, out := rpc.NewClient(conn), make([]byte, 4*ints), []byte(nil)
		return lane{func(rounds int) (err error) {
			for round := 1; round <= rounds && err == nil; round++ {
				method := "Echo.Call"
				if round == rounds {
					method = "Echo.Last"
				}
				in[0] = byte(round)
				if err = client.Call(method, in, &out); err == nil && (len(out) != len(in) || out[0] != in[0]) {
					return errPayload
				}
			}
			return err
		}, []closer{client}}, nil
	}
}

// serveEcho serves until the client closes, and then closes conn.
func serveEcho(b *bench, conn net.Conn) (lane, error) {
	server, service := rpc.NewServer(), echo{make(chan struct{}, 1)}
	err := server.RegisterName("Echo", service)
	go server.ServeConn(conn)
	return lane{run: func(int) error {
		select {
		case <-service.passed:
			return nil
		case <-b.ctx.Done():
			return b.ctx.Err()
		}
	}}, err
}

// byteStream writes each message with one Write, and reads it with io.ReadFull.
func byteStream(connect connector) func(b *bench, id, ints int) (lane, error) {
	bytesOf := func(msg []int32) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(&msg[0])), 4*len(msg)) }
	return func(b *bench, _, ints int) (lane, error) {
		conn, err := connect(b)
		return lane{b.stream(ints,
			func(msg []int32) error {
				_, err := conn.Write(bytesOf(msg))
				return err
			},
			func(msg []int32) error {
				_, err := io.ReadFull(conn, bytesOf(msg))
				return err
			},
		), []closer{conn}}, err
	}
}
