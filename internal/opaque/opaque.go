// Package opaque converts between a public handle and the internal value that it hides.
//
// A public handle, such as mpi.Comm, is a struct whose only field with a size is private and holds the internal value.
// The two therefore have the same address and layout, and converting a pointer costs nothing. A handle with a type
// parameter also starts with a field of type [0]*T, which takes no space and keeps Go from converting the handle to
// one of another element type.
package opaque

import "unsafe"

// Cast converts a pointer to a handle into a pointer to its private field, or the reverse. Nil stays nil, so that the
// internal methods can report a nil handle. The compiler cannot check that the two types belong together.
func Cast[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }
