//go:build amd64 || arm64

package watch

// self returns a number that no other running goroutine has: the address of the runtime's record of this one.
func self() uintptr
