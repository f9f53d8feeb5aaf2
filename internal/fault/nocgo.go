//go:build !cgo

package fault

// Every other package imports this one, so this is the first error that a build without cgo meets.
const _ int = "Weft needs cgo: install a C compiler, and build with CGO_ENABLED=1"
