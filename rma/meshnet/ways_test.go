package meshnet_test

import (
	"net"
	"os"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

// everyWay runs f on two ranks, for shared memory and for each transport. Under tests/bin/hosts, all are across hosts.
// The variable TRANSPORTS=mpi leaves out libfabric.
func everyWay(t *testing.T, f func(t *testing.T, world *mpi.Comm, newMesh func() *rma.Mesh)) {
	t.Helper()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		way := func(name, sharedMemory string, transport rma.Transport) {
			t.Run(name, func(t *testing.T) {
				t.Setenv("WEFT_SHARED_MEMORY", sharedMemory)
				f(t, world, func() *rma.Mesh { return check.Must(rma.NewMesh(world, rma.Over(transport))) })
			})
		}
		way("memory", "on", nil)
		way("mpi", "off", nil)
		if os.Getenv("TRANSPORTS") != "mpi" {
			way("ofi", "off", ofi.Transport(ofi.UseProvider("tcp")))
		}
	})
}

// pair is two ranks with a mesh of their own. Rank 0 is the client, and rank 1 the server.
type pair struct {
	*testing.T
	world  *mpi.Comm
	mesh   *rma.Mesh
	client bool
}

// scenario is a behaviour that a pair shows.
type scenario struct {
	name string
	run  func(p pair)
}

// runAll runs scenarios in one job, since starting a job takes longer than most of them do.
func runAll(t *testing.T, scenarios ...scenario) {
	t.Helper()
	everyWay(t, func(t *testing.T, world *mpi.Comm, newMesh func() *rma.Mesh) {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				p := pair{t, world, newMesh(), world.Rank() == 0}
				s.run(p)
				p.meet()
				check.OK(t, p.mesh.Close())
			})
		}
	})
}

// meet waits for the other rank. Unlike a barrier, it leaves the core to this rank's other goroutines.
func (p pair) meet() {
	peer := 1 - p.world.Rank()
	check.OK(p, mpi.Send(p.world, []byte{0}, peer, 0), check.Err(mpi.Recv(p.Context(), p.world, []byte{0}, peer, 0)))
}

func (p pair) listen(port int) net.Listener { return check.Must(meshnet.Listen(p.mesh, port)) }

func (p pair) dial(port int) (net.Conn, error) { return meshnet.Dial(p.Context(), p.mesh, 1, port) }

// halfCloser is what net.TCPConn has beyond net.Conn.
type halfCloser interface {
	net.Conn
	CloseRead() error
	CloseWrite() error
}

// connect returns this rank's end of a connection to a port that has not been used.
func (p pair) connect(port int) halfCloser {
	if p.client {
		return check.Must(p.dial(port)).(halfCloser)
	}
	l := p.listen(port)
	c := check.Must(l.Accept())
	check.OK(p, l.Close())
	return c.(halfCloser)
}

// fails checks that err is a *net.OpError for an operation and a cause.
func fails(t testing.TB, err error, op string, cause error, phrases ...string) {
	t.Helper()
	check.Is(t, err, cause, phrases...)
	if e, ok := err.(*net.OpError); !ok || e.Op != op || e.Net != "mesh" { //nolint:errorlint // callers of package net assert this type
		t.Errorf("got %#v; want a *net.OpError for %s", err, op)
	}
}
