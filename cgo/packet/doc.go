// Package packet holds the C code of the packet path, and of its two drivers. It exports no Go names: a
// Go package includes weft_port.h or weft_fabric.h, and imports cgo/portals for the objects of both.
package packet

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra
// #cgo LDFLAGS: -ldl -pthread
import "C"

import (
	_ "github.com/weft-hpc/weft/cgo/heap"    // its C objects
	_ "github.com/weft-hpc/weft/cgo/signals" // likewise
)
