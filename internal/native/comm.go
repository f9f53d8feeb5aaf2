package native

// #include "weft_mpi.h"
import "C"

import "unsafe"

// CommShape returns this process's rank in comm, and comm's size.
func CommShape(comm Handle) (rank, size int, err error) {
	r := C.weft_mpi_comm_shape(C.weft_handle(comm))
	return int(r.source), int(r.value), check(r.err)
}

// CommMembers returns the world rank of each of comm's size members.
func CommMembers(comm Handle, size int) ([]int, error) {
	ranks := make([]C.int, size)
	r := C.weft_mpi_comm_members(C.weft_handle(comm), &ranks[0])
	return convert[int](ranks), check(r.err)
}

func convert[To, From int | C.int](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// CommDup duplicates comm.
func CommDup(comm Handle) (Handle, error) { return made(C.weft_mpi_comm_dup(C.weft_handle(comm))) }

// CommSplit splits comm by color. A negative color gives the null handle.
func CommSplit(comm Handle, color, key int) (Handle, error) {
	return made(C.weft_mpi_comm_split(C.weft_handle(comm), C.int(color), C.int(key)))
}

// CommSplitHost splits comm into the sets of ranks that can share memory.
func CommSplitHost(comm Handle) (Handle, error) {
	return made(C.weft_mpi_comm_split_host(C.weft_handle(comm)))
}

// CommCreate makes a communicator of a group within comm. Other ranks get the null handle.
func CommCreate(comm, group Handle) (Handle, error) {
	return made(C.weft_mpi_comm_create(C.weft_handle(comm), C.weft_handle(group)))
}

// CommFree frees comm.
func CommFree(comm Handle) error { return failure(C.weft_mpi_comm_free(C.weft_handle(comm))) }

// CommGroup returns the group of comm.
func CommGroup(comm Handle) (Handle, error) { return made(C.weft_mpi_comm_group(C.weft_handle(comm))) }

// GroupInclude makes the group of the given ranks of group.
func GroupInclude(group Handle, ranks []int) (Handle, error) {
	list := unsafe.SliceData(convert[C.int](ranks))
	return made(C.weft_mpi_group_include(C.weft_handle(group), list, C.int(len(ranks))))
}

// GroupFree frees group.
func GroupFree(group Handle) error { return failure(C.weft_mpi_group_free(C.weft_handle(group))) }
