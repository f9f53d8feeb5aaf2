package empi

// The names and signatures in this file are those that empi's API fixes.

// SendF64 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendF64(toProc, tag int, vals []float64) error { return send(cm, toProc, tag, vals) }

// SendF32 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendF32(toProc, tag int, vals []float32) error { return send(cm, toProc, tag, vals) }

// SendInt sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendInt(toProc, tag int, vals []int) error { return send(cm, toProc, tag, vals) }

// SendI64 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendI64(toProc, tag int, vals []int64) error { return send(cm, toProc, tag, vals) }

// SendU64 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendU64(toProc, tag int, vals []uint64) error { return send(cm, toProc, tag, vals) }

// SendI32 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendI32(toProc, tag int, vals []int32) error { return send(cm, toProc, tag, vals) }

// SendU32 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendU32(toProc, tag int, vals []uint32) error { return send(cm, toProc, tag, vals) }

// SendI16 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendI16(toProc, tag int, vals []int16) error { return send(cm, toProc, tag, vals) }

// SendU16 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendU16(toProc, tag int, vals []uint16) error { return send(cm, toProc, tag, vals) }

// SendI8 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendI8(toProc, tag int, vals []int8) error { return send(cm, toProc, tag, vals) }

// SendU8 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendU8(toProc, tag int, vals []uint8) error { return send(cm, toProc, tag, vals) }

// SendC128 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendC128(toProc, tag int, vals []complex128) error {
	return send(cm, toProc, tag, vals)
}

// SendC64 sends vals to rank toProc, as MPI_Send does.
func (cm *Comm) SendC64(toProc, tag int, vals []complex64) error { return send(cm, toProc, tag, vals) }

// RecvF64 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvF64(fmProc, tag int, vals []float64) error { return recv(cm, fmProc, tag, vals) }

// RecvF32 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvF32(fmProc, tag int, vals []float32) error { return recv(cm, fmProc, tag, vals) }

// RecvInt receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvInt(fmProc, tag int, vals []int) error { return recv(cm, fmProc, tag, vals) }

// RecvI64 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvI64(fmProc, tag int, vals []int64) error { return recv(cm, fmProc, tag, vals) }

// RecvU64 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvU64(fmProc, tag int, vals []uint64) error { return recv(cm, fmProc, tag, vals) }

// RecvI32 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvI32(fmProc, tag int, vals []int32) error { return recv(cm, fmProc, tag, vals) }

// RecvU32 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvU32(fmProc, tag int, vals []uint32) error { return recv(cm, fmProc, tag, vals) }

// RecvI16 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvI16(fmProc, tag int, vals []int16) error { return recv(cm, fmProc, tag, vals) }

// RecvU16 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvU16(fmProc, tag int, vals []uint16) error { return recv(cm, fmProc, tag, vals) }

// RecvI8 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvI8(fmProc, tag int, vals []int8) error { return recv(cm, fmProc, tag, vals) }

// RecvU8 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvU8(fmProc, tag int, vals []uint8) error { return recv(cm, fmProc, tag, vals) }

// RecvC128 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvC128(fmProc, tag int, vals []complex128) error {
	return recv(cm, fmProc, tag, vals)
}

// RecvC64 receives a message from rank fmProc into vals, as MPI_Recv does.
func (cm *Comm) RecvC64(fmProc, tag int, vals []complex64) error { return recv(cm, fmProc, tag, vals) }

// BcastF64 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastF64(fmProc int, vals []float64) error { return bcast(cm, fmProc, vals) }

// BcastF32 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastF32(fmProc int, vals []float32) error { return bcast(cm, fmProc, vals) }

// BcastInt copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastInt(fmProc int, vals []int) error { return bcast(cm, fmProc, vals) }

// BcastI64 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastI64(fmProc int, vals []int64) error { return bcast(cm, fmProc, vals) }

// BcastU64 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastU64(fmProc int, vals []uint64) error { return bcast(cm, fmProc, vals) }

// BcastI32 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastI32(fmProc int, vals []int32) error { return bcast(cm, fmProc, vals) }

// BcastU32 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastU32(fmProc int, vals []uint32) error { return bcast(cm, fmProc, vals) }

// BcastI16 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastI16(fmProc int, vals []int16) error { return bcast(cm, fmProc, vals) }

// BcastU16 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastU16(fmProc int, vals []uint16) error { return bcast(cm, fmProc, vals) }

// BcastI8 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastI8(fmProc int, vals []int8) error { return bcast(cm, fmProc, vals) }

// BcastU8 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastU8(fmProc int, vals []uint8) error { return bcast(cm, fmProc, vals) }

