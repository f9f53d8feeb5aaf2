package portals

/*
#cgo CFLAGS: -I${SRCDIR}/../cgo/portals
#include "for_go.h"
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/portals" // the C objects
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// A Process identifies a peer, like ptl_process_t. On a physical interface it is a node id and a process id, which
// [NI.ID] returns. On a [Logical] interface it is a rank, which the function [Rank] converts. It holds no pointers, so
// it can be an element of an MPI message.
type Process struct{ NID, PID uint32 }

// Rank returns the Process that stands for a rank on a [Logical] interface.
func Rank(rank int) Process {
	if uint(rank) >= math.MaxUint32 {
		rank = math.MaxUint32 - 1 // which no map has
	}
	return Process{NID: uint32(rank)}
}

// Rank returns the rank that p stands for on a [Logical] interface.
func (p Process) Rank() int { return int(p.NID) }

// Limits holds the limits of an interface, like ptl_ni_limits_t. [Limit] lowers them, and [NI.Limits] reads them.
type Limits struct {
	Entries           int // how many entries the interface may have at once
	UnexpectedHeaders int // how many unexpected headers it may keep
	Descriptors       int // how many descriptors may be bound
	Counters          int // how many counters it may have
	Queues            int // how many queues it may have
	Portals           int // the size of its portal table
	Segments          int // how many Segments one descriptor or entry may have
	ListLength        int // how many entries one list of a portal may have
	Triggered         int // how many triggered operations may be waiting

	// These are sizes in bytes, which Limit cannot change.
	Message int // the longest put or get
	Atomic  int // the longest atomic operation
	Ordered int // the longest data that is copied at once, and takes effect in order
}

// An Option is an option of [Open].
type Option func(*settings)

type settings struct {
	matching, logical bool
	pid               *int
	limits            Limits
}

// Matching opens a matching interface (PTL_NI_MATCHING), whose entries select requests by their match bits and their
// initiator. Without it, the first entry of a list takes every request.
func Matching() Option { return func(s *settings) { s.matching = true } }

// Logical opens a logical interface (PTL_NI_LOGICAL), which addresses processes by their ranks in the map that is given
// to [NI.SetMap]. Without it, the interface is physical, and addresses them by [NI.ID].
func Logical() Option { return func(s *settings) { s.logical = true } }

// PID chooses this process's id, from 0 to 1023, so that peers can know it in advance. All the interfaces of a process
// have the same id.
func PID(pid int) Option { return func(s *settings) { s.pid = &pid } }

// Limit lowers the limits of the interface to those in l. A field that is 0 keeps its default.
func Limit(l Limits) Option { return func(s *settings) { s.limits = l } }

// An NI is a handle to a network interface, like ptl_handle_ni_t. A process has four interfaces, one for each
// combination of [Matching] and [Logical], and each communicates only with the same kind in other processes. Opening
// the same kind again returns another handle to it, with the same limits, map and portal table.
type NI struct {
	object
	settings
	id  Process
	uid uint32

	mu       sync.Mutex // guards the rest, and what the other handles hold
	queues   set[*Queue]
	counters set[*Counter]
	mds      set[*MD]
	portals  set[*Portal]
}

type set[T comparable] map[T]struct{}

var errInterfaceClosed = fault.Closed("interface")

// Open opens a network interface, like PtlInit followed by PtlNIInit. It uses the libfabric provider that
// WEFT_OFI_PROVIDER names, or else the best one available. The caller must close the interface.
func Open(opts ...Option) (*NI, error) {
	ni := &NI{queues: set[*Queue]{}, counters: set[*Counter]{}, mds: set[*MD]{}, portals: set[*Portal]{}}
	for _, opt := range opts {
		if opt != nil {
			opt(&ni.settings)
		}
	}
	if err := cmp.Or(setting.Check(), watch.Start(), heap.Check()); err != nil {
		return nil, wrap("Open", err)
	}
	C.PtlInit()
	if err := ni.init(); err != nil {
		C.PtlFini()
		return nil, wrap("Open", err)
	}
	return ni, nil
}

func (ni *NI) init() error {
	options := map[bool]C.uint{true: C.PTL_NI_MATCHING, false: C.PTL_NI_NO_MATCHING}[ni.matching] |
		map[bool]C.uint{true: C.PTL_NI_LOGICAL, false: C.PTL_NI_PHYSICAL}[ni.logical]
	pid := C.ptl_pid_t(C.PTL_PID_ANY)
	if ni.pid != nil {
		pid = C.ptl_pid_t(min(uint(*ni.pid), C.PTL_PID_MAX))
	}
	var c C.ptl_ni_limits_t
	l := &ni.limits
	counts := map[*int]*C.int{
		&l.Entries: &c.max_entries, &l.UnexpectedHeaders: &c.max_unexpected_headers, &l.Descriptors: &c.max_mds, &l.Counters: &c.max_cts,
		&l.Queues: &c.max_eqs, &l.Portals: &c.max_pt_index, &l.Segments: &c.max_iovecs, &l.ListLength: &c.max_list_size,
		&l.Triggered: &c.max_triggered_ops,
	}
	for chosen, field := range counts {
		*field = C.int(min(uint(*chosen), math.MaxInt32))
	}
	if c.max_pt_index > 1 {
		c.max_pt_index--
	}
	var h C.ptl_handle_ni_t
	if result := C.PtlNIInit(C.PTL_IFACE_DEFAULT, options, pid, &c, &c, &h); result != C.PTL_OK {
		return cause(result, "the PID must be from 0 to 1023, and that of any interface which is open")
	}
	for granted, field := range counts {
		*granted = int(*field)
	}
	l.Portals++
	l.Message, l.Atomic, l.Ordered = int(c.max_msg_size), int(c.max_atomic_size), int(c.max_waw_ordered_size)
	C.PtlGetPhysId(h, (*C.ptl_process_t)(unsafe.Pointer(&ni.id)))
	C.PtlGetUid(h, (*C.ptl_uid_t)(&ni.uid))
	ni.open(ni, "interface", h)
	return nil
}

func (ni *NI) orZero() *NI {
	if ni == nil {
		return new(NI)
	}
	return ni
}

// ID returns this process's node id and process id, even on a logical interface, like PtlGetPhysId.
func (ni *NI) ID() Process { return ni.orZero().id }

// UID returns the user id that this interface's requests carry, like PtlGetUid.
func (ni *NI) UID() uint32 { return ni.orZero().uid }

// Limits returns the limits that the interface was granted when it was opened.
func (ni *NI) Limits() Limits { return ni.orZero().limits }

// SetMap gives a logical interface its map, like PtlSetMap. ranks[i] is the [NI.ID] of the process with rank i.
func (ni *NI) SetMap(ranks []Process) error {
	return core(ni).call("NI.SetMap", "the map is empty, or the interface is not logical", func(h C.ptl_handle_any_t) C.int {
		return C.PtlSetMap(h, C.ptl_size_t(len(ranks)), (*C.ptl_process_t)(unsafe.Pointer(unsafe.SliceData(ranks))))
	})
}

// Refusals counts the requests that an interface has refused as their target.
type Refusals struct {
	Dropped              int // for any reason but those below, such as matching no entry
	PermissionViolations int // because the entry is for another user
	OperationViolations  int // because the entry does not allow the operation
}

// Refusals reads the interface's status registers, like PtlNIStatus.
func (ni *NI) Refusals() (Refusals, error) {
	var v [3]C.ptl_sr_value_t
	err := core(ni).call("NI.Refusals", "", func(h C.ptl_handle_any_t) (result C.int) {
		for i := range v {
			result |= C.PtlNIStatus(h, C.ptl_sr_index_t(i), &v[i])
		}
		return result
	})
	return Refusals{int(v[0]), int(v[1]), int(v[2])}, err
}

// Bundle calls f between PtlStartBundle and PtlEndBundle, and returns its error. Operations that start on the interface
// meanwhile may be batched into shared packets.
func (ni *NI) Bundle(f func() error) error {
	const op = "NI.Bundle"
	if err := core(ni).call(op, "", func(h C.ptl_handle_any_t) C.int { return C.PtlStartBundle(h) }); err != nil {
		return err
	}
	defer func() { _ = core(ni).call(op, "", func(h C.ptl_handle_any_t) C.int { return C.PtlEndBundle(h) }) }() // unless it has closed
	return f()
}

// Close closes the interface and everything that was made on it, like PtlNIFini. It cancels triggered operations, and
// waits for the operations that are in progress. A peer that has died delays it by at most WEFT_PEER_TIMEOUT.
func (ni *NI) Close() error {
	return core(ni).close("NI.Close", func() (err error) {
		for c := range ni.counters {
			C.PtlCTCancelTriggered(C.ptl_handle_ct_t(c.handle.Load()))
		}
		for p := range ni.portals {
			p.free()
		}
		for md := range ni.mds {
			if failure := await(context.Background(), func() bool { return !errors.Is(md.free(), ErrInUse) }); failure != nil {
				return fmt.Errorf("cannot wait for its operations: %w", failure)
			}
		}
		for c := range ni.counters {
			c.free()
		}
		for q := range ni.queues {
			q.free()
		}
		err = cause(C.PtlNIFini(ni.take()), "C code has closed it")
		C.PtlFini()
		return err
	})
}
