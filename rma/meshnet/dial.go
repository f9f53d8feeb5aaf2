package meshnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// Dial connects to a port on a rank of the mesh, which may be this rank. It returns once the listener has queued the
// connection, and does not wait for Accept. After that, ctx has no effect on the connection.
//
// Ranks do not all start at the same moment, so if the port has never had a listener, Dial waits for one until ctx
// ends. It fails with syscall.ECONNREFUSED if the port's last listener has closed, or if the rank has closed its mesh.
func Dial(ctx context.Context, m *rma.Mesh, rank, port int) (net.Conn, error) {
	remote := Addr{rank, port}
	c, err := dial(ctx, m, remote)
	switch {
	case err == nil:
		return c, nil
	case errors.Is(err, rma.ErrPeerLost):
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err = &mpi.Error{Op: "Dial", Rank: -1, Peer: -1, Err: fmt.Errorf("no listener has answered: %w", ended(ctx))}
	case errors.Is(err, io.EOF), errors.Is(err, rma.ErrPeerClosed):
		err = fmt.Errorf("%w: the listener or its mesh has closed", syscall.ECONNREFUSED)
	}
	return nil, opError("dial", nil, remote, err)
}

func dial(ctx context.Context, m *rma.Mesh, remote Addr) (*conn, error) {
	if err := errors.Join(checkPort(remote.Port, 1), ctx.Err()); err != nil {
		return nil, err
	}
	r := newRequest(remote.Port)
	outID, inID := r.ids()
	c, err := open(m, Addr{m.Rank(), r.From}, remote, inID, outID)
	if err != nil {
		return nil, err
	}
	if err = r.send(m, remote.Rank); err == nil {
		err = c.expect(ctx, offer)
	}
	if err == nil {
		err = c.say(confirm)
	}
	if err == nil {
		err = c.expect(ctx, accept)
	}
	if err != nil {
		c.shut()
		return nil, err
	}
	return c, nil
}

// ended returns the error of a context that has ended, with its cause if that says more.
func ended(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(ctx.Err(), cause) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
