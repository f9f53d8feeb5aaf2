package native

// #include "weft_mpi.h"
import "C"

// Barrier blocks until every rank of comm has called it.
func Barrier(comm Handle) error { return failure(C.weft_mpi_barrier(C.weft_handle(comm))) }

// Bcast broadcasts b from root.
func Bcast(comm Handle, b Buffer, root int) error {
	return failure(C.weft_mpi_bcast(
		b.address(), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(root), C.weft_handle(comm)))
}

// Allreduce reduces src into dst, or dst in place if the two are the same. The count must fit an int32.
func Allreduce(comm Handle, dst Buffer, src []byte, op Handle) error {
	to, from := dst.address(), address(src)
	if to == from {
		from = nil
	}
	return failure(C.weft_mpi_allreduce(
		to, from, C.int(dst.Count), C.weft_handle(dst.Type), C.weft_handle(op), C.weft_handle(comm)))
}

// ReduceLocal reduces src into dst within the process. The count must fit an int32.
func ReduceLocal(dst Buffer, src []byte, op Handle) error {
	return failure(C.weft_mpi_reduce_local(
		dst.address(), address(src), C.int(dst.Count), C.weft_handle(dst.Type), C.weft_handle(op)))
}

// Ibarrier starts a barrier.
func Ibarrier(comm Handle) (Handle, error) { return made(C.weft_mpi_ibarrier(C.weft_handle(comm))) }

// Iallgather starts to gather every rank's src into dst.
func Iallgather(comm Handle, dst, src []byte) (Handle, error) {
	return made(C.weft_mpi_iallgather(address(dst), address(src), C.int(len(src)), C.weft_handle(comm)))
}

// Ialltoall starts to send each rank its block of src, and to gather theirs in dst.
func Ialltoall(comm Handle, dst, src []byte, block int) (Handle, error) {
	return made(C.weft_mpi_ialltoall(address(dst), address(src), C.int(block), C.weft_handle(comm)))
}
