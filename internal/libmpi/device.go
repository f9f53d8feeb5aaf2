package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/weft-hpc/weft/internal/device"
)

var deviceFeatures = [...]*Feature{
	device.CUDA: declare("support for CUDA's memory", "a CUDA-aware build, with that support turned on", func() bool { return devices()[0] }),
	device.ROCm: declare("support for ROCm's memory", "a ROCm-aware build, with that support turned on", func() bool { return devices()[1] }),
}

var devices = sync.OnceValue(func() [2]bool {
	// Cray's library takes whichever kind the host has, once this variable tells it to.
	told := strings.Contains(about.Name, "CRAY") && os.Getenv("MPICH_GPU_SUPPORT_ENABLED") == "1"
	r := C.weft_mpi_devices()
	return [2]bool{r.source != 0 || told, r.tag != 0 || told}
})

// OnDevice reports whether any of the buffers is in a GPU's memory, and fails if the library cannot take that.
func OnDevice(buffers ...[]byte) (some bool, err error) {
	for _, b := range buffers {
		if device.Holds(b) {
			if some, err = true, deviceFeatures[device.KindOf(b)].Check(); err != nil {
				return true, errOnDevice(err)
			}
		}
	}
	return some, nil
}

func errOnDevice(err error) error { return fmt.Errorf("a buffer is in a GPU's memory: %w", err) }

// OnDevice reports whether b is in a GPU's memory.
func (b Buffer) OnDevice() bool { return b.Size > 0 && device.Holds(unsafe.Slice(b.data, 1)) }
