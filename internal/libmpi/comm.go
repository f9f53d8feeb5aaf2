package libmpi

// #include "weft_mpi.h"
import "C"

// CommShape returns this process's rank in comm, comm's size, and that of its remote group if it has one.
func CommShape(comm Handle) (rank, size, remote int, err error) {
	r := C.weft_mpi_comm_shape(C.weft_handle(comm))
	return int(r.source), int(r.value), int(r.tag), check(r.err)
}

func goInts(list []C.int) []int {
	ints := make([]int, len(list))
	for i, v := range list {
		ints[i] = int(v)
	}
	return ints
}

// cInts converts a list, with one more element so that it always has an address.
func cInts(ints []int) []C.int {
	list := make([]C.int, len(ints)+1)
	for i, v := range ints {
		list[i] = C.int(v)
	}
	return list
}

// Likeness is the result of CommCompare: how much two communicators have in common.
type Likeness int

// The degrees of likeness, named as in MPI.
const (
	Unequal   Likeness = C.WEFT_UNEQUAL
	Similar   Likeness = C.WEFT_SIMILAR
	Congruent Likeness = C.WEFT_CONGRUENT
	Identical Likeness = C.WEFT_IDENTICAL
)

// CommCompare compares two communicators.
func CommCompare(a, b Handle) (Likeness, error) {
	r := C.weft_mpi_comm_compare(C.weft_handle(a), C.weft_handle(b))
	return Likeness(r.value), check(r.err)
}

// CommName returns comm's name.
func CommName(comm Handle) (string, error) {
	var t text
	err := failure(C.weft_mpi_comm_name(C.weft_handle(comm), &t[0]))
	return t.String(), err
}

// CommSetName names comm.
func CommSetName(comm Handle, name string) error {
	return failure(C.weft_mpi_comm_set_name(C.weft_handle(comm), cString(name)))
}

// CommImport returns the communicator that has this value in C, or in Fortran. MPI_COMM_NULL gives null.
func CommImport(value uintptr, fortran bool) (Handle, error) {
	return made(C.weft_mpi_comm_import(C.weft_handle(value), flag(fortran)))
}

// CommFortran returns comm's value in Fortran.
func CommFortran(comm Handle) (int32, error) {
	r := C.weft_mpi_comm_fortran(C.weft_handle(comm))
	return int32(r.value), check(r.err)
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

// CommCreate makes a communicator of a group within comm. With the tag Any, the other ranks take part too,
// and get the null handle.
func CommCreate(comm, group Handle, tag int) (Handle, error) {
	return made(C.weft_mpi_comm_create(C.weft_handle(comm), C.weft_handle(group), C.int(tag)))
}

// IntercommCreate joins two groups, whose leaders talk over bridge.
func IntercommCreate(local Handle, leader int, bridge Handle, remoteLeader, tag int) (Handle, error) {
	return made(C.weft_mpi_intercomm_create(
		C.weft_handle(local), C.int(leader), C.weft_handle(bridge), C.int(remoteLeader), C.int(tag)))
}

// IntercommMerge makes one group of an inter-communicator's two.
func IntercommMerge(comm Handle, high bool) (Handle, error) {
	return made(C.weft_mpi_intercomm_merge(C.weft_handle(comm), flag(high)))
}

// CommFree frees comm.
func CommFree(comm Handle) error { return failure(C.weft_mpi_comm_free(C.weft_handle(comm))) }

// CommGroup returns the group of comm.
func CommGroup(comm Handle) (Handle, error) { return made(C.weft_mpi_comm_group(C.weft_handle(comm))) }

// GroupInclude makes the group of the given ranks of group.
func GroupInclude(group Handle, ranks []int) (Handle, error) {
	return made(C.weft_mpi_group_include(C.weft_handle(group), &cInts(ranks)[0], C.int(len(ranks))))
}

// GroupFree frees group.
func GroupFree(group Handle) error { return failure(C.weft_mpi_group_free(C.weft_handle(group))) }
