package rma

import (
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/mesh"
	"github.com/weft-hpc/weft/internal/window"
	"github.com/weft-hpc/weft/mpi"
)

// Meshes go first: that waits for nobody, and other ranks may need their io.EOF before they close a window.
func init() { engine.AtFinalize(mesh.CloseAll, window.CloseAll) }

// Mesh connects the ranks of a communicator, so that channels between them can open without a collective.
// Channels run through shared memory, and reach the ranks on the same host. Goroutines may share a Mesh.
type Mesh mesh.Mesh

// A MeshOption adjusts [NewMesh]. None is defined.
type MeshOption func(*meshSettings)

type meshSettings struct{}

// NewMesh makes a mesh. It is collective over c, which the mesh does not use afterwards. One is enough for
// any number of channels. It holds one OS thread, asleep, for waking its goroutines.
func NewMesh(c *mpi.Comm, _ ...MeshOption) (*Mesh, error) {
	m, err := mesh.New((*engine.Comm)(c))
	return (*Mesh)(m), err
}

// Close closes this rank's ends, and waits for no other rank. What they have sent can still be received.
// Ends that other ranks open to this one fail with [ErrPeerClosed].
func (m *Mesh) Close() error { return (*mesh.Mesh)(m).Close() }
