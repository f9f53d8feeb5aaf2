package rma

// Rank returns this process's rank in the communicator that was given to [NewMesh]. It returns -1 for a nil mesh.
func (m *Mesh) Rank() int {
	if _, err := m.core().Size(); err != nil {
		return -1
	}
	return m.core().Rank()
}

// Size returns the number of ranks in the mesh. It returns 0 for a nil mesh.
func (m *Mesh) Size() int {
	size, _ := m.core().Size() // which fails only for that
	return size
}
