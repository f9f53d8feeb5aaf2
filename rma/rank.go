package rma

// Rank returns this process's rank in the mesh, which is its rank in the communicator that the mesh was made of. It is -1
// for a nil mesh.
func (m *Mesh) Rank() int {
	if _, err := m.core().Size(); err != nil {
		return -1
	}
	return m.core().Rank()
}

// Size returns the number of the mesh's ranks. It is 0 for a nil mesh.
func (m *Mesh) Size() int {
	size, _ := m.core().Size() // which fails only for that
	return size
}
