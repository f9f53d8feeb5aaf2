package portals

// #include "for_go.h"
import "C"

import (
	"errors"
	"reflect"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// DescriptorFlags are the options of a [Descriptor], which choose the events that it counts and reports.
type DescriptorFlags uint32

// These are the flags of a descriptor. Combine them with |.
const (
	CountSends   DescriptorFlags = C.PTL_MD_EVENT_CT_SEND         // count each SendEvent on the Counter
	CountReplies DescriptorFlags = C.PTL_MD_EVENT_CT_REPLY        // count each ReplyEvent on the Counter
	CountAcks    DescriptorFlags = C.PTL_MD_EVENT_CT_ACK          // count each acknowledgement on the Counter
	CountBytes   DescriptorFlags = C.PTL_MD_EVENT_CT_BYTES        // count the bytes of successes, in place of the events
	OnlyFailures DescriptorFlags = C.PTL_MD_EVENT_SUCCESS_DISABLE // report only failures to the Queue
	NoSendEvents DescriptorFlags = C.PTL_MD_EVENT_SEND_DISABLE    // report a SendEvent only if it is a failure
)

// A Descriptor describes an initiator's memory, which puts send from and gets write to, like ptl_md_t. [NI.Bind] turns
// it into an [MD].
type Descriptor struct {
	Memory   []byte   // the memory, if it is contiguous
	Segments [][]byte // the memory as an I/O vector, in place of Memory
	Flags    DescriptorFlags
	Queue    *Queue   // receives the events, and may be nil
	Counter  *Counter // counts the events that Flags choose, and may be nil
}

// An MD is a memory descriptor that has been bound to an interface, like ptl_handle_md_t. Operations start from it.
type MD struct {
	object
	bytes int
}

// Bind binds a descriptor to the interface, like PtlMDBind. The memory stays pinned until the MD is closed.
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

// Close releases the descriptor and unpins its memory, like PtlMDRelease. It fails with [ErrInUse] while any operation
// may still touch the memory, even one that is waiting for its [Trigger].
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

// Ack says which acknowledgement a put or an [Atomic] asks of its target, like ptl_ack_req_t.
type Ack uint8

// These are the kinds of acknowledgement. A descriptor counts them only if it has [CountAcks].
const (
	NoAck        Ack = iota // none (PTL_NO_ACK_REQ)
	FullAck                 // an AckEvent, which is also counted (PTL_ACK_REQ)
	CountingAck             // a count, with no event unless it fails (PTL_CT_ACK_REQ)
	CompletedAck            // like CountingAck, but a success even if no entry accepts the request (PTL_OC_ACK_REQ)
)

// An Op holds the arguments that puts, gets and atomic operations have in common. Offsets and lengths are in bytes.
type Op struct {
	Offset, Len  int     // the part of the descriptor's memory to use
	Target       Process // the process to access
	Portal       int     // the index of the target's portal
	RemoteOffset int     // the offset in the memory of the target's entry
	MatchBits    uint64  // compared with each entry's, on a matching interface
	Header       uint64  // any value, which appears in the target's event
	Ack          Ack     // ignored by operations that have a reply, such as Get
	Token        uint64  // any value, which appears in the initiator's events
	When         Trigger // when the operation starts; the zero value means now
}

// Put starts to write op.Len bytes of the descriptor's memory to the target, like PtlPut or PtlTriggeredPut. The memory
// may be reused after the [SendEvent].
func (md *MD) Put(op Op) error {
	return md.start("MD.Put", &op, &C.weft_operation{verb: C.WEFT_GO_PUT})
}

// Get starts to read op.Len bytes from the target into the descriptor's memory, like PtlGet or PtlTriggeredGet. The
// memory holds them after the [ReplyEvent].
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

// Number is the set of types that atomic operations work on.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64 | ~complex64 | ~complex128
}

// An Operation says how an atomic operation combines the initiator's numbers with the target's, like ptl_op_t.
type Operation uint8

// These are the atomic operations. Those from Replace to SwapMasked are for [Swap], and the others are for [Atomic] and
// [FetchAtomic]. The conditional swaps and SwapMasked work on a single number. The logical and bitwise operations and
// SwapMasked need integers, and those that compare by order do not apply to complex numbers.
const (
	Min            Operation = iota // keeps the smaller of the two numbers
	Max                             // keeps the larger of the two numbers
	Sum                             // adds the initiator's number to the target's
	Prod                            // multiplies the two numbers
	Or                              // logical or
	And                             // logical and
	BitOr                           // bitwise or
	BitAnd                          // bitwise and
	Xor                             // logical exclusive or
	BitXor                          // bitwise exclusive or
	Replace                         // always stores the initiator's number
	SwapIfEqual                     // stores it if operand == target
	SwapIfNotEqual                  // stores it if operand != target
	SwapIfAtMost                    // stores it if operand <= target
	SwapIfLess                      // stores it if operand < target
	SwapIfAtLeast                   // stores it if operand >= target
	SwapIfGreater                   // stores it if operand > target
	SwapMasked                      // stores only the bits that are set in the operand
	Diff                            // subtracts the initiator's number from the target's
)

var datatypes = [...]C.uint8_t{
	reflect.Int: C.PTL_INT64_T, reflect.Int8: C.PTL_INT8_T, reflect.Int16: C.PTL_INT16_T, reflect.Int32: C.PTL_INT32_T, reflect.Int64: C.PTL_INT64_T,
	reflect.Uint: C.PTL_UINT64_T, reflect.Uint8: C.PTL_UINT8_T, reflect.Uint16: C.PTL_UINT16_T, reflect.Uint32: C.PTL_UINT32_T, reflect.Uint64: C.PTL_UINT64_T,
	reflect.Float32: C.PTL_FLOAT, reflect.Float64: C.PTL_DOUBLE, reflect.Complex64: C.PTL_FLOAT_COMPLEX, reflect.Complex128: C.PTL_DOUBLE_COMPLEX,
}

func atomicOf[T Number](verb C.uint8_t, how Operation) C.weft_operation {
	return C.weft_operation{verb: verb, operation: C.uint8_t(how), datatype: datatypes[reflect.TypeFor[T]().Kind()]}
}

// Atomic starts to combine numbers of type T from md into the target's memory, like PtlAtomic or PtlTriggeredAtomic.
// op.Len may be at most the Atomic field of the [Limits]. The update is atomic with respect to other atomic operations,
// but not to the target's own loads and stores.
func Atomic[T Number](md *MD, op Op, how Operation) error {
	c := atomicOf[T](C.WEFT_GO_ATOMIC, how)
	return md.start("Atomic", &op, &c)
}

// FetchAtomic is like [Atomic], and also fetches the target's old numbers, as PtlFetchAtomic does. It stores them in
// the descriptor into, at offset bytes from its start. That descriptor gets the [ReplyEvent].
func FetchAtomic[T Number](into *MD, offset int, md *MD, op Op, how Operation) error {
	c := atomicOf[T](C.WEFT_GO_FETCH, how)
	return fetch("FetchAtomic", into, offset, md, &op, &c)
}

// Swap is like [FetchAtomic], but replaces the target's numbers with those from md, as PtlSwap does. how is one of the
// operations from [Replace] to [SwapMasked]. operand is the value that a conditional swap compares, or the mask of
// SwapMasked, and Replace ignores it.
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
