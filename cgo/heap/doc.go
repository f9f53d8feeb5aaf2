// Package heap holds the C code that sees Go's runtime give pages back to the kernel. It exports no Go names: a Go
// package includes its headers, and imports this one for its objects.
package heap

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -ldl -pthread
import "C"
