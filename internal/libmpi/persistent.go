package libmpi

// #include "weft_mpi.h"
import "C"

// Where a library lacks these, package p2p stands in for them as far as it can.
var (
	PersistentCollectives = declare("persistent collectives of its own", "MPICH 4.0 or Open MPI 4.0",
		func() bool { return defines("Allreduce_init") })
	Partitioned = declare("partitioned messages of its own", "MPICH 4.0 or Open MPI 5.0",
		func() bool { return defines("Psend_init") })
)

// Init returns a persistent request for k, whose sides stay in place until that is freed.
func (k *Collective) Init(comm Handle) (Handle, error) { return k.call(comm, C.WEFT_PERSISTENT) }

// Restart starts a persistent request and tests it up to some times. The handle is null if it has ended already.
func Restart(request Handle, tries int) (Handle, error) {
	r := C.weft_mpi_start(C.weft_handle(request), C.int(tries), interrupt())
	if r.flag != 0 || r.err != 0 {
		request = 0
	}
	return request, check(r.err)
}

// PartitionedInit returns a persistent request for b in equal parts. b stays in place until that is freed.
func PartitionedInit(comm Handle, b Buffer, parts, peer, tag int, receive bool) (Handle, error) {
	return made(C.weft_mpi_partitioned(flag(receive), b.address(), C.int(parts), C.int64_t(b.Count/parts), C.weft_handle(b.Type),
		C.int(peer), C.int(tag), C.weft_handle(comm)))
}

// PartReady lets MPI send one part.
func PartReady(request Handle, part int) error {
	return failure(C.weft_mpi_part_ready(C.weft_handle(request), C.int(part)))
}

// PartArrived reports whether one part has been received.
func PartArrived(request Handle, part int) (bool, error) {
	r := C.weft_mpi_part_arrived(C.weft_handle(request), C.int(part))
	return r.flag != 0, check(r.err)
}
