package portals

// #include "for_go.h"
import "C"

import (
	"errors"
	"reflect"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// DescriptorFlags adjust a [Descriptor].
type DescriptorFlags uint32

// The flags.
const (
	CountSends   DescriptorFlags = C.PTL_MD_EVENT_CT_SEND
	CountReplies DescriptorFlags = C.PTL_MD_EVENT_CT_REPLY
	CountAcks    DescriptorFlags = C.PTL_MD_EVENT_CT_ACK
	CountBytes   DescriptorFlags = C.PTL_MD_EVENT_CT_BYTES
	OnlyFailures DescriptorFlags = C.PTL_MD_EVENT_SUCCESS_DISABLE
	NoSendEvents DescriptorFlags = C.PTL_MD_EVENT_SEND_DISABLE
)

// Descriptor describes memory that operations start from.
type Descriptor struct {
	Memory   []byte
	Segments [][]byte // in place of Memory
	Flags    DescriptorFlags
	Queue    *Queue
	Counter  *Counter
}

// MD is a descriptor that has been bound.
type MD struct {
	object
	bytes int
}

// Bind makes one.
func (ni *NI) Bind(d Descriptor) (*MD, error) {
	const op = "NI.Bind"
	h, err := core(ni).lock()
	if err != nil {
		return nil, wrap(op, err)
	}
	defer ni.mu.Unlock()
	md := new(MD)
	queue, errQueue := core(d.Queue).optional(ni, C.PTL_EQ_NONE)
	counter, errCounter := core(d.Counter).optional(ni, C.PTL_CT_NONE)
	memory, err := md.hold(d.Memory, d.Segments)
	var made C.weft_made
	if err = errors.Join(err, errQueue, errCounter); err == nil {
		made = C.weft_go_bind(h, C.uintptr_t(memory.start), C.ptl_size_t(memory.length), C.uint(d.Flags)&^C.PTL_IOVEC|memory.options, queue, counter)
		err = cause(made.result, "a flag is unknown, or there are more Segments than the limit")
	}
	if err != nil {
		md.pin.Unpin()
		return nil, wrap(op, err)
	}
	md.open(ni, "descriptor", made.handle)
	md.bytes, ni.mds[md] = memory.bytes, struct{}{}
	return md, nil
}

// Close unpins its memory. It fails with [ErrInUse] while an operation, even a triggered one, may touch that.
func (md *MD) Close() error { return core(md).close("MD.Close", md.free) }

func (md *MD) free() error {
	if err := cause(C.PtlMDRelease(C.ptl_handle_md_t(md.handle.Load())), "C code has released it"); errors.Is(err, ErrInUse) {
		return err
	}
	md.take()
	md.pin.Unpin()
	delete(md.ni.mds, md)
	return nil
}

// Ack is which acknowledgement a put or an atomic operation asks for.
type Ack uint8

// The acknowledgements.
const (
	NoAck        Ack = iota
	FullAck          // an event, and a count
	CountingAck      // a count
	CompletedAck     // a count, even if the target has refused it
)

// Op is what all operations have in common. Offsets and lengths are in bytes.
type Op struct {
	Offset, Len  int // in the descriptor
	Target       Process
	Portal       int
	RemoteOffset int
	MatchBits    uint64
	Header       uint64 // for the target's event
	Ack          Ack    // unless it has a reply
	Token        uint64 // for this side's events
	When         Trigger
}

// Put starts to write to the target. The memory is free again with the [SendEvent].
func (md *MD) Put(op Op) error {
	return md.start("MD.Put", &op, &C.weft_operation{verb: C.WEFT_GO_PUT})
}

// Get starts to read from the target. The memory has the bytes with the [ReplyEvent].
func (md *MD) Get(op Op) error {
	return md.start("MD.Get", &op, &C.weft_operation{verb: C.WEFT_GO_GET})
}

func (md *MD) span(offset, n int) (C.ptl_handle_any_t, error) {
	h, err := core(md).get()
	if err == nil && (offset < 0 || n < 0 || n > md.bytes-offset) {
		err = fault.Invalid("%d bytes at %d lie outside a descriptor of %d", n, offset, md.bytes)
	}
	return h, err
}

func (md *MD) start(name string, op *Op, c *C.weft_operation) (err error) {
	if c.md, err = md.span(op.Offset, op.Len); err == nil {
		c.trigger, err = core(op.When.Counter).optional(md.ni, C.PTL_CT_NONE)
	}
	switch {
	case err != nil:
	case op.Portal < 0 || op.Portal > 255 || op.RemoteOffset < 0 || op.Ack > CompletedAck:
		err = fault.Invalid("the portal is %d, the remote offset %d and the acknowledgement %d", op.Portal, op.RemoteOffset, op.Ack)
	case c.verb >= C.WEFT_GO_ATOMIC && op.Len > md.ni.limits.Atomic:
		err = fault.Invalid("an atomic operation has %d bytes, and the limit is %d", op.Len, md.ni.limits.Atomic)
	}
	if err != nil {
		return wrap(name, err)
	}
	c.offset, c.length, c.remote_offset = C.uint64_t(op.Offset), C.uint64_t(op.Len), C.uint64_t(op.RemoteOffset)
	c.match_bits, c.header, c.threshold = C.uint64_t(op.MatchBits), C.uint64_t(op.Header), C.uint64_t(op.When.Threshold)
	c.nid, c.pid, c.portal = C.uint32_t(op.Target.NID), C.uint32_t(op.Target.PID), C.uint32_t(op.Portal)
	c.token, c.ack = C.uintptr_t(op.Token), C.uint8_t(op.Ack)
	invalid := "the target's rank is not in the map"
	if c.verb >= C.WEFT_GO_ATOMIC {
		invalid = "the operation does not apply to this call, type or length, or the target's rank is not in the map"
	}
	return md.call(name, invalid, func(C.ptl_handle_any_t) C.int { return C.weft_go_start(*c) })
}

// Number is what atomic operations work on.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64 | ~complex64 | ~complex128
}

