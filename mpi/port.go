package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Port is where the ranks of another job, or other ranks of this one, can connect. docs/processes.md says what each
// library needs for that. Whoever has its name can connect, and is then trusted as a rank is.
type Port struct{ inner p2p.Port }

func (p *Port) core() *p2p.Port { return opaque.Cast[p2p.Port](p) }

// OpenPort opens a port on this rank.
func OpenPort() (*Port, error) {
	p, err := p2p.OpenPort()
	return opaque.Cast[Port](p), err
}

// Name returns the text to pass to [Comm.Connect]. It is empty if p is nil.
func (p *Port) Name() string { return p.core().Name() }

// Publish gives p's name to the launcher, where [LookupPort] finds it until p is closed. service has 1 to 63 letters,
// digits or characters of "_./-". If it is taken, the error is [io/fs.ErrExist].
func (p *Port) Publish(service string) error { return p.core().Publish(service) }

// Close closes p, and ends a [Comm.Accept] on it with [ErrClosed]. The communicators that it has given stay open.
// [Finalize] closes the ports that are left.
func (p *Port) Close() error { return p.core().Close() }

// LookupPort returns the name of the port that has been published for a service. It does not wait: if there is none, the
// error is [io/fs.ErrNotExist].
func LookupPort(service string) (string, error) { return p2p.LookupPort(service) }

// Accept waits until another group calls [Comm.Connect] with the name of the root's port, and returns the
// inter-communicator to that group. It is collective, and the other ranks may pass a nil port.
//
// If ctx ends on any rank first, all get its error, and c and the port can be used again. Under MPICH that takes up to a second.
// In a mixed job (see [Init]) only the root's context counts, and under MPICH only its deadline.
func (c *Comm) Accept(ctx context.Context, port *Port, root int) (*Comm, error) {
	return comm(c.core().Accept(ctx, port.core(), root))
}

// Connect waits until the port that the root names has accepted, and returns the inter-communicator to its group. It is
// collective. Text that does not have the form of the library's names is [ErrInvalid]. ctx works as in [Comm.Accept].
func (c *Comm) Connect(ctx context.Context, name string, root int) (*Comm, error) {
	return comm(c.core().Connect(ctx, name, root))
}
