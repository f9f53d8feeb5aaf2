package rma

import (
	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/collective"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/mpi"
)

// A Mesh connects the ranks of a communicator, so that any two of them can open channels without a further collective
// call. Channels run through shared memory to the ranks on the same host, and through a [Transport] to the others.
// Goroutines may share a Mesh.
type Mesh struct{ inner channel.Mesh }

func (m *Mesh) core() *channel.Mesh { return opaque.Cast[channel.Mesh](m) }

// A Transport is the network that carries channels between hosts, and the accesses of a [Software] window. The default,
// which nil also selects, uses MPI's point-to-point messages. [github.com/weft-hpc/weft/ofi.Transport] returns one that
// uses libfabric. Programs cannot write their own.
type Transport = anyTransport

// anyTransport is declared alike in package ofi, so that neither package has to import the other.
type anyTransport = transport.Transport

// A MeshOption is an option of [NewMesh] or [Software].
type MeshOption func(*meshSettings)

type meshSettings struct{ transport Transport }

// Over chooses the transport. All ranks must choose the same one.
//
//	mesh, err := rma.NewMesh(world, rma.Over(ofi.Transport()))
func Over(t Transport) MeshOption { return func(s *meshSettings) { s.transport = t } }

// settingsOf applies options, of which any may be nil.
func settingsOf[S any, O ~func(*S)](opts []O) (settings S) {
	for _, opt := range opts {
		if opt != nil {
			opt(&settings)
		}
	}
	return settings
}

// NewMesh makes a mesh of the ranks of c. It is collective over c, and the mesh does not use c afterwards. One mesh is
// enough for any number of channels. Each mesh keeps one OS thread, which sleeps until it has to wake a goroutine that
// waits on a channel.
func NewMesh(c *mpi.Comm, opts ...MeshOption) (*Mesh, error) {
	t := settingsOf(opts).transport
	if t == nil {
		t = p2p.Transport{}
	}
	var m *channel.Mesh
	comm := opaque.Cast[p2p.Comm](c)
	err := comm.Collective("NewMesh", func() (err error) {
		m, err = channel.NewMesh(comm.Group(), t, collective.NewService)
		return err
	})
	if trace.On() && err == nil {
		channel.TraceSends()
		comm.TraceGroup(m, "mesh")
	}
	return opaque.Cast[Mesh](m), err
}

// Close closes the mesh on this rank, with all of this rank's senders, receivers and inboxes. It is not collective.
// Other ranks can still receive what this rank has sent. Their senders to this rank fail with [ErrPeerClosed], and so
// do their receivers for which this rank never opened a sender. [mpi.Run] closes any mesh that is still open at its
// end.
func (m *Mesh) Close() error {
	if trace.On() {
		defer trace.Forget(m.core())
		defer trace.Enter().Leave()
	}
	return m.core().Close()
}

// openEnd opens an end of a channel, unless layoutOf refuses the type of its messages.
func openEnd[End any](op string, peer int, layoutOf func() (*layout.Layout, error), open func(*layout.Layout) (*End, error)) (end *End, _ error) {
	l, err := layoutOf()
	if err == nil {
		end, err = open(l)
	}
	return end, fault.Wrap(op, peer, err)
}
