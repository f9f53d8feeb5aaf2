package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Port is an address to which the ranks of another job, or other ranks of this job, can connect. The server calls
// [OpenPort] and [Comm.Accept], and the client calls [Comm.Connect]. docs/processes.md says what each library needs for
// that.
//
// There is no authentication. Anybody who has the port's name can connect, and is then trusted as much as a rank is.
type Port struct{ inner p2p.Port }

func (p *Port) core() *p2p.Port { return opaque.Cast[p2p.Port](p) }

// OpenPort opens a port on this rank, as MPI_Open_port does. It is not collective. If the library does not support
// ports, the error is [errors.ErrUnsupported].
func OpenPort() (*Port, error) {
	p, err := p2p.OpenPort()
	return opaque.Cast[Port](p), err
}

// Name returns the port's name, which a client passes to [Comm.Connect]. It returns "" if p is nil.
func (p *Port) Name() string { return p.core().Name() }

// Publish registers the port with the launcher under the name of a service, as MPI_Publish_name does. [LookupPort] then
// finds it until p is closed. service must have 1 to 63 characters, which are letters, digits or any of "_./-". If it
// has been published already, the error is [io/fs.ErrExist].
func (p *Port) Publish(service string) error { return p.core().Publish(service) }

// Close closes the port, as MPI_Close_port does, and unpublishes its services. A [Comm.Accept] that is waiting on it
// fails with [ErrClosed]. The communicators from earlier calls of Accept stay open. [Finalize] closes the ports that
// are still open.
func (p *Port) Close() error { return p.core().Close() }

// LookupPort returns the name of the port that has been published for a service, as MPI_Lookup_name does. It does not
// wait: if there is no such port yet, the error is [io/fs.ErrNotExist].
func LookupPort(service string) (string, error) { return p2p.LookupPort(service) }

// Accept waits until another group of ranks connects to port with [Comm.Connect], and returns an inter-communicator to
// that group, as MPI_Comm_accept does. It is collective. Only rank root uses port, and the other ranks may pass nil.
//
// If ctx ends on any rank before a client has connected, all ranks get its error, and c and the port can be used again.
// Under MPICH, that takes up to a second. In a mixed job (see [Init]), only the root's context has an effect, and under
// MPICH only its deadline does. Intel MPI 2021 and MPICH before 4.1 cannot interrupt an accept, so there Accept refuses
// a context that can end, other than that of [Run].
func (c *Comm) Accept(ctx context.Context, port *Port, root int) (*Comm, error) {
	return comm(c.core().Accept(ctx, port.core(), root))
}

// Connect connects to the port that has the given name, as MPI_Comm_connect does. It waits until the server has called
// [Comm.Accept], and returns an inter-communicator to the server's group. It is collective, and only rank root uses
// name. A name that does not have the form of the library's port names gives [ErrInvalid].
//
// If ctx ends on any rank first, all ranks get its error. docs/processes.md says how long that can take under MPICH.
func (c *Comm) Connect(ctx context.Context, name string, root int) (*Comm, error) {
	return comm(c.core().Connect(ctx, name, root))
}
