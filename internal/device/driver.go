package device

// #cgo CFLAGS: -I${SRCDIR}/../../cgo/device
// #include "device.h"
import "C"

import _ "github.com/weft-hpc/weft/cgo/device" // the C objects

func ask(address uintptr) Kind { return Kind(C.weft_memory_kind(C.uintptr_t(address))) }
