package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"errors"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// FaultTolerance is ULFM. The other calls in this file need it.
var FaultTolerance = declare("fault tolerance", "Open MPI 5, started with mpirun --with-ft ulfm", func() bool {
	return C.weft_mpi_tolerant().flag != 0
})

// Disrupted reports whether err comes from the death of a rank, or from a revocation.
func Disrupted(err error) bool {
	return err != nil && (errors.Is(err, fault.ErrDied) || errors.Is(err, fault.ErrRevoked))
}

// CommRevoke makes every operation on comm fail, on all its ranks.
func CommRevoke(comm Handle) error { return failure(C.weft_mpi_comm_revoke(C.weft_handle(comm))) }

// CommShrink makes a communicator of comm's survivors.
func CommShrink(comm Handle) (Handle, error) {
	return made(C.weft_mpi_comm_shrink(C.weft_handle(comm)))
}

// CommAgree starts to replace *flags, which pin holds, by the bitwise and of those of comm's survivors.
func CommAgree(comm Handle, flags *int32, pin *runtime.Pinner) (Handle, error) {
	pin.Pin(flags)
	return made(C.weft_mpi_comm_agree(C.weft_handle(comm), (*C.int)(flags)))
}

// CommFailed returns the ranks that comm addresses and that are known to have died, in order.
func CommFailed(comm Handle, acknowledge bool) ([]int, error) {
	for n := 0; ; {
		ranks := make([]C.int, n+1)
		// What is acknowledged must also be returned, so that waits for the call that has room.
		r := C.weft_mpi_comm_failed(C.weft_handle(comm), flag(acknowledge && n > 0), &ranks[0], C.int(n))
		if r.err != 0 || r.value == 0 {
			return nil, check(r.err)
		}
		if int(r.value) <= n {
			dead := slices.DeleteFunc(goInts(ranks[:r.value]), func(rank int) bool { return rank < 0 })
			slices.Sort(dead)
			return dead, nil
		}
		n = int(r.value)
	}
}
