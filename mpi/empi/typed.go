//nolint:revive // the comment on Comm describes these methods once, and not thirteen times
package empi

// The names and signatures in this file are those that empi's API fixes.

func (cm *Comm) SendF64(toProc, tag int, vals []float64) error { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendF32(toProc, tag int, vals []float32) error { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendInt(toProc, tag int, vals []int) error     { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendI64(toProc, tag int, vals []int64) error   { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendU64(toProc, tag int, vals []uint64) error  { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendI32(toProc, tag int, vals []int32) error   { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendU32(toProc, tag int, vals []uint32) error  { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendI16(toProc, tag int, vals []int16) error   { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendU16(toProc, tag int, vals []uint16) error  { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendI8(toProc, tag int, vals []int8) error     { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendU8(toProc, tag int, vals []uint8) error    { return send(cm, toProc, tag, vals) }
func (cm *Comm) SendC128(toProc, tag int, vals []complex128) error {
	return send(cm, toProc, tag, vals)
}
func (cm *Comm) SendC64(toProc, tag int, vals []complex64) error { return send(cm, toProc, tag, vals) }

func (cm *Comm) RecvF64(fmProc, tag int, vals []float64) error { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvF32(fmProc, tag int, vals []float32) error { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvInt(fmProc, tag int, vals []int) error     { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvI64(fmProc, tag int, vals []int64) error   { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvU64(fmProc, tag int, vals []uint64) error  { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvI32(fmProc, tag int, vals []int32) error   { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvU32(fmProc, tag int, vals []uint32) error  { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvI16(fmProc, tag int, vals []int16) error   { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvU16(fmProc, tag int, vals []uint16) error  { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvI8(fmProc, tag int, vals []int8) error     { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvU8(fmProc, tag int, vals []uint8) error    { return recv(cm, fmProc, tag, vals) }
func (cm *Comm) RecvC128(fmProc, tag int, vals []complex128) error {
	return recv(cm, fmProc, tag, vals)
}
func (cm *Comm) RecvC64(fmProc, tag int, vals []complex64) error { return recv(cm, fmProc, tag, vals) }

func (cm *Comm) BcastF64(fmProc int, vals []float64) error     { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastF32(fmProc int, vals []float32) error     { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastInt(fmProc int, vals []int) error         { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastI64(fmProc int, vals []int64) error       { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastU64(fmProc int, vals []uint64) error      { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastI32(fmProc int, vals []int32) error       { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastU32(fmProc int, vals []uint32) error      { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastI16(fmProc int, vals []int16) error       { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastU16(fmProc int, vals []uint16) error      { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastI8(fmProc int, vals []int8) error         { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastU8(fmProc int, vals []uint8) error        { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastC128(fmProc int, vals []complex128) error { return bcast(cm, fmProc, vals) }
func (cm *Comm) BcastC64(fmProc int, vals []complex64) error   { return bcast(cm, fmProc, vals) }

func (cm *Comm) ReduceF64(toProc int, op Op, dest, orig []float64) error {
	return reduce(cm, toProc, onReals[float64](op), dest, orig)
}
func (cm *Comm) ReduceF32(toProc int, op Op, dest, orig []float32) error {
	return reduce(cm, toProc, onReals[float32](op), dest, orig)
}
func (cm *Comm) ReduceInt(toProc int, op Op, dest, orig []int) error {
	return reduce(cm, toProc, onIntegers[int](op), dest, orig)
}
func (cm *Comm) ReduceI64(toProc int, op Op, dest, orig []int64) error {
	return reduce(cm, toProc, onIntegers[int64](op), dest, orig)
}
func (cm *Comm) ReduceU64(toProc int, op Op, dest, orig []uint64) error {
	return reduce(cm, toProc, onIntegers[uint64](op), dest, orig)
}
func (cm *Comm) ReduceI32(toProc int, op Op, dest, orig []int32) error {
	return reduce(cm, toProc, onIntegers[int32](op), dest, orig)
}
func (cm *Comm) ReduceU32(toProc int, op Op, dest, orig []uint32) error {
	return reduce(cm, toProc, onIntegers[uint32](op), dest, orig)
}
func (cm *Comm) ReduceI16(toProc int, op Op, dest, orig []int16) error {
	return reduce(cm, toProc, onIntegers[int16](op), dest, orig)
}
func (cm *Comm) ReduceU16(toProc int, op Op, dest, orig []uint16) error {
	return reduce(cm, toProc, onIntegers[uint16](op), dest, orig)
}
func (cm *Comm) ReduceI8(toProc int, op Op, dest, orig []int8) error {
	return reduce(cm, toProc, onIntegers[int8](op), dest, orig)
}
func (cm *Comm) ReduceU8(toProc int, op Op, dest, orig []uint8) error {
	return reduce(cm, toProc, onIntegers[uint8](op), dest, orig)
}
func (cm *Comm) ReduceC128(toProc int, op Op, dest, orig []complex128) error {
	return reduce(cm, toProc, onNumbers[complex128](op), dest, orig)
}
func (cm *Comm) ReduceC64(toProc int, op Op, dest, orig []complex64) error {
	return reduce(cm, toProc, onNumbers[complex64](op), dest, orig)
}

func (cm *Comm) AllReduceF64(op Op, dest, orig []float64) error {
	return allReduce(cm, onReals[float64](op), dest, orig)
}
func (cm *Comm) AllReduceF32(op Op, dest, orig []float32) error {
	return allReduce(cm, onReals[float32](op), dest, orig)
}
func (cm *Comm) AllReduceInt(op Op, dest, orig []int) error {
	return allReduce(cm, onIntegers[int](op), dest, orig)
}
func (cm *Comm) AllReduceI64(op Op, dest, orig []int64) error {
	return allReduce(cm, onIntegers[int64](op), dest, orig)
}
func (cm *Comm) AllReduceU64(op Op, dest, orig []uint64) error {
	return allReduce(cm, onIntegers[uint64](op), dest, orig)
}
func (cm *Comm) AllReduceI32(op Op, dest, orig []int32) error {
	return allReduce(cm, onIntegers[int32](op), dest, orig)
}
func (cm *Comm) AllReduceU32(op Op, dest, orig []uint32) error {
	return allReduce(cm, onIntegers[uint32](op), dest, orig)
}
func (cm *Comm) AllReduceI16(op Op, dest, orig []int16) error {
	return allReduce(cm, onIntegers[int16](op), dest, orig)
}
func (cm *Comm) AllReduceU16(op Op, dest, orig []uint16) error {
	return allReduce(cm, onIntegers[uint16](op), dest, orig)
}
func (cm *Comm) AllReduceI8(op Op, dest, orig []int8) error {
	return allReduce(cm, onIntegers[int8](op), dest, orig)
}
func (cm *Comm) AllReduceU8(op Op, dest, orig []uint8) error {
	return allReduce(cm, onIntegers[uint8](op), dest, orig)
}
func (cm *Comm) AllReduceC128(op Op, dest, orig []complex128) error {
	return allReduce(cm, onNumbers[complex128](op), dest, orig)
}
func (cm *Comm) AllReduceC64(op Op, dest, orig []complex64) error {
	return allReduce(cm, onNumbers[complex64](op), dest, orig)
}

func (cm *Comm) GatherF64(toProc int, dest, orig []float64) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherF32(toProc int, dest, orig []float32) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherInt(toProc int, dest, orig []int) error { return gather(cm, toProc, dest, orig) }
func (cm *Comm) GatherI64(toProc int, dest, orig []int64) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherU64(toProc int, dest, orig []uint64) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherI32(toProc int, dest, orig []int32) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherU32(toProc int, dest, orig []uint32) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherI16(toProc int, dest, orig []int16) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherU16(toProc int, dest, orig []uint16) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherI8(toProc int, dest, orig []int8) error  { return gather(cm, toProc, dest, orig) }
func (cm *Comm) GatherU8(toProc int, dest, orig []uint8) error { return gather(cm, toProc, dest, orig) }
func (cm *Comm) GatherC128(toProc int, dest, orig []complex128) error {
	return gather(cm, toProc, dest, orig)
}
func (cm *Comm) GatherC64(toProc int, dest, orig []complex64) error {
	return gather(cm, toProc, dest, orig)
}

func (cm *Comm) AllGatherF64(dest, orig []float64) error     { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherF32(dest, orig []float32) error     { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherInt(dest, orig []int) error         { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherI64(dest, orig []int64) error       { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherU64(dest, orig []uint64) error      { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherI32(dest, orig []int32) error       { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherU32(dest, orig []uint32) error      { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherI16(dest, orig []int16) error       { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherU16(dest, orig []uint16) error      { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherI8(dest, orig []int8) error         { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherU8(dest, orig []uint8) error        { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherC128(dest, orig []complex128) error { return allGather(cm, dest, orig) }
func (cm *Comm) AllGatherC64(dest, orig []complex64) error   { return allGather(cm, dest, orig) }

func (cm *Comm) ScatterF64(fmProc int, dest, orig []float64) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterF32(fmProc int, dest, orig []float32) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterInt(fmProc int, dest, orig []int) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterI64(fmProc int, dest, orig []int64) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterU64(fmProc int, dest, orig []uint64) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterI32(fmProc int, dest, orig []int32) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterU32(fmProc int, dest, orig []uint32) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterI16(fmProc int, dest, orig []int16) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterU16(fmProc int, dest, orig []uint16) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterI8(fmProc int, dest, orig []int8) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterU8(fmProc int, dest, orig []uint8) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterC128(fmProc int, dest, orig []complex128) error {
	return scatter(cm, fmProc, dest, orig)
}
func (cm *Comm) ScatterC64(fmProc int, dest, orig []complex64) error {
	return scatter(cm, fmProc, dest, orig)
}
