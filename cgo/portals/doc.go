// Package portals holds the C code of the Portals 4 API, on the packet path's link. It exports no Go names: a Go
// package includes portals4.h, and imports this one for its objects.
package portals

// Its functions are hidden so that they do not stand in for those of a Portals library that an MPI has loaded.

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra -fvisibility=hidden
// #cgo LDFLAGS: -pthread
import "C"

import _ "github.com/weft-hpc/weft/cgo/packet" // its C objects
