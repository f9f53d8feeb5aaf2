package meshnet

import (
	"errors"
	"fmt"
	"net"

	"github.com/weft-hpc/weft/mpi"
)

var errMeshClosed = fmt.Errorf("%w: the mesh is %w", net.ErrClosed, mpi.ErrClosed)

// opError wraps a cause as package net does. A channel that was closed without this package's doing means a closed mesh.
func opError(op string, source, addr net.Addr, cause error) error {
	if errors.Is(cause, mpi.ErrClosed) {
		cause = errMeshClosed
	}
	return &net.OpError{Op: op, Net: network, Source: source, Addr: addr, Err: cause}
}
