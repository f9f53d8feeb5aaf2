// Package signals holds the C code that keeps a library from replacing the process's signal handlers. It
// exports no Go names.
package signals

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -ldl -pthread
import "C"
