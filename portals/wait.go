package portals

// #include <sys/eventfd.h>
// #include "for_go.h"
import "C"

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// bell wakes all who are parked when any queue or counter changes. C rings it through a descriptor, so no thread waits.
var bell struct {
	sync.Mutex
	fd   C.int
	rung chan struct{} // closed and replaced each time; nil until the first waiter parks
}

// nextChange returns a channel that is closed after the next.
func nextChange() (<-chan struct{}, error) {
	bell.Lock()
	defer bell.Unlock()
	if bell.rung == nil {
		fd, err := C.eventfd(0, C.EFD_CLOEXEC|C.EFD_NONBLOCK)
		if fd < 0 {
			return nil, os.NewSyscallError("eventfd", err)
		}
		bell.fd, bell.rung = fd, make(chan struct{})
		go listen(os.NewFile(uintptr(fd), "portals"))
	}
	C.weft_portals_arm(bell.fd)
	return bell.rung, nil
}

func listen(file *os.File) {
	for count := make([]byte, 8); ; {
		_, _ = file.Read(count) // an eventfd that is never closed cannot fail
		bell.Lock()
		close(bell.rung)
		bell.rung = make(chan struct{})
		bell.Unlock()
	}
}

// await waits until ready, which drives the network, returns true.
func await(ctx context.Context, ready func() bool) error {
	if ready() || ctx.Err() == nil && progress.Spin(progress.Network, ready) {
		return nil
	}
	if err := fault.Ended(ctx); err != nil {
		return err
	}
	if watch.On() {
		defer watch.Begin(ctx, watch.Nothing).End()
	}
	var failure error
	err := progress.Wait(ctx, func() (changed <-chan struct{}) {
		changed, failure = nextChange()
		return changed
	}, func() bool { return failure != nil || ready() })
	return cmp.Or(failure, err)
}
