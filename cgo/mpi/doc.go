// Package mpi holds the C code that loads an MPI library at run time and calls it through one table for
// each ABI. It exports no Go names: a Go package includes weft_mpi.h and imports this one for its objects.
package mpi

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -ldl -pthread
import "C"

import (
	_ "github.com/weft-hpc/weft/cgo/signals" // its C objects
	_ "github.com/weft-hpc/weft/cgo/standby" // likewise
)
