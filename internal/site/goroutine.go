//go:build amd64 || arm64

package site

// Goroutine tells this goroutine from all others that exist now. It is the address of the runtime's record of it.
func Goroutine() uint64