// BcastC128 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastC128(fmProc int, vals []complex128) error { return bcast(cm, fmProc, vals) }

// BcastC64 copies vals from rank fmProc to all ranks, as MPI_Bcast does.
func (cm *Comm) BcastC64(fmProc int, vals []complex64) error { return bcast(cm, fmProc, vals) }

// ReduceF64 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceF64(toProc int, op Op, dest, orig []float64) error {
	return reduce(cm, toProc, onReals[float64](op), dest, orig)
}

// ReduceF32 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceF32(toProc int, op Op, dest, orig []float32) error {
	return reduce(cm, toProc, onReals[float32](op), dest, orig)
}

// ReduceInt combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceInt(toProc int, op Op, dest, orig []int) error {
	return reduce(cm, toProc, onIntegers[int](op), dest, orig)
}

// ReduceI64 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceI64(toProc int, op Op, dest, orig []int64) error {
	return reduce(cm, toProc, onIntegers[int64](op), dest, orig)
}

// ReduceU64 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceU64(toProc int, op Op, dest, orig []uint64) error {
	return reduce(cm, toProc, onIntegers[uint64](op), dest, orig)
}

// ReduceI32 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceI32(toProc int, op Op, dest, orig []int32) error {
	return reduce(cm, toProc, onIntegers[int32](op), dest, orig)
}

// ReduceU32 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceU32(toProc int, op Op, dest, orig []uint32) error {
	return reduce(cm, toProc, onIntegers[uint32](op), dest, orig)
}

// ReduceI16 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceI16(toProc int, op Op, dest, orig []int16) error {
	return reduce(cm, toProc, onIntegers[int16](op), dest, orig)
}

// ReduceU16 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceU16(toProc int, op Op, dest, orig []uint16) error {
	return reduce(cm, toProc, onIntegers[uint16](op), dest, orig)
}

// ReduceI8 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceI8(toProc int, op Op, dest, orig []int8) error {
	return reduce(cm, toProc, onIntegers[int8](op), dest, orig)
}

// ReduceU8 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceU8(toProc int, op Op, dest, orig []uint8) error {
	return reduce(cm, toProc, onIntegers[uint8](op), dest, orig)
}

// ReduceC128 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceC128(toProc int, op Op, dest, orig []complex128) error {
	return reduce(cm, toProc, onNumbers[complex128](op), dest, orig)
}

// ReduceC64 combines the orig of all ranks into dest on rank toProc, as MPI_Reduce does.
func (cm *Comm) ReduceC64(toProc int, op Op, dest, orig []complex64) error {
	return reduce(cm, toProc, onNumbers[complex64](op), dest, orig)
}

// AllReduceF64 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceF64(op Op, dest, orig []float64) error {
	return allReduce(cm, onReals[float64](op), dest, orig)
}

// AllReduceF32 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceF32(op Op, dest, orig []float32) error {
	return allReduce(cm, onReals[float32](op), dest, orig)
}

// AllReduceInt combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceInt(op Op, dest, orig []int) error {
	return allReduce(cm, onIntegers[int](op), dest, orig)
}

// AllReduceI64 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceI64(op Op, dest, orig []int64) error {
	return allReduce(cm, onIntegers[int64](op), dest, orig)
}

// AllReduceU64 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceU64(op Op, dest, orig []uint64) error {
	return allReduce(cm, onIntegers[uint64](op), dest, orig)
}

// AllReduceI32 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceI32(op Op, dest, orig []int32) error {
	return allReduce(cm, onIntegers[int32](op), dest, orig)
}

// AllReduceU32 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceU32(op Op, dest, orig []uint32) error {
	return allReduce(cm, onIntegers[uint32](op), dest, orig)
}

// AllReduceI16 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceI16(op Op, dest, orig []int16) error {
	return allReduce(cm, onIntegers[int16](op), dest, orig)
}

// AllReduceU16 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceU16(op Op, dest, orig []uint16) error {
	return allReduce(cm, onIntegers[uint16](op), dest, orig)
}

// AllReduceI8 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceI8(op Op, dest, orig []int8) error {
	return allReduce(cm, onIntegers[int8](op), dest, orig)
}

// AllReduceU8 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceU8(op Op, dest, orig []uint8) error {
	return allReduce(cm, onIntegers[uint8](op), dest, orig)
}

// AllReduceC128 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceC128(op Op, dest, orig []complex128) error {
	return allReduce(cm, onNumbers[complex128](op), dest, orig)
}

