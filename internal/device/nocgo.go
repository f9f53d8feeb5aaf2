//go:build !cgo

package device

// Package libmpi says that Weft needs cgo. This keeps other errors from coming first.
func ask(uintptr) Kind { return Host }
