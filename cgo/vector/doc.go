// Package vector holds the C code that reduces with vector instructions, which Go's compiler does not emit. It
// exports no Go names.
package vector

// #cgo CFLAGS: -std=gnu11 -O2 -Wall -Wextra
import "C"
