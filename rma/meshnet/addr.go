package meshnet

import (
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

const (
	network = "mesh"
	maxPort = 1<<16 - 1
)

// An Addr is the [net.Addr] of a listener, or of one end of a connection.
type Addr struct {
	Rank int // the rank in the mesh
	Port int // the listener's port, or at the dialling end a number above 65535 that is unique on that rank
}

// Network returns "mesh".
func (Addr) Network() string { return network }

// String returns the rank and the port, as in "3:80", which [net.SplitHostPort] can parse.
func (a Addr) String() string { return fmt.Sprintf("%d:%d", a.Rank, a.Port) }

func checkPort(port, least int) error {
	if port < least || port > maxPort {
		return fmt.Errorf("%w: port %d is outside %d to %d", mpi.ErrInvalid, port, least, maxPort)
	}
	return nil
}