// Operation is how an atomic operation combines the initiator's numbers with the target's.
type Operation uint8

// The operations. Those from Replace to SwapMasked are for [Swap]. Its conditions compare the operand with the target, in that
// order, and like SwapMasked take one number.
const (
	Min Operation = iota
	Max
	Sum
	Prod
	Or
	And
	BitOr
	BitAnd
	Xor
	BitXor
	Replace
	SwapIfEqual
	SwapIfNotEqual
	SwapIfAtMost
	SwapIfLess
	SwapIfAtLeast
	SwapIfGreater
	SwapMasked
	Diff
)

var datatypes = [...]C.uint8_t{
	reflect.Int: C.PTL_INT64_T, reflect.Int8: C.PTL_INT8_T, reflect.Int16: C.PTL_INT16_T, reflect.Int32: C.PTL_INT32_T, reflect.Int64: C.PTL_INT64_T,
	reflect.Uint: C.PTL_UINT64_T, reflect.Uint8: C.PTL_UINT8_T, reflect.Uint16: C.PTL_UINT16_T, reflect.Uint32: C.PTL_UINT32_T, reflect.Uint64: C.PTL_UINT64_T,
	reflect.Float32: C.PTL_FLOAT, reflect.Float64: C.PTL_DOUBLE, reflect.Complex64: C.PTL_FLOAT_COMPLEX, reflect.Complex128: C.PTL_DOUBLE_COMPLEX,
}

func atomicOf[T Number](verb C.uint8_t, how Operation) C.weft_operation {
	return C.weft_operation{verb: verb, operation: C.uint8_t(how), datatype: datatypes[reflect.TypeFor[T]().Kind()]}
}

// Atomic starts to combine the numbers in md into the target's. It is atomic against other such operations, but not against
// the target's own use of the memory.
func Atomic[T Number](md *MD, op Op, how Operation) error {
	c := atomicOf[T](C.WEFT_GO_ATOMIC, how)
	return md.start("Atomic", &op, &c)
}

// FetchAtomic is [Atomic] that also gets the target's old numbers, at an offset of into, which has the [ReplyEvent].
func FetchAtomic[T Number](into *MD, offset int, md *MD, op Op, how Operation) error {
	c := atomicOf[T](C.WEFT_GO_FETCH, how)
	return fetch("FetchAtomic", into, offset, md, &op, &c)
}

// Swap is [FetchAtomic] that replaces the target's numbers, perhaps on a condition or under a mask, which the operand is for.
func Swap[T Number](into *MD, offset int, md *MD, op Op, how Operation, operand T) error {
	c := atomicOf[T](C.WEFT_GO_SWAP, how)
	copy(layout.One(&c.operand), layout.One(&operand))
	return fetch("Swap", into, offset, md, &op, &c)
}

func fetch(name string, into *MD, offset int, md *MD, op *Op, c *C.weft_operation) (err error) {
	if c.into, err = into.span(offset, op.Len); err == nil {
		_, err = core(md).optional(into.ni, 0)
	}
	if c.into_offset = C.uint64_t(offset); err != nil {
		return wrap(name, err)
	}
	return md.start(name, op, c)
}