// AllReduceC64 combines the orig of all ranks into dest on every rank, as MPI_Allreduce does.
func (cm *Comm) AllReduceC64(op Op, dest, orig []complex64) error {
	return allReduce(cm, onNumbers[complex64](op), dest, orig)
}

// GatherF64 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherF64(toProc int, dest, orig []float64) error {
	return gather(cm, toProc, dest, orig)
}

// GatherF32 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherF32(toProc int, dest, orig []float32) error {
	return gather(cm, toProc, dest, orig)
}

// GatherInt concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherInt(toProc int, dest, orig []int) error { return gather(cm, toProc, dest, orig) }

// GatherI64 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherI64(toProc int, dest, orig []int64) error {
	return gather(cm, toProc, dest, orig)
}

// GatherU64 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherU64(toProc int, dest, orig []uint64) error {
	return gather(cm, toProc, dest, orig)
}

// GatherI32 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherI32(toProc int, dest, orig []int32) error {
	return gather(cm, toProc, dest, orig)
}

// GatherU32 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherU32(toProc int, dest, orig []uint32) error {
	return gather(cm, toProc, dest, orig)
}

// GatherI16 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherI16(toProc int, dest, orig []int16) error {
	return gather(cm, toProc, dest, orig)
}

// GatherU16 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherU16(toProc int, dest, orig []uint16) error {
	return gather(cm, toProc, dest, orig)
}

// GatherI8 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherI8(toProc int, dest, orig []int8) error { return gather(cm, toProc, dest, orig) }

// GatherU8 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherU8(toProc int, dest, orig []uint8) error { return gather(cm, toProc, dest, orig) }

// GatherC128 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherC128(toProc int, dest, orig []complex128) error {
	return gather(cm, toProc, dest, orig)
}

// GatherC64 concatenates the orig of all ranks into dest on rank toProc, as MPI_Gather does.
func (cm *Comm) GatherC64(toProc int, dest, orig []complex64) error {
	return gather(cm, toProc, dest, orig)
}

// AllGatherF64 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherF64(dest, orig []float64) error { return allGather(cm, dest, orig) }

// AllGatherF32 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherF32(dest, orig []float32) error { return allGather(cm, dest, orig) }

// AllGatherInt concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherInt(dest, orig []int) error { return allGather(cm, dest, orig) }

// AllGatherI64 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherI64(dest, orig []int64) error { return allGather(cm, dest, orig) }

// AllGatherU64 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherU64(dest, orig []uint64) error { return allGather(cm, dest, orig) }

// AllGatherI32 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherI32(dest, orig []int32) error { return allGather(cm, dest, orig) }

// AllGatherU32 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherU32(dest, orig []uint32) error { return allGather(cm, dest, orig) }

// AllGatherI16 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherI16(dest, orig []int16) error { return allGather(cm, dest, orig) }

// AllGatherU16 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherU16(dest, orig []uint16) error { return allGather(cm, dest, orig) }

// AllGatherI8 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherI8(dest, orig []int8) error { return allGather(cm, dest, orig) }

// AllGatherU8 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherU8(dest, orig []uint8) error { return allGather(cm, dest, orig) }

// AllGatherC128 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherC128(dest, orig []complex128) error { return allGather(cm, dest, orig) }

// AllGatherC64 concatenates the orig of all ranks into dest on every rank, as MPI_Allgather does.
func (cm *Comm) AllGatherC64(dest, orig []complex64) error { return allGather(cm, dest, orig) }

// ScatterF64 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterF64(fmProc int, dest, orig []float64) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterF32 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterF32(fmProc int, dest, orig []float32) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterInt copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterInt(fmProc int, dest, orig []int) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterI64 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterI64(fmProc int, dest, orig []int64) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterU64 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterU64(fmProc int, dest, orig []uint64) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterI32 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterI32(fmProc int, dest, orig []int32) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterU32 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterU32(fmProc int, dest, orig []uint32) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterI16 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterI16(fmProc int, dest, orig []int16) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterU16 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterU16(fmProc int, dest, orig []uint16) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterI8 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterI8(fmProc int, dest, orig []int8) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterU8 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterU8(fmProc int, dest, orig []uint8) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterC128 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterC128(fmProc int, dest, orig []complex128) error {
	return scatter(cm, fmProc, dest, orig)
}

// ScatterC64 copies block i of orig on rank fmProc to dest on rank i, as MPI_Scatter does.
func (cm *Comm) ScatterC64(fmProc int, dest, orig []complex64) error {
	return scatter(cm, fmProc, dest, orig)
}
