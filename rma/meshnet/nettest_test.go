package meshnet_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

func TestConnToOneselfPassesNettest(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		mesh := check.Must(rma.NewMesh(world))
		l := check.Must(meshnet.Listen(mesh, 1))
		nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
			a, b := check.Must(meshnet.Dial(t.Context(), mesh, 0, 1)), check.Must(l.Accept())
			return a, b, func() { _, _ = a.Close(), b.Close() }, nil
		})
	})
}

// nettest needs both ends in one process, so the other rank joins two connections.
func TestConnThroughAnotherRankPassesNettest(t *testing.T) {
	if testing.Short() {
		t.Skip("nettest takes a second for each way")
	}
	runAll(t, scenario{"relayed", func(p pair) {
		if !p.client {
			go relay(p.listen(1))
			return
		}
		nettest.TestConn(p.T, func() (net.Conn, net.Conn, func(), error) {
			a, b := check.Must(p.dial(1)), check.Must(p.dial(1))
			return a, b, func() { _, _ = a.Close(), b.Close() }, nil
		})
	}})
}

// relay joins each two connections that it accepts. One direction's end is passed on, and a failure closes both.
func relay(l net.Listener) {
	for {
		a, errA := l.Accept()
		b, errB := l.Accept()
		if errA != nil || errB != nil {
			return
		}
		var directions sync.WaitGroup
		forward := func(dst, src net.Conn) {
			defer directions.Done()
			if _, err := io.Copy(dst, src); err != nil {
				_ = src.Close()
			}
			_ = dst.(halfCloser).CloseWrite()
		}
		directions.Add(2)
		go forward(a, b)
		go forward(b, a)
		go func() {
			directions.Wait()
			_, _ = a.Close(), b.Close()
		}()
	}
}
