// Package device holds the C code that asks a GPU's driver about an address. It exports no Go names: a Go package includes
// its header, and imports this one for its objects.
package device

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -ldl -pthread
import "C"
