//go:build amd64 || arm64

package trace

// goroutine tells this goroutine from all others that exist now. It is the address of the runtime's record of it.
func goroutine() uint64
