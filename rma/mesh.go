package rma

import (
	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/collective"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/mpi"
)

// Mesh connects the ranks of a communicator, so that channels between them can open without a collective.
// Channels run through shared memory to the ranks on the same host, and through a [Transport] to the others.
// Goroutines may share a Mesh.
type Mesh struct{ inner channel.Mesh }

func (m *Mesh) core() *channel.Mesh { return opaque.Cast[channel.Mesh](m) }

// A Transport carries channels between hosts, and software windows. The default, for which nil stands, is MPI's
// point-to-point messages. Package ofi has another. Programs cannot write their own.
type Transport = anyTransport

// anyTransport is declared alike in package ofi, so that neither package has to import the other.
type anyTransport = transport.Transport

// A MeshOption adjusts [NewMesh], or [Software].
type MeshOption func(*meshSettings)

type meshSettings struct{ transport Transport }

// Over chooses the transport. All ranks must choose the same.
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

// NewMesh makes a mesh. It is collective over c, which the mesh does not use afterwards. One is enough for
// any number of channels. It holds one OS thread, asleep, for waking its goroutines.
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

// Close closes this rank's ends, and waits for no other rank. What they have sent can still be received.
// Ends that other ranks open to this one fail with [ErrPeerClosed].
func (m *Mesh) Close() error {
	if trace.On() {
		defer trace.Forget(m.core())
		defer trace.Enter().Leave()
	}
	return m.core().Close()
}
